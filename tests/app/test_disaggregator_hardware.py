"""`plan`, `build` and the refusals of the hardware commands, for the disaggregator."""

import json
import re
from dataclasses import asdict, replace
from pathlib import Path

import networks
import numpy as np
import pytest
from amaranth.back import rtlil
from berts import STREAMABLE, TINY, as_model, random_transformer
from vivado_stand_in import StandIn

from nilm_fpga.app.design import Design
from nilm_fpga.app.hardware import core_top, route
from nilm_fpga.app.planning import fitted, plan, predicted
from nilm_fpga.board.parts import XC7Z010, XC7Z020
from nilm_fpga.golden.errors import InputError
from nilm_fpga.golden.model import save_model
from nilm_fpga.golden.plan.transformer.plan import TransformerPlan
from nilm_fpga.golden.transformer.model import disaggregator_file
from nilm_fpga.golden.transformer.shape import Shape
from nilm_fpga.hdl.yosys import run_yosys

CLASSIFIER = Design("classifier", networks.model(networks.tiny()), networks.VARIED_PLAN)


def design(shape):
    return Design.of("disaggregator", model=as_model(random_transformer(np.random.default_rng(0), shape)))


@pytest.fixture
def models(tmp_path):
    save_model(CLASSIFIER.model, tmp_path / "classifier")
    (tmp_path / "disaggregator").write_bytes(disaggregator_file(design(STREAMABLE).model))


def test_the_planner_gives_the_fastest_within_an_area_and_the_smallest_within_a_time(run, models):
    status, fastest, _ = run(
        "plan", "--core", "disaggregator", "--model", "disaggregator", "--dsp", 40, "-o", "plan", "--json"
    )
    small = design(STREAMABLE)
    assert (status, fastest["plan"]) == (0, json.loads(Path("plan").read_bytes()))
    rivals = [
        predicted(small.under(TransformerPlan(vectors, lanes, False)))
        for vectors in (1, 2, 4, 8)
        for lanes in (2, 4, 8)
    ]
    assert fastest["latency_cycles"] == min(each.latency_cycles for each in rivals if each.dsp <= 40)
    assert plan(small, latency=10**6).plan == TransformerPlan(1, 2, False)
    with pytest.raises(InputError, match="cycles where there is room for 100"):
        plan(small, latency=100)


def test_weights_are_streamed_where_a_part_has_no_room_for_them():
    large = design(Shape(window=480, width=64, heads=2, depth=4, hidden=128, decoder=32))
    assert not plan(large, part="7020").plan.streamed
    with pytest.raises(InputError, match="may stream its weights"):
        fitted([large], XC7Z010, None)
    assert plan(large, part="7010").plan.streamed
    with pytest.raises(InputError, match="multipliers of 156"):
        route(large)


def test_a_plan_file_goes_to_the_core_of_its_kind(tmp_path):
    both = [CLASSIFIER, design(STREAMABLE)]
    (path := tmp_path / "plan").write_text('{"vectors": 1, "lanes": 2, "streamed": true}')
    planned, name = fitted(both, XC7Z020, path)
    assert (planned[1].plan, name) == (TransformerPlan(1, 2, True), f"balanced and {path}")
    path.write_text(json.dumps(asdict(CLASSIFIER.plan)))
    planned, _ = fitted(both, XC7Z020, path)
    assert [each.plan for each in planned] == [each.plan for each in both]


@pytest.mark.usefixtures("no_export")
def test_one_build_holds_both_cores_each_with_its_own_model(run, models, tmp_path_factory, monkeypatch):
    vivado = StandIn(tmp_path_factory.mktemp("tools"), monkeypatch)
    Path("plan").write_text('{"vectors": 1, "lanes": 2, "streamed": true}')
    options = [word for kind in ("classifier", "disaggregator") for word in ("--core", kind, "--model", kind)]
    status, result, _ = run(
        "build", "--board", "pynq-z2", *options, "--periods", 5, "--profile", "plan", "-o", "out", "--json"
    )
    assert (status, result["met"]) == (0, True)
    cells = {cell[-1] for cell in vivado.arguments("create_bd_cell")}
    assert {"classifier_dma", "disaggregator_dma", "weights"} <= cells
    assert Path("out/pynq/disaggregator.safetensors").read_bytes() == Path("disaggregator").read_bytes()
    assert Path("out/pynq/nilm_disaggregator_weights.bin").is_file()


def test_a_disaggregator_has_the_predicted_dsps(tmp_path):
    # A width that is no power of two needs a multiplier for its mean.
    core = design(replace(TINY, window=4, width=6, heads=1, hidden=2)).under(TransformerPlan(1, 2, False))
    (tmp_path / "top.il").write_text(rtlil.convert(core_top(core), name=core.top, emit_src=False))
    mapping = "hierarchy -top nilm_disaggregator; synth_xilinx -flatten -run :coarse"
    run_yosys(f"read_rtlil top.il; {mapping}; tee -o cells stat", tmp_path)
    mapped = re.search(r"(\d+) +DSP48E1", (tmp_path / "cells").read_text())
    assert int(mapped[1]) == predicted(core).dsp


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("verilog --core disaggregator --rate 10000", "--rate does not apply to a disaggregator"),
        ("verilog --core disaggregator --current-lead-us 0", "--current-lead-us does not apply"),
        ("verilog --core disaggregator --model classifier", "needs `--core classifier`"),
        ("plan --core disaggregator --dsp 50 --image-only", "--image-only does not apply"),
        ("build --board pynq-z2 --core disaggregator --periods 5", "--periods does not apply"),
        ("build --board pynq-z2 --model disaggregator", "needs `--core disaggregator`"),
        ("build --board pynq-z2 --model classifier --model classifier", "once for each kind"),
        ("build --board arty-z7-20 --standalone --core disaggregator", "only the classifier"),
        ("build --board ulx3s-85f --core disaggregator", "only the classifier"),
    ],
)
def test_what_does_not_apply_is_refused(run, models, command, cause):
    status, _, err = run(*command.split(), "-o", "out")
    assert (status, Path("out").exists()) == (2, False)
    assert cause in err
