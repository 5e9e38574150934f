"""Exports a disaggregator, and runs its test bench and tests/disaggregator_scenarios.py on it."""

import json
import re
import subprocess

import numpy as np
import pytest
from berts import STREAMABLE, TINY, as_model, random_transformer

from nilm_fpga.app.design import Design
from nilm_fpga.app.hardware import verilog
from nilm_fpga.golden.plan.transformer.plan import TransformerPlan
from nilm_fpga.golden.transformer.model import disaggregator_file
from nilm_fpga.sim.icarus import run_cocotb

TOP = "nilm_disaggregator"


def export(folder, shape, plan):
    first, second = (as_model(random_transformer(np.random.default_rng(seed), shape)) for seed in (0, 1))
    for name, model in {"first": first, "second": second}.items():
        (folder / name).write_bytes(disaggregator_file(model))
    files = verilog(Design("disaggregator", first, plan), folder)
    assert Design.of("disaggregator", model=first, profile=folder / f"{TOP}.json").plan == plan
    assert json.loads((folder / f"{TOP}.json").read_bytes())["appliances"] == ["load0", "load1"]
    # The bench runs in its hardest case: read as SystemVerilog, and with a reset of only one cycle.
    source = folder / "tb" / f"{TOP}_tb.v"
    text, count = re.subn(r"repeat \(4\)", "repeat (1)", source.read_text())
    assert count == 1
    source.write_text(text)
    subprocess.run(["iverilog", "-g2012", "-o", "tb.vvp", f"{TOP}.v", source], cwd=folder, check=True)
    return {path.name for path in files}


def bench(folder):
    return subprocess.run(["vvp", "tb.vvp"], cwd=folder, capture_output=True, text=True, timeout=600).stdout


def scenarios(folder, only):
    environment = {"SCENARIO": str(folder)}
    outcomes = run_cocotb(
        folder / f"{TOP}.v", "disaggregator_scenarios", only=rf"\.{only}", environment=environment
    )
    return list(outcomes.values())


def test_a_core_that_holds_its_weights(tmp_path):
    assert f"{TOP}_weights.bin" not in export(tmp_path, TINY, TransformerPlan(3, 2, False))
    assert "m_axi_" not in (tmp_path / f"{TOP}.v").read_text()
    assert scenarios(tmp_path, "resident_mends") == [None]


@pytest.mark.full_size
def test_the_bench_and_the_driver_on_a_core_that_holds_its_weights(tmp_path):
    export(tmp_path, TINY, TransformerPlan(3, 2, False))
    assert bench(tmp_path) == "PASS: 2 packets\n"
    assert scenarios(tmp_path, "resident_finishes") == [None]


def test_a_core_that_streams_its_weights(tmp_path):
    export(tmp_path, STREAMABLE, TransformerPlan(2, 2, True))
    assert bench(tmp_path) == "PASS: 2 packets\n"
    image = tmp_path / f"{TOP}_weights.bin"
    image.write_bytes(image.read_bytes()[:-1])
    assert "is cut short" in bench(tmp_path)


@pytest.mark.full_size
def test_the_driver_and_planted_faults_on_a_core_that_streams_its_weights(tmp_path):
    export(tmp_path, STREAMABLE, TransformerPlan(2, 2, True))
    assert scenarios(tmp_path, "streamed") == [None] * 3

    image = tmp_path / f"{TOP}_weights.bin"
    image.write_bytes(image.read_bytes()[:128] + bytes(len(image.read_bytes()) - 128))
    assert "the golden model gives" in bench(tmp_path)

    core = tmp_path / f"{TOP}.v"
    unflushed, count = re.subn(r"\.flush\([^)]+\)", ".flush(1'b0)", core.read_text())
    assert count == 1
    core.write_text(unflushed)
    assert "wrong" in scenarios(tmp_path, "streamed_resets")[0]
