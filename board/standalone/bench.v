// The ULX3S's netlist between a model of its converters and a record of its pins. Each line that it prints
// is a name, a cycle and a value. The counts for each conversion are read from counts.hex.
`timescale 1ns / 1ps

module bench;
    localparam SAMPLES = ${samples}, CYCLES = ${cycles};

    reg clock = 0;
    always #5 clock = !clock;

    reg [23:0] counts [0:SAMPLES-1];
    initial $$readmemh("counts.hex", counts);

    integer cycle = 0, sampled = 0;
    wire cs_n, sclk, tx, sampling;
    wire [1:0] data;
    wire [3:0] lamps;
    wire [7:0] violations;

    ${top} board (
        .clk25_0__io(clock), .uart_0__tx__io(tx),
        .ad1_0__cs_n__io(cs_n), .ad1_0__sclk__io(sclk), .ad1_0__data__io(data),
        .led_0__io(lamps[0]), .led_1__io(lamps[1]), .led_2__io(lamps[2]), .led_3__io(lamps[3])
    );
    converters converters (
        .clk(clock), .rst(1'b0), .pins__cs_n(cs_n), .pins__sclk(sclk), .pins__data(data), .violations(violations),
        .i__payload(counts[sampled < SAMPLES ? sampled : SAMPLES - 1]), .i__valid(1'b1), .i__ready(sampling)
    );

    reg last_tx = 1;
    reg [3:0] last_lamps = 0;
    reg [7:0] last_violations = 0;
    always @(posedge clock) begin
        if (sampling) $$display("samples %0d 0", cycle);
        if (tx !== last_tx) $$display("tx %0d %0d", cycle, tx);
        if (lamps !== last_lamps) $$display("lamps %0d %0d", cycle, lamps);
        if (violations !== last_violations) $$display("violations %0d %0d", cycle, violations);
        {last_tx, last_lamps, last_violations} <= {tx, lamps, violations};
        sampled <= sampled + sampling;
        cycle <= cycle + 1;
        if (cycle == CYCLES) $$finish;
    end
endmodule
