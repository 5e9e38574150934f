import re

from nilm_fpga.board import ecp5
from nilm_fpga.board.mapped import Netlist, text
from nilm_fpga.board.netlist import simulate
from nilm_fpga.board.structural import structural_verilog

# Products of one multiplier and of two, signed and unsigned. `gated` has a factor whose register has an
# enable, `early` one whose register starts high, and `bare` has no register behind it.
PRODUCTS = """
module products(input clk, input [31:0] x, input [31:0] y, output [199:0] o);
    reg signed [24:0] a = 0; reg signed [7:0] b = 0; reg [21:0] c = 0; reg [17:0] d = 0;
    reg [9:0] e = 0, f = 1023;
    reg signed [39:0] wide = 0, mixed = 0; reg [39:0] plain = 0; reg [27:0] gated = 0, early = 0;
    wire [23:0] bare = c[13:0] * e;
    always @(posedge clk) begin
        a <= x; b <= y; c <= x >> 5; d <= y >> 9; f <= y >> 3;
        if (x[31]) e <= y;
        wide <= a * b; plain <= c * d; mixed <= a * $signed({1'b0, d[14:0]}); gated <= e * d; early <= f * d;
    end
    assign o = {wide, mixed, plain, gated, early, bare};
endmodule
"""
BENCH = """
module bench;
    reg clk = 0; reg [31:0] x = ~0, y = ~0; wire [199:0] right, got; integer n, wrong = 0;
    products source(clk, x, y, right); mapped netlist(.clk(clk), .x(x), .y(y), .o(got));
    initial begin
        for (n = 0; n < 300; n = n + 1) begin
            #1 clk = 1; #1 clk = 0; wrong = wrong + (right !== got); x = $random; y = $random;
        end
        $display("wrong %0d", wrong);
    end
endmodule
"""


def test_registers_move_into_the_multipliers_and_no_product_changes(tmp_path):
    (tmp_path / "design.v").write_text(PRODUCTS)
    ecp5.synthesise(tmp_path, "read_verilog design.v", "products")
    netlist = Netlist.read(tmp_path)
    multipliers = [cell for cell in netlist.cells.values() if cell["type"] == "MULT18X18D"]
    registers = [
        sum(text(cell, f"REG_{name}_CLK", "NONE") == "CLK0" for name in ("INPUTA", "INPUTB", "OUTPUT"))
        for cell in multipliers
    ]
    assert sorted(registers) == [0, 1, 1, *[3] * 6]

    def wrong():
        verilog = BENCH + PRODUCTS + structural_verilog(netlist, "mapped")
        return int(re.search(r"wrong (\d+)", simulate(verilog, "bench", "ecp5", "icarus", {}))[1])

    assert wrong() == 0
    multipliers[registers.index(3)]["parameters"]["REG_INPUTA_CLK"] = "NONE"
    assert wrong() > 0
