import numpy as np
import pytest
from transformer_units import arrivals, check_pipe, wide_rows, with_gaps

from nilm_fpga.golden.plan.transformer import latency
from nilm_fpga.golden.transformer import operations
from nilm_fpga.golden.transformer.formats import RECIPROCAL_FRACTION
from nilm_fpga.hdl.transformer.softmax import Exponentiate, reciprocal_of_sum

BEATS, VECTORS = latency.SOFTMAX_ROW_SPACING, 2
one_or_two_scores = pytest.mark.parametrize("per_beat", [1, 2])


def scores(row):
    """The first rows have one peak, and all else at a distance near the end of the table or far beyond."""
    distances = [300, 510, 511, 512, 513, 1024, 2**16 + 1]
    peaked = [np.roll([900] + [900 - each] * (row - 1), at) for at, each in enumerate(distances)]
    return np.array([*peaked, *wide_rows(row, spreads=(3, 60, 200, 100_000))])


def in_beats(rows, per_beat):
    return rows.reshape(-1, VECTORS, BEATS, per_beat).transpose(0, 2, 3, 1).reshape(-1, per_beat, VECTORS)


@with_gaps
@one_or_two_scores
def test_terms_carry_their_rounding_error_along_a_row_and_not_into_the_next(per_beat, gaps):
    rows = scores(BEATS * per_beat)
    beats, terms = (in_beats(each, per_beat) for each in (rows, operations.exponentiate(rows)))
    cycles = arrivals(len(beats), gaps)
    due = cycles[BEATS - 1 :: BEATS, None] + latency.EXPONENTIATE + np.arange(BEATS)
    pipe = Exponentiate(BEATS * per_beat, scores_per_beat=per_beat, vectors=VECTORS)
    check_pipe(pipe, cycles, beats, due, terms)


@with_gaps
@one_or_two_scores
def test_the_reciprocal_of_the_smallest_and_largest_sums_at_the_closest_spacing(per_beat, gaps):
    terms = operations.exponentiate(scores(BEATS * per_beat))
    assert (terms.sum(1).min(), terms.sum(1).max()) == (127, 127 * BEATS * per_beat)
    beats, expected = in_beats(terms, per_beat), 2**RECIPROCAL_FRACTION // terms.sum(1).reshape(-1, VECTORS)
    cycles = arrivals(len(beats), gaps)
    pipe = reciprocal_of_sum(BEATS * per_beat, scores_per_beat=per_beat, vectors=VECTORS)
    check_pipe(pipe, cycles, beats, cycles[BEATS - 1 :: BEATS] + latency.SOFTMAX_RECIPROCAL, expected)
    assert pipe.latency == latency.SOFTMAX_RECIPROCAL
