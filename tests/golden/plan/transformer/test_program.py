from dataclasses import replace

import numpy as np
import pytest
from berts import STREAMABLE, random_transformer

from nilm_fpga.golden.plan.files import PROFILE_NAMES
from nilm_fpga.golden.plan.transformer.area import cost
from nilm_fpga.golden.plan.transformer.instructions import Unit
from nilm_fpga.golden.plan.transformer.plan import TransformerPlan, resolve_plan
from nilm_fpga.golden.plan.transformer.program import Program
from nilm_fpga.golden.plan.transformer.timing import TransformerSchedule
from nilm_fpga.golden.transformer.graph import CLIP
from nilm_fpga.golden.transformer.parameters import burst_bytes, weight_image
from nilm_fpga.golden.transformer.shape import Shape

RNG = np.random.default_rng(0)
SHIPPED = Shape(width=64, heads=2, depth=3, hidden=128, decoder=32)


def test_the_shipped_shape_is_resident_and_predicted_within_its_cycles():
    network = random_transformer(RNG, SHIPPED, appliances=8)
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


@pytest.mark.parametrize("profile", PROFILE_NAMES)
@pytest.mark.parametrize(
    "shape", [Shape(hidden=2048, depth=1), Shape(window=128, depth=1), Shape(600, 96, 2, 2, 256, 32)], ids=str
)
def test_every_profile_suits_an_awkward_shape(shape, profile):
    network = random_transformer(RNG, shape)
    program = Program(network, resolve_plan(network, profile))
    assert min(step.instruction.groups for step in program.steps) >= program.plan.min_groups(shape)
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
    network = random_transformer(RNG, SHIPPED, appliances=8)
    program = Program(network, resolve_plan(network))
    norms = sum(step.instruction.unit == Unit.NORM for step in program.steps)
    assert assert_layer_norm_is_undisturbed(program) == norms - 1


def test_streamed_weights_wrap_the_ring_and_are_fetched_again_for_each_part():
    shape = replace(STREAMABLE, window=160, width=32, heads=2, hidden=448)
    program = Program(network := random_transformer(RNG, shape), TransformerPlan(2, 4, streamed=True))
    assert ([len(part) for part in program.parts], program.scores_per_beat) == ([13, 13, 14], 2)
    streamed = [step for step in program.steps if step.instruction.streamed]
    tiles, fetched = 0, dict.fromkeys((step.result for step in streamed), 0)
    for step, fetch in zip(streamed, program.fetches[1:], strict=True):
        count = step.instruction.panels * step.instruction.beats
        assert fetch.bursts * burst_bytes(network) == count * program.tile_size**2
        assert step.instruction.weights == tiles % program.head_tile
        tiles += count
        fetched[step.result] += count * program.tile_size**2
    assert tiles > program.head_tile
    assert fetched["block1_expanded"] == 3 * shape.width * shape.hidden
