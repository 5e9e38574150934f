// A block RAM of either family, with two ports on one clock and no output register. Yosys's own models of
// these have timing but no behaviour.
//
// It holds bytes of 9 bits. An address counts the 8 data bits of each, so a port of 1, 2 or 4 bits never sees
// the ninth, and the low address bits of a wider port are ignored. `write` has a bit for each byte.
//
// A port's MODE says what it reads while it writes: "old", "new", or "hold" for what it read last. The other
// port reads the old word only if OLD_ACROSS is set. On the chip it is otherwise undefined; here it is the new
// word, so that a design that counts on the old one fails.
module block_ram #(
    parameter BYTES = 2048,
    parameter [9*BYTES-1:0] INIT = 0,
    parameter A_READ = 0, A_WRITE = 0, B_READ = 0, B_WRITE = 0,  // widths
    parameter [31:0] A_MODE = "hold", B_MODE = "hold",
    parameter A_OLD_ACROSS = 0, B_OLD_ACROSS = 0,
    parameter [71:0] A_START = 0, A_RESET = 0, B_START = 0, B_RESET = 0
) (
    input clock, a_enable, a_reset, b_enable, b_reset,
    input [14:0] a_address, b_address,
    input [7:0] a_write, b_write,
    input [71:0] a_in, b_in,
    output reg [71:0] a_out, b_out
);
    reg [8:0] bytes [0:BYTES-1];
    reg [71:0] a_word, b_word;
    reg [9*BYTES-1:0] contents;
    integer n;

    initial begin
        a_out = A_START;
        b_out = B_START;
        contents = INIT;
        for (n = 0; n < BYTES; n = n + 1) bytes[n] = contents[9 * n +: 9];
    end

    function [71:0] fetch(input [14:0] address, input integer width);
        integer lane;
        begin
            fetch = 0;
            if (width >= 9)
                for (lane = 0; lane < width / 9; lane = lane + 1)
                    fetch[9 * lane +: 9] = bytes[(address >> 3 & ~(width / 9 - 1)) + lane];
            else if (width > 0)
                fetch = bytes[address >> 3] >> (address & 7 & ~(width - 1)) & (1 << width) - 1;
        end
    endfunction

    task store(input [14:0] address, input integer width, input [7:0] write, input [71:0] word);
        integer lane;
        if (width >= 9) begin
            for (lane = 0; lane < width / 9; lane = lane + 1)
                if (write[lane]) bytes[(address >> 3 & ~(width / 9 - 1)) + lane] = word[9 * lane +: 9];
        end else if (write[0])
            for (lane = 0; lane < width; lane = lane + 1)
                bytes[address >> 3][(address & 7 & ~(width - 1)) + lane] = word[lane];
    endtask

    wire a_writes = a_enable && A_WRITE > 0 && a_write != 0, b_writes = b_enable && B_WRITE > 0 && b_write != 0;

    always @(posedge clock) begin
        a_word = fetch(a_address, A_READ);
        b_word = fetch(b_address, B_READ);
        if (a_writes) store(a_address, A_WRITE, a_write, a_in);
        if (b_writes) store(b_address, B_WRITE, b_write, b_in);
        if (a_writes ? A_MODE == "new" : b_writes && !B_OLD_ACROSS) a_word = fetch(a_address, A_READ);
        if (b_writes ? B_MODE == "new" : a_writes && !A_OLD_ACROSS) b_word = fetch(b_address, B_READ);

        if (a_enable && a_reset) a_out <= A_RESET;
        else if (a_enable && !(a_writes && A_MODE == "hold")) a_out <= a_word;
        if (b_enable && b_reset) b_out <= B_RESET;
        else if (b_enable && !(b_writes && B_MODE == "hold")) b_out <= b_word;
    end
endmodule
