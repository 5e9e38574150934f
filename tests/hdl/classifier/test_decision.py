import numpy as np
import pytest
from timeline import Timeline

from nilm_fpga.golden.arith.softmax import LOGIT
from nilm_fpga.golden.decision import Decision
from nilm_fpga.hdl.classifier.decision import Decide

LOGITS = np.array([[300, -200, 500], [-100, 900, 41]])


def check(cases, *, folded=False):
    """Each case is (decision, logits by branch, the cycles by which each branch is late).

    The first decision is built in, and any other is loaded. Gives the golden classifications.
    """
    loaded, (branches, classes) = cases[0][0], np.shape(cases[0][1])
    stage, expected, joined, results = (
        Decide(loaded, classes=classes, branches=branches, folded=folded),
        [],
        [],
        [],
    )
    timeline, start = Timeline(stage), 2
    timeline.send(stage.i[0], [0], [[77] * classes])
    timeline.reset(1)
    for decision, logits, delays in cases:
        if decision != loaded:
            timeline.reset(start)
            for cycle, byte in enumerate(decision.parameter_bytes(), start + 1):
                timeline.set(cycle, stage.load.data, byte)
                timeline.pulse(cycle, stage.load.valid)
            loaded, start = decision, start + 12
            timeline.expect(start, stage.load.full, 1)
        for port, each, delay in zip(stage.i, logits, delays, strict=True):
            timeline.send(port, [start + delay], [np.array(each).tolist()], idle="hold")
        results.append(result := decision(*np.array(logits)[:, None]))
        due = start + max(delays) + stage.latency
        expected.append((due, result.probabilities[0].tolist()))
        joined.append(result.logits[0].tolist())
        for cycle in (due, due + 3):
            timeline.expect(cycle, stage.o.payload, expected[-1][1])
            timeline.expect(cycle, stage.winner, result.winners[0])
            timeline.expect(cycle, stage.unsure, result.unsure[0])
        start = due + 4
    seen, sums = timeline.watch(stage.o), timeline.watch(stage.taps["joined"])
    timeline.run(stage.latency)
    assert [value for _, value in sums] == joined
    assert seen == expected
    return results


@pytest.mark.parametrize("folded", [False, True])
def test_either_network_may_finish_first(folded):
    decision = Decision(77, 200, 20_000)
    cases = [
        (decision, np.roll(LOGITS, n, axis=1), delays) for n, delays in enumerate([(0, 0), (9, 0), (0, 1)])
    ]
    assert [result.winners[0] for result in check(cases, folded=folded)] == [1, 2, 0]


def test_a_winner_is_unsure_just_under_a_loaded_threshold():
    probability = int(Decision(90, 30)(*LOGITS[:, None]).probabilities.max())
    cases = [(Decision(90, 30, probability + excess), LOGITS, (0, 0)) for excess in (-1, 0, 1)]
    results = check([(Decision(), LOGITS, (0, 0)), *cases])
    assert [result.unsure[0] for result in results] == [False, False, False, True]


def test_the_sum_saturates_both_ways():
    near = [[LOGIT.max - 1] * 3 + [LOGIT.min + 1] * 3, [0, 1, 2, 0, -1, -2]]
    far = [[LOGIT.max, LOGIT.min, LOGIT.max, -1, 1, 0], [LOGIT.max, LOGIT.min, LOGIT.min, 0, 0, 0]]
    results = check([(Decision(128, 128), near, (0, 0)), (Decision(255, 255), far, (0, 0))])
    assert results[0].logits[0].tolist() == [LOGIT.max - 1, *[LOGIT.max] * 2, LOGIT.min + 1, *[LOGIT.min] * 2]


def test_one_network_alone_takes_the_first_share():
    assert check([(Decision(100, 9), LOGITS[:1, :2], (0,))] * 2)[1].winners[0] == 0
