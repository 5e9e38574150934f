import numpy as np
import pytest
import streams

from nilm_fpga.golden.arith.exponential import ARGUMENT, exponential
from nilm_fpga.golden.plan.latency import FOLDED_SPACING
from nilm_fpga.hdl.arith.exponential import Exponential, FoldedExponential


@pytest.mark.parametrize(
    ("kind", "step", "pace", "spacing"),
    [
        (Exponential, 63, (1, 1), 1),
        pytest.param(Exponential, 1, (1, 1), 1, marks=pytest.mark.full_size),
        (Exponential, 397, (0.6, 1), 1),
        (FoldedExponential, 127, (1, 1), FOLDED_SPACING),
        (FoldedExponential, 997, (0.5, 1), FoldedExponential.latency),
    ],
)
def test_arguments_across_the_whole_range(kind, step, pace, spacing):
    """Every step meets every entry of the ROM, and steps of 63 meet every fraction too."""
    codes = [*range(ARGUMENT.min, ARGUMENT.max, step), -1, 0, ARGUMENT.max]
    results = streams.run(
        kind(), codes, len(codes), pace, spacing=spacing, before_reset=[1, 2], stays=0, linger=30
    )
    cycles, powers = zip(*results, strict=True)
    assert pace != (1, 1) or cycles[0] == kind.latency
    assert [[power.mantissa, power.exponent] for power in powers] == np.transpose(
        exponential(np.array(codes))
    ).tolist()
