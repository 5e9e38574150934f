// Checks ${top} against the golden model: every word, and its cycle. The last input meets random stalls.
// Prints PASS, or stops with $$fatal. From the folder above this one:
//     iverilog -o tb.vvp ${top}.v tb/${top}_tb.v && vvp tb.vvp
`timescale 1ns / 1ps

module ${top}_tb;
    localparam WIDTH = ${width}, BEATS = ${beats}, TIMED_BEATS = ${timed_beats};
    localparam WORDS = ${words}, TIMED_WORDS = ${timed_words}, PACKET_WORDS = ${packet_words};

    reg aclk = 0, aresetn = 0;
    always #5 aclk = !aclk;

    reg [WIDTH+32:0] beat [0:BEATS];  // the earliest cycle, tlast, tdata
    reg [64:0] word [0:WORDS-1];      // the cycle, tlast, tdata

    // The core's input opens two cycles after the reset.
    integer cycle = -2, sent = 0, received = 0, quiet = 0, seed = 1;
    reg s_valid = 0, m_ready = 1;
    wire s_ready, m_valid, m_last;
    wire [31:0] m_data;
    wire [31:0] next = sent + (s_valid && s_ready);

${memory}    ${top} core (
        .aclk(aclk), .aresetn(aresetn),${other_ports}
        .s_axis_tdata(beat[sent][WIDTH-1:0]), .s_axis_tlast(beat[sent][WIDTH]),
        .s_axis_tvalid(s_valid), .s_axis_tready(s_ready),
        .m_axis_tdata(m_data), .m_axis_tlast(m_last), .m_axis_tvalid(m_valid), .m_axis_tready(m_ready)
    );

    initial begin
        repeat (4) @(posedge aclk);
        aresetn <= 1;
    end

    always @(posedge aclk) if (aresetn) begin
        cycle <= cycle + 1;
        sent <= next;
        if (!s_valid || s_ready)
            s_valid <= next < BEATS && cycle + 1 >= $$signed(beat[next][WIDTH+32:WIDTH+1])
                && (next < TIMED_BEATS || $$random(seed) % 8 != 0);
        if (received >= TIMED_WORDS) m_ready <= $$random(seed) % 2 != 0;

        if (^{s_ready, m_valid} === 1'bx) $$fatal(1, "FAIL: a handshake is undefined in cycle %0d", cycle);
        if (m_valid && m_ready) begin
            if (received == WORDS) $$fatal(1, "FAIL: a word came after the last packet");
            if ({m_last, m_data} !== word[received][32:0])
                $$fatal(1, "FAIL: packet %0d, word %0d: {tlast, tdata} is %h, and the golden model gives %h",
                       received / PACKET_WORDS, received % PACKET_WORDS, {m_last, m_data}, word[received][32:0]);
            if (received < TIMED_WORDS && cycle != word[received][64:33])
                $$fatal(1, "FAIL: packet %0d, word %0d: in cycle %0d, and the timing model gives %0d",
                       received / PACKET_WORDS, received % PACKET_WORDS, cycle, word[received][64:33]);
            received <= received + 1;
        end

        if (received == WORDS) quiet <= quiet + 1;
        if (quiet == 64) begin
            $$display("PASS: %0d packets", WORDS / PACKET_WORDS);
            $$finish;
        end
        if (cycle > 2 * $$signed(word[WORDS-1][64:33]) + 1000) $$fatal(1, "FAIL: only %0d words came", received);
    end

    initial begin
        beat[BEATS] = 0;
${vectors}
    end
endmodule
