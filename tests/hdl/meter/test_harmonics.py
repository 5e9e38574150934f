import numpy as np
from front_end_beats import point_beats
from timeline import Timeline, spaced, timed

from nilm_fpga.golden.frontend.settings import LEVEL, POINTS
from nilm_fpga.golden.meter.harmonics import NAMES, period_sums
from nilm_fpga.hdl.meter.harmonics import PeriodSums

PASSES = np.minimum(POINTS * np.arange(len(NAMES)), POINTS * (len(NAMES) - 2) + 1)


def check(periods, *, gap, reset_after):
    stage, expected = PeriodSums(), []
    timeline, start = Timeline(stage), reset_after + 1
    timeline.send(stage.i, sent := range(min(POINTS, reset_after)), [{"current": LEVEL.max}] * len(sent))
    timeline.reset(reset_after)
    seen = timeline.watch(stage.o, since=start)
    for period in periods:
        timeline.send(stage.i, cycles := spaced(start, POINTS, gap=gap), point_beats(*period))
        due = cycles[-1] + stage.latency + PASSES
        expected, start = expected + timed(due, list(period_sums(*period).values())), due[-1] + 1
    timeline.expect(start, stage.o.valid, 0)
    timeline.run(POINTS)
    assert seen == expected


def test_a_negative_peak_at_the_last_point_and_then_a_smaller_one_at_the_first():
    large, small = np.random.default_rng(0).integers(-LEVEL.max, LEVEL.max, (2, 2, POINTS))
    small >>= 9
    large[1, -1], small[1, 0] = -LEVEL.max, 5000
    check([large, small], gap=2, reset_after=300)


def test_full_scale_does_not_wrap():
    square = np.repeat([LEVEL.max, -LEVEL.max], POINTS // 2)
    check([(square, -square)], gap=0, reset_after=40)
