import numpy as np
import pytest
from berts import at_the_limits
from transformer_units import RESIDENT, STREAMED, Script, arrivals, instructions_for, result_order, timed

from nilm_fpga.golden.arith.requantise import requantise
from nilm_fpga.golden.plan.transformer import latency
from nilm_fpga.golden.transformer.formats import OPERAND_SHIFT, RECIPROCAL_FRACTION, WIDE
from nilm_fpga.golden.transformer.parameters import parameters
from nilm_fpga.hdl.transformer.scale import Scaler


def random_sums(rng, terms, shape):
    """Of every magnitude, with the largest that `terms` products can make among them."""
    largest = terms * 128 * 127
    return np.clip(rng.integers(-2 * largest, 2 * largest, shape) >> rng.choice(8, shape), -largest, largest)


@pytest.mark.parametrize(
    ("program", "loaded", "gaps"),
    [(RESIDENT, False, False), (RESIDENT, True, True), (STREAMED, False, True)],
    ids=["built in", "loaded, at the limits", "two scores a beat"],
)
def test_sums_are_scaled_by_channel_by_head_and_by_each_tokens_reciprocal(program, loaded, gaps):
    rng, script, network = np.random.default_rng(0), Script(), program.network
    unit, vectors, shape = Scaler(program, parameters(network).scaling), program.plan.vectors, network.shape
    if loaded:
        network = at_the_limits(rng, network)
        script.load(unit.load, parameters(network).scaling)
    # An earlier head's reciprocals come first, and must be overwritten.
    reciprocals = rng.integers(0, 2**16, (2 * program.groups, vectors))
    script.send(arrivals(len(reciprocals), gaps), unit.reciprocals, reciprocals)

    def scaling(node, index):
        parts = (network.tensors.get(f"{node}.{part}") for part in ("bias", "multiplier", "shift"))
        return [0 if each is None else each[index][..., None, None] for each in parts]

    start, expected, scores = 0, {}, {}
    for node in ("block1_expanded", "block1_scores", "block1_context"):
        script.start(start, unit.instruction, instruction := instructions_for(program, node)[-1])
        groups, channels = result_order(program, instruction)
        terms, count = program.longest_sum, len(groups)
        if node == "block1_scores":
            terms, count = shape.head_width, min(count // program.scores_per_beat, 40)
            factors = scaling(node, np.array(shape.heads - 1))
        elif node == "block1_context":
            own = reciprocals[program.groups + program.parts[-1].start + groups]
            factors = [0, own[:, None], RECIPROCAL_FRACTION - OPERAND_SHIFT]
        else:
            factors = scaling(node, channels)
        # A row of scores is a whole number of tiles, so the column counter is back at 0.
        sums = random_sums(rng, terms, (count, program.scores_per_beat, vectors))
        script.send(cycles := arrivals(count, gaps, first=start + 1), unit.i, sums)
        results = timed(cycles + latency.SCALE, requantise(sums, *factors, WIDE))
        expected |= {cycle: beat[0] for cycle, beat in results.items()}
        scores |= results if node == "block1_scores" else {}
        start = max(expected) + 1
    (seen,) = script.run(unit, unit.o, cycles=start + 4, reset_after=15)
    assert {cycle: beat[0] for cycle, beat in seen.items()} == expected
    assert {cycle: seen[cycle] for cycle in scores} == scores
    assert {WIDE.min, WIDE.max} <= set(np.ravel(list(expected.values())))
