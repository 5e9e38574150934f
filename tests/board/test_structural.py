"""The models that are our own: each netlist runs beside the Verilog that it was mapped from."""

import numpy as np
import pytest

from nilm_fpga.board.blocks import as_block_ram
from nilm_fpga.board.mapped import NOTING_INPUTS, Netlist, mapping_steps
from nilm_fpga.board.netlist import simulate
from nilm_fpga.board.structural import structural_verilog
from nilm_fpga.golden.errors import ToolError
from nilm_fpga.hdl.yosys import run_yosys

# Width, depth and lanes with an enable each. Between them they take every width of port that a block has.
SHAPES = [(1, 16384, 1), (2, 8192, 1), (4, 8192, 1), (9, 2048, 1), (18, 1024, 2), (36, 512, 4), (72, 512, 8)]
WORDS = 16  # that are used of each, spread over its depth
SYNTH = {
    "xc7": ("synth_xilinx -top top -flatten -noiopad -noclkbuf", "map_dsp"),
    "ecp5": ("synth_ecp5 -top top", "map_ram"),
}


def design(rng):
    """No word is read as it is written. A memory's address takes only the values that have contents."""
    lines, low = [], 0
    for number, (width, depth, lanes) in enumerate(SHAPES):
        step, lane = (depth - 1) // (WORDS - 1), width // lanes
        lines += [
            f'(* ram_style = "block", no_rw_check *) reg [{width - 1}:0] memory{number} [0:{depth - 1}];',
            *(f"initial memory{number}[{step * word}] = 72'h{rng.bytes(9).hex()};" for word in range(WORDS)),
            f"wire [13:0] from{number}, to{number};",
            f"spread #({step}) reading{number} (i[3:0], from{number});",
            f"spread #({step}) writing{number} (~i[3:0], to{number});",
            f"always @(posedge clock) if (i[4]) o[{low} +: {width}] <= memory{number}[from{number}];",
            *(
                f"always @(posedge clock) if (i[5] && i[{8 + each}]) "
                f"memory{number}[to{number}][{lane * each} +: {lane}] <= i[{16 + lane * each} +: {lane}];"
                for each in range(lanes)
            ),
        ]
        low += width
    lines += [
        f"always @(posedge clock) o[{low} +: 32] <= $signed(i[15:0]) * $signed(i[31:16]);",
        f"always @(posedge clock) o[{low + 32} +: 32] <= i[49:32] * i[63:50];",
    ]
    spread = """module spread #(parameter STEP = 1) (input [3:0] word, output reg [13:0] address);
        integer n;
        always @* begin address = 0; for (n = 0; n < 16; n = n + 1) if (word == n) address = n * STEP; end
    endmodule
    """
    ports = f"input clock, input [95:0] i, output reg [{low + 63}:0] o"
    return f"{spread}module top ({ports});\n" + "\n".join(lines) + "\nendmodule\n"


BENCH = """
module bench;
    reg clock = 0;
    reg [95:0] i;
    wire [205:0] source, mapped;
    integer cycle, wrong = 0;
    top rtl (.clock(clock), .i(i), .o(source));
    netlist cells (.clock(clock), .i(i), .o(mapped));
    initial begin
        for (cycle = 0; cycle < 200; cycle = cycle + 1) begin
            #1 i = {$random, $random, $random} | (cycle == 0) << 4;
            #1 clock = 1;
            #1 clock = 0;
            if (mapped !== source || ^source === 1'bx) wrong = wrong + 1;
        end
        $display("%0d wrong", wrong);
    end
endmodule
"""


@pytest.mark.parametrize(
    ("family", "cells", "row"),
    [("xc7", {"RAMB18E1", "RAMB36E1"}, "INIT_00"), ("ecp5", {"DP16KD", "MULT18X18D"}, "INITVAL_00")],
)
def test_block_rams_and_multipliers_do_what_their_source_does(tmp_path, family, cells, row):
    (tmp_path / "design.v").write_text(source := design(np.random.default_rng(0)))
    run_yosys(f"read_verilog design.v; {NOTING_INPUTS}; {mapping_steps(*SYNTH[family])}", tmp_path)
    netlist = Netlist.read(tmp_path)
    assert cells <= {cell["type"] for cell in netlist.cells.values()}

    def differences():
        return simulate(
            BENCH + source + structural_verilog(netlist, "netlist"), "bench", family, "icarus", {}
        )

    assert differences() == "0 wrong\n"
    for parameters in (cell["parameters"] for cell in netlist.cells.values() if row in cell["parameters"]):
        parameters[row] = "0"
    assert differences() != "0 wrong\n"


def test_what_the_model_lacks_is_refused():
    with pytest.raises(ToolError, match="RAMB18E1 with an output register"):
        as_block_ram({"type": "RAMB18E1", "connections": {}, "parameters": {"DOA_REG": "1"}})
