import numpy as np
import pytest
from front_end_beats import CHANNEL_BEATS
from timeline import Timeline, timed

from nilm_fpga.golden.frontend.routes import LANES
from nilm_fpga.golden.frontend.settings import POINTS
from nilm_fpga.golden.plan.classifier.latency import NEXT_LANE
from nilm_fpga.hdl.frontend.formats import AREA_BITS
from nilm_fpga.hdl.frontend.lanes import ReplayLanes


@pytest.mark.parametrize(("clamps", "lanes"), [(1, 2), (4, 5), (7, 5)])
def test_a_window_a_blank_result_and_a_window_after_a_reset_in_mid_result(clamps, lanes):
    stage, rng = ReplayLanes(), np.random.default_rng(0)
    timeline, now, areas, again, finished = Timeline(stage), 20, [], [], []
    timeline.set(0, stage.clamps, clamps)
    timeline.send(stage.i, [1, 2], [5, 6])
    timeline.pulse(5, stage.done)
    timeline.reset(12)
    for blank in (False, True, False)[: 3 if clamps == 1 else 2]:
        timeline.set(now, stage.blank, blank)
        if not blank:
            sent = rng.integers(-(2 ** (AREA_BITS - 1)), 2 ** (AREA_BITS - 1), (LANES, 2 * POINTS))
            timeline.send(stage.i, cycles := now + np.arange(sent.size), sent.ravel().tolist())
            now = cycles[-1]
        for lane in range(lanes):
            areas += [] if blank else timed(now + stage.latency + CHANNEL_BEATS, sent[lane])
            timeline.expect(now, stage.lane, lane)
            timeline.pulse(now := now + (5 if blank else 270), stage.done)
            timeline.expect(now, stage.lane, lane)
            (again if lane < lanes - 1 else finished).append(now := now + NEXT_LANE)
    seen = timeline.watch(stage.o, since=13)
    pulses = [timeline.record(each, since=13) for each in (stage.again, stage.finished)]
    timeline.run(9)
    assert (seen, pulses) == (areas, [again, finished])
