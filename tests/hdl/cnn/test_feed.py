import numpy as np
import pytest
import streams
from amaranth import signed
from amaranth.lib.data import StructLayout

from nilm_fpga.golden.integers import Format
from nilm_fpga.golden.plan.cnn.geometry import Folding, Unroll
from nilm_fpga.hdl.cnn.feed import MacFeeder
from nilm_fpga.hdl.stream.values import array, shape_of

BYTE, SIGNED, SHORT = Format(8, signed=False), Format(8, signed=True), Format(7, signed=False)
# Folding's arguments: the unrolling, the input's format, outputs, length, beat_terms, vectors and windows.
FOLDINGS = {
    "one multiplier": Folding(Unroll(), BYTE, 2, 3, 3, 1, 1),
    "no loops": Folding(Unroll(lanes=2, terms=3), SIGNED, 2, 3, 3, 1, 2),
    "shared DSPs and LUTs": Folding(Unroll(lanes=4, terms=3, lut_terms=1), BYTE, 8, 6, 6, 1, 2),
    "an odd lane": Folding(Unroll(lanes=3, terms=2), SHORT, 6, 4, 4, 1, 1),
    "unshared DSPs": Folding(Unroll(lanes=2, terms=2, products_per_dsp=1), BYTE, 2, 4, 4, 1, 1),
    "dense, in two contexts": Folding(Unroll(lanes=2), SIGNED, 4, 2, 2, 3, 1),
    "dense, from block RAM": Folding(Unroll(), BYTE, 3, 6, 6, 4, 1),
    "scan": Folding(Unroll(lanes=2, terms=2, scan=True), BYTE, 4, 12, 4, 1, 1),
}


def feeder_for(folding, weights):
    beat = {
        "operands": array(shape_of(folding.products.operand), folding.windows, folding.unroll.terms),
        "weights": array(signed(8), folding.unroll.lanes, folding.unroll.terms),
        "context": range(folding.contexts),
        "first": 1,
        "last": 1,
    }
    return MacFeeder(weights.astype(np.int8).tobytes(), folding, StructLayout(beat))


def expected_beats(folding, weights, vectors):
    unroll, offset = folding.unroll, 128 * (folding.source == BYTE)
    for number, windows in enumerate(vectors):
        place = number % folding.vectors
        for group, part in np.ndindex(folding.lane_folds, folding.term_folds):
            terms = slice(part * unroll.terms, (part + 1) * unroll.terms)
            words = weights[place, group * unroll.lanes : (group + 1) * unroll.lanes, terms].copy()
            if unroll.products_per_dsp == 2:
                shared = unroll.terms - unroll.lut_terms
                for lane in range(1, unroll.lanes, 2):
                    words[lane, :shared] -= words[lane - 1, :shared] < 0
            yield {
                "operands": (windows[:, terms] - offset).tolist(),
                "weights": words.tolist(),
                "context": group if folding.vectors > 1 else 0,
                "first": place == 0 and part == 0,
                "last": place == folding.vectors - 1 and part == folding.term_folds - 1,
            }


@streams.gaps
@pytest.mark.parametrize("loaded", [False, True], ids=["built in", "loaded"])
@pytest.mark.parametrize("folding", FOLDINGS.values(), ids=FOLDINGS)
def test_each_group_of_operands_meets_its_weights(folding, loaded, pace):
    rng, source, terms = np.random.default_rng(0), folding.source, folding.unroll.terms
    shape = (folding.vectors, folding.outputs, folding.length)
    weights = np.where(
        rng.random(shape) < 0.5, rng.choice([-127, -1, 0, 1, 127], shape), rng.integers(-127, 128, shape)
    )
    vectors = rng.integers(
        source.min, source.max + 1, (2 * folding.vectors + 1, folding.windows, folding.length)
    )
    vectors[0, 0, :2] = source.min, source.max
    groups = folding.beat_terms // terms
    if folding.unroll.scan:
        pixels = vectors.reshape(len(vectors), 1, -1, 1, groups, terms)
        beats = pixels.repeat(folding.lane_folds, axis=1).repeat(groups, axis=2).reshape(-1, 1, groups, terms)
        spacing = 1
    else:
        beats, spacing = vectors.reshape(len(vectors), folding.windows, groups, terms), folding.cycles

    feeder = feeder_for(folding, -weights if loaded else weights)
    expected = list(expected_beats(folding, weights, vectors))
    results = streams.run(
        feeder,
        beats.tolist(),
        len(expected),
        pace,
        before_reset=beats[:1].tolist(),
        load=weights.astype(np.int8).tobytes() * loaded,
        spacing=spacing,
        stays=spacing - 1,
        linger=5,
    )
    assert [beat for _, beat in results] == [feeder.o.payload.shape().const(beat) for beat in expected]
    if pace == (1, 1):
        assert [cycle - feeder.latency for cycle, _ in results] == list(range(len(expected)))
