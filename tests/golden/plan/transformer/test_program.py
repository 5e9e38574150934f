import json
from dataclasses import replace

import numpy as np
import pytest
from berts import STREAMABLE, TINY, random_transformer

from nilm_fpga.golden.errors import InputError
from nilm_fpga.golden.plan.files import PROFILE_NAMES
from nilm_fpga.golden.plan.transformer.area import cost
from nilm_fpga.golden.plan.transformer.instructions import Unit
from nilm_fpga.golden.plan.transformer.plan import TransformerPlan, resolve_plan
from nilm_fpga.golden.plan.transformer.program import Program
from nilm_fpga.golden.plan.transformer.timing import TransformerSchedule
from nilm_fpga.golden.transformer.graph import CLIP
from nilm_fpga.golden.transformer.model import load_disaggregator
from nilm_fpga.golden.transformer.parameters import burst_bytes, weight_image
from nilm_fpga.golden.transformer.shape import Shape

RNG = np.random.default_rng(0)


def test_the_shipped_model_is_resident_and_predicted_within_its_cycles():
    network = load_disaggregator().network
    plan = resolve_plan(network)
    assert plan == TransformerPlan(3, 4, streamed=False)
    assert TransformerSchedule(Program(network, plan)).latency <= 300_000
    assert cost(Program(network, plan)).area.dsp <= 119


def test_the_papers_size_streams_every_weight_and_is_predicted_within_its_cycles():
    network = random_transformer(RNG, Shape(), CLIP, 1)
    program = Program(network, resolve_plan(network, "Balanced"))
    assert program.plan == TransformerPlan(3, 8, streamed=True)
    latency, _, area = cost(program)
    assert latency <= 1_350_000 and area.dsp <= 220 and area.bram36 <= 130
    fetched = {burst for first, count in program.fetches for burst in range(first, first + count)}
    assert fetched == set(range(len(weight_image(network)) // burst_bytes(network)))


def test_a_plan_file_may_be_in_any_letter_case_and_hold_a_description(tmp_path):
    path = tmp_path / "plan.json"
    path.write_text(json.dumps({"Vectors": 2, "LANES": 2, "streamed": False, "shape_id": 1}))
    assert resolve_plan(random_transformer(RNG), path) == TransformerPlan(2, 2, streamed=False)
    path.write_text('{"vectors": 2}')
    with pytest.raises(InputError, match="needs `vectors`, `lanes` and `streamed`"):
        resolve_plan(random_transformer(RNG), path)


@pytest.mark.parametrize(
    ("shape", "plan", "message"),
    [
        (TINY, TransformerPlan(4, 2, False), "must divide the 6 tokens"),
        (TINY, TransformerPlan(0, 2, False), "must divide the 6 tokens"),
        (TINY, TransformerPlan(1, 4, False), "power of two from 2 to 2"),
        (TINY, TransformerPlan(1.0, 2, False), "whole numbers"),
        (TINY, TransformerPlan(1, 2, True), "streamed weights need"),
        (replace(TINY, hidden=5), TransformerPlan(1, 2, False), "even numbers"),
        (STREAMABLE, TransformerPlan(8, 8, True), "cannot keep up"),
    ],
)
def test_an_impossible_plan_is_refused(shape, plan, message):
    with pytest.raises(InputError, match=message):
        Program(random_transformer(RNG, shape), plan)


@pytest.mark.parametrize("profile", PROFILE_NAMES)
@pytest.mark.parametrize(
    "shape", [Shape(hidden=2048, depth=1), Shape(window=128, depth=1), Shape(600, 96, 2, 2, 256, 32)], ids=str
)
def test_every_profile_suits_an_awkward_shape(shape, profile):
    network = random_transformer(RNG, shape)
    program = Program(network, resolve_plan(network, profile))
    assert min(step.instruction.groups for step in program.steps) >= program.plan.least_groups(shape)
    assert_layer_norm_is_undisturbed(program)


def assert_layer_norm_is_undisturbed(program):
    """Only work on other tokens, or on the scratch memory, runs beside one. Returns how many have company."""
    timed, accompanied = list(zip(program.steps, TransformerSchedule(program).steps, strict=True)), 0
    for norm, during in (each for each in timed if each[0].instruction.unit == Unit.NORM):
        beside = [step for step, at in timed if at.first <= during.last and during.first <= at.last]
        beside.remove(norm)
        accompanied += bool(beside)
        for step in beside:
            assert step.instruction.unit == Unit.MULTIPLY and not step.uses_residuals
            assert step.instruction.from_scratch or set(step.groups).isdisjoint(norm.groups)
    return accompanied


def test_every_layer_norm_but_the_first_runs_beside_a_multiplication():
    network = load_disaggregator().network
    program = Program(network, resolve_plan(network))
    norms = sum(step.instruction.unit == Unit.NORM for step in program.steps)
    assert assert_layer_norm_is_undisturbed(program) == norms - 1
