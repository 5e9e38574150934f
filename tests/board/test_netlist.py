import faults
import networks
import pytest

from nilm_fpga.app.design import Design
from nilm_fpga.app.hardware import core_top
from nilm_fpga.board.netlist import BenchOutcome, netlist_of, run_bench, simulate_netlist
from nilm_fpga.golden.errors import ToolError
from nilm_fpga.golden.plan.cnn.profiles import resolve_plan
from nilm_fpga.hdl.export import to_verilog
from nilm_fpga.sim.testbench import verilog_testbench

NETWORK = networks.build(4, [("conv", 2, 2, 2, True)], 2)


def design(network):
    return Design("cnn", networks.model(network), resolve_plan(network, "small"))


def test_the_netlist_gives_the_golden_result_and_one_wrong_weight_shows():
    top = core_top(design(NETWORK))
    netlist = netlist_of(to_verilog(top, "core"), "core")
    assert "DSP48E1" in netlist

    def against(network):
        run = next(design(network).runs().runs(list(networks.images(network, 2))))
        return run_bench(netlist, verilog_testbench(top, "core", run), "core", "icarus")

    assert against(NETWORK) == BenchOutcome(True, "2 packets")
    wrong = against(faults.wrong_weight(NETWORK, "conv1", (1, 0, 1, 0)))
    assert not wrong.passed
    assert "the golden model gives" in wrong.message


@pytest.mark.full_size
def test_a_core_whose_registers_are_tied_low_still_gives_the_golden_result():
    # A layer with one output has one bias, which is then a constant before Yosys packs the DSPs.
    network = networks.build(4, [("conv", 1, 2, 2, False)], 2)
    run = next(design(network).runs().runs(list(networks.images(network, 5))[2:]))
    verdict = simulate_netlist(core_top(design(network)), "core", run, tied=True, simulator="icarus")
    assert verdict == BenchOutcome(True, "3 packets")


def test_a_missing_simulator_is_named_before_any_synthesis(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(ToolError, match="needs `verilator`"):
        simulate_netlist(None, "core", None)


@pytest.mark.parametrize(
    ("bench", "cause"),
    [("module core_tb; endmodule", "without a verdict"), ("module core_tb; gone x(); endmodule", "failed")],
)
def test_a_bench_that_says_nothing_is_no_pass(bench, cause):
    with pytest.raises(ToolError, match=cause):
        run_bench("", bench, "core", "icarus")
