import numpy as np
import pytest
import streams

from nilm_fpga.golden.arith.exponential import ARGUMENT
from nilm_fpga.golden.arith.softmax import LOGIT, softmax
from nilm_fpga.hdl.arith.softmax import Softmax


@pytest.mark.parametrize(
    ("classes", "folded", "pace"),
    [(2, False, (1, 1)), (5, False, (0.5, 1)), (8, False, (1, 1)), (3, True, (1, 1))],
)
def test_ties_and_logits_near_and_far_beyond_the_exponentials_range(classes, folded, pace):
    logits = np.random.default_rng(0).integers(LOGIT.min, LOGIT.max, (16, classes))
    logits[:10] >>= np.arange(3, 13)[:, None]
    logits[10], logits[11, :2] = LOGIT.min, (LOGIT.min, LOGIT.max)
    logits[12:] = np.array([ARGUMENT.min + 1, ARGUMENT.min, ARGUMENT.min - 1, 2 * ARGUMENT.min])[:, None]
    logits[12:, -1] = 0
    stage = Softmax(classes=classes, folded=folded)
    options = {"spacing": stage.latency, "also": "winner", "stays": 0, "linger": stage.latency}
    results = streams.run(stage, logits.tolist(), 16, pace, before_reset=[logits[5].tolist()], **options)
    cycles, got = zip(*results, strict=True)
    assert pace != (1, 1) or cycles[0] == stage.latency
    assert [probabilities for probabilities, _ in got] == softmax(logits).tolist()
    assert [winner for _, winner in got] == logits.argmax(axis=1).tolist()


def test_the_result_stays_until_the_next_logits():
    stage, logits = Softmax(classes=3), [100, 900, -300]
    driven = {"i.valid": [1], "i.payload": [logits]}
    payload, winner = streams.trace(stage, driven, ["o.payload", "winner"], stage.latency + 20)
    assert payload[stage.latency :] == [softmax(np.array(logits)).tolist()] * 20
    assert winner[stage.latency :] == [1] * 20
