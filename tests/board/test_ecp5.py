import pytest

from nilm_fpga.board.ecp5 import WorstPath, route, worst_path
from nilm_fpga.board.mapped import Netlist
from nilm_fpga.golden.errors import InputError

# 600 ports, where the package has 205 pins.
WIDE = """
module hold(input aclk, input [299:0] i, output reg [299:0] o);
    always @(posedge aclk) o <= i;
endmodule
module multiply(input aclk, input [299:0] i, output reg [299:0] o);
    always @(posedge aclk) o <= {i[299:32], i[31:16] * i[15:0] ^ i[63:32]};
endmodule
module wide(input aclk, input [299:0] i, output [299:0] o);
    wire [299:0] held;
    hold first(aclk, i, held);
    multiply second(aclk, held, o);
endmodule
"""
CROWDED = """
module crowded(input aclk, input [17:0] i, output [17:0] o);
    wire [17:0] link [0:157];
    assign link[0] = i, o = link[157];
    genvar n;
    for (n = 0; n < 157; n = n + 1) begin : stage
        (* keep *) MULT18X18D multiplier(.A0(link[n][0]), .B0(i[1]), .P0(link[n + 1][0]));
    end
endmodule
"""


def test_a_core_with_more_ports_than_pins_is_timed():
    routed = route(WIDE, "wide")
    assert (routed.ff, routed.dsp, routed.bram36) == (600, 1, 0)
    assert 75 < routed.fmax_mhz < 250  # a multiplier alone takes 3 ns
    path = routed.worst_path
    assert (path.start, path.end, path.through) == ("first", "second", "multiplier")
    assert path.logic_ns + path.routing_ns == pytest.approx(1000 / routed.fmax_mhz, abs=0.1)


def test_a_path_through_plain_logic_says_so():
    cells = {
        name: {"type": kind} for name, kind in {"a.x": "TRELLIS_FF", "b.y": "CCU2C", "c.z": "DP16KD"}.items()
    }
    scopes = {name: {"type": "$scopeinfo", "attributes": {"module": name}} for name in "abc"}
    netlist = Netlist({"cells": cells | scopes, "netnames": {}})

    def path(clock, *steps):
        steps = [{"to": {"cell": cell}, "type": kind, "delay": delay} for cell, kind, delay in steps]
        return {"from": clock, "to": "posedge aclk", "path": steps}

    inside = path("posedge aclk", ("a.x", "clk-to-q", 0.5), ("b.y$CCU2_COMB0", "routing", 2))
    from_a_port = path("<async>", ("c.z", "routing", 9))
    assert worst_path({"critical_paths": [from_a_port, inside]}, netlist) == WorstPath("a", "b", None, 0.5, 2)


def test_a_design_that_does_not_fit_is_told_what_is_short():
    with pytest.raises(InputError, match="does not fit the lfe5u-85f: it needs 157 multipliers of 156;"):
        route(CROWDED, "crowded")
