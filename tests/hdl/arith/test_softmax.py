import numpy as np
import pytest
import streams

from nilm_fpga.golden.arith.exponential import exponential
from nilm_fpga.golden.arith.softmax import LOGIT, softmax
from nilm_fpga.golden.plan.latency import FOLDED_SPACING
from nilm_fpga.hdl.arith.exponential import Exponential, FoldedExponential
from nilm_fpga.hdl.arith.softmax import Softmax


@pytest.mark.parametrize(
    ("kind", "step", "pace", "spacing"),
    [
        (Exponential, 1, (1, 1), 1),
        (Exponential, 97, (0.6, 1), 1),
        (FoldedExponential, 63, (1, 1), FOLDED_SPACING),
        (FoldedExponential, 397, (0.5, 1), FoldedExponential.latency),
    ],
)
def test_the_exponential_of_every_code(kind, step, pace, spacing):
    """Steps of 63 meet every fraction and every entry of the ROM."""
    codes = np.arange(-(2**15), 2**15, step)
    results = streams.run(kind(), codes.tolist(), len(codes), pace, spacing=spacing, before_reset=[1, 2])
    cycles, powers = zip(*results, strict=True)
    assert pace != (1, 1) or cycles[0] == kind.latency
    assert np.array_equal(
        [(power.mantissa, power.exponent) for power in powers], np.transpose(exponential(codes))
    )


@streams.gaps
@pytest.mark.parametrize(("classes", "folded"), [(2, False), (11, False), (11, True)])
def test_softmax_with_ties_and_logits_far_beyond_30(pace, classes, folded):
    rng = np.random.default_rng(0)
    logits = rng.integers(LOGIT.min, LOGIT.max, (24, classes)) >> np.arange(24)[:, None] % 12
    logits[0], logits[1, :2] = LOGIT.min, (LOGIT.min, LOGIT.max)
    stage = Softmax(classes=classes, folded=folded)
    results = streams.run(
        stage,
        logits.tolist(),
        24,
        pace,
        spacing=stage.latency,
        before_reset=[logits[5].tolist()],
        also=stage.winner,
    )
    cycles, got = zip(*results, strict=True)
    assert pace != (1, 1) or cycles[0] == stage.latency
    assert [list(probabilities) for probabilities, _ in got] == softmax(logits).tolist()
    assert [winner for _, winner in got] == logits.argmax(axis=1).tolist()
