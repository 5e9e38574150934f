import pytest

from nilm_fpga.board.synthesis import area_of, logic_ns, synthesise
from nilm_fpga.golden.errors import ToolError
from nilm_fpga.golden.plan.memories import vivado_bram36

TIMING = "Latest arrival time in 'top' is 3788:"


def test_memory_shift_registers_and_inverters_count_as_luts():
    cells = {
        "LUT6": 10,
        "INV": 1,
        "RAM32M": 2,
        "SRL16E": 3,
        "FDRE": 5,
        "DSP48E1": 2,
        "RAMB18E1": 3,
        "CARRY4": 9,
    }
    assert area_of(cells) == {"lut": 22, "ff": 5, "dsp": 2, "bram36": 1.5}
    assert logic_ns(TIMING) == 3.788


@pytest.mark.parametrize(
    ("cells", "timing", "cause"),
    [
        ({"LDCE": 1}, TIMING, "LDCE"),
        ({}, "Warning: Module 'CARRY4' has no timing arcs!\n" + TIMING, "CARRY4"),
        ({}, "No timing paths found.", "no timed path"),
    ],
)
def test_a_report_that_leaves_something_out_is_refused(cells, timing, cause):
    with pytest.raises(ToolError, match=cause):
        area_of(cells)
        logic_ns(timing)


def test_yosys_sees_a_long_path_and_a_memory_counts_as_vivado_rounds_it():
    design = """
        module hold(input clk, input [127:0] i, output reg [127:0] o);
            always @(posedge clk) o <= i;
        endmodule
        module sum(input clk, input [127:0] i, output reg [127:0] o);
            wire [127:0] passing = i;
            always @(posedge clk) o <= o + passing;
        endmodule
        module store$1(input clk, input write, input [12:0] at, input [17:0] i, output reg [17:0] o);
            reg [17:0] words [0:5119];
            always @(posedge clk) if (write) words[at] <= i; else o <= words[at];
        endmodule
        module top(input clk, input [127:0] a, output [127:0] y, output [17:0] word);
            wire [127:0] x;
            hold first(clk, a, x);
            sum second(clk, x, y);
            store$1 third$1(clk, a[0], a[13:1], a[31:14], word);
        endmodule
    """
    result = synthesise(design, "top")
    assert result.bram36 == 4.5  # for 8,192 words; Yosys's 5,120 take 2.5
    assert 3 < result.logic_ns < 6  # 32 carry cells
    assert result.levels == pytest.approx(1 + 32 / 6, abs=0.05)
    assert result.deepest_path in (["first", "second"], ["second"])  # its two terms are as deep


@pytest.mark.parametrize(
    ("width", "depth", "blocks"),
    [(3, 1_146_880, 192), (36, 40 * 1024, 72), (36, 2048, 2), (36, 100, 0.5), (72, 512, 1), (8, 2049, 1)],
)
def test_vivados_count_gives_amds_own_examples(width, depth, blocks):
    """The first three are those of AR 61995, UG906 and UG912."""
    assert vivado_bram36(width, depth) == blocks
