import random

import numpy as np
import pytest
import streams

from nilm_fpga.golden.arith.logarithm import LOG_FRACTION, POWER_CURVE, exp2, log2
from nilm_fpga.golden.plan.classifier.latency import CARRY, FOLLOW, normalise
from nilm_fpga.hdl.arith.logarithm import Logarithm, interpolate


@pytest.mark.parametrize(("width", "pace"), [(24, (0.5, 1)), (41, (1, 1))])
def test_logarithms_of_every_size(width, pace):
    """One width takes an even number of shifts and one carry chain, and the other neither."""
    rng, stage = random.Random(0), Logarithm(width=width)
    values = [2 ** (width - 1) - 1, 0]
    values += [value for bits in range(width - 1) for value in (-(2**bits), rng.randint(-(2**bits), 2**bits))]
    options = {"before_reset": [5, 5], "spacing": normalise(width) + 1, "stays": CARRY, "linger": 40}
    got = streams.run(stage, values, len(values), pace, **options)
    assert [each.value for _, each in got] == log2(values).tolist()
    assert [each.negative for _, each in got] == [value < 0 for value in values]
    assert pace != (1, 1) or got[0][0] == stage.latency


def test_every_segment_of_a_curve_is_interpolated_at_one_value_a_cycle():
    fractions = np.arange(0, 2**LOG_FRACTION, 255)
    cases = [(each,) for each in fractions.tolist()]
    got = streams.evaluate(lambda m, x: interpolate(m, POWER_CURVE, x), cases, latency=FOLLOW, x=LOG_FRACTION)
    assert got == (exp2(fractions)[0] - 2**LOG_FRACTION).tolist()
