"""The benchmark's own code, on a tiny model and with a stand-in for Yosys."""

import networks
import numpy as np
import pytest

from nilm_fpga.app import design
from nilm_fpga.app.benchmarks import accuracy, cores
from nilm_fpga.app.benchmarks.figures import Figure, kept
from nilm_fpga.app.benchmarks.plot import latency_against_area
from nilm_fpga.board.synthesis import Synthesis
from nilm_fpga.datasets.simulated.sensor import simulate
from nilm_fpga.golden.errors import InputError
from nilm_fpga.golden.model import load_model
from nilm_fpga.train.runtimes import runtimes

RECORDING = simulate("Heater", np.random.default_rng(0))


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NILM_FPGA_CACHE", str(tmp_path))


def synthesise(*_):
    return Synthesis(7000, 1, 999, 0, 4, levels=4, logic_fanout=256, deepest_path=["core"], widest_net="core")


def route(*_):
    raise InputError("this does not fit")


def test_a_figure_can_miss():
    assert [figure.met for figure in accuracy.arithmetic()] == [True, True]
    assert not Figure("", 3001, "", at_most=3000).met
    assert not Figure("", 49.9, "", at_least=50).met


def test_each_profile_is_held_to_its_own_limits_and_plotted(monkeypatch):
    verify = cores.verify
    monkeypatch.setattr(design, "load_model", lambda _: networks.model(networks.build(4, [], 2)))
    monkeypatch.setattr(cores, "verify", lambda *given, engine, stalls: verify(*given, engine="amaranth"))
    monkeypatch.setattr(cores, "synthesise", synthesise)
    monkeypatch.setattr(cores.ecp5, "route", route)
    figures = [each for task in cores.profile_tasks(RECORDING) for each in task()]
    missed = {figure.name.removeprefix("cnn, ") for figure in figures if not figure.met}
    assert {name for name in missed if "dsp" not in name} == {"small: lut", "balanced: lut"}
    assert {"fast: dsp", "fast: mispredicted dsp"} <= missed
    assert Figure("cnn, fast, ECP5: fits", False, "predicted") in figures
    assert latency_against_area(figures).startswith(b"\x89PNG")


def test_a_result_is_kept_until_the_verilog_changes():
    calls = []

    def tool(verilog, top):
        calls.append(verilog)
        return synthesise()

    assert [kept(tool, verilog, "top")["lut"] for verilog in "aab"] == [7000] * 3
    assert calls == ["a", "b"]


def test_onnx_runtime_runs_the_network_that_the_golden_model_does():
    model = load_model()
    image = networks.images(model.network, 4)[3:]
    (probabilities,) = runtimes(model.branches["image"], image)["ONNX Runtime"]()
    assert probabilities == pytest.approx(model.network(image).probabilities / 2**15, abs=0.05)
