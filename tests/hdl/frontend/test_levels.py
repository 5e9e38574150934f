import numpy as np
from front_end_beats import CHANNEL_BEATS
from timeline import Timeline, timed

from nilm_fpga.golden.frontend.resampling import levels
from nilm_fpga.golden.frontend.settings import POINTS, SAMPLE
from nilm_fpga.golden.plan.classifier.latency import LEVEL_PACE
from nilm_fpga.hdl.frontend.formats import DURATION_BITS
from nilm_fpga.hdl.frontend.levels import AreasToLevels


def check(*windows, reset_after):
    """Each window is (areas, duration), and comes as soon as the one before is out."""
    stage, expected = AreasToLevels(), []
    timeline, start = Timeline(stage), reset_after + 1
    timeline.set(0, stage.duration, 1)
    timeline.send(stage.i, sent := CHANNEL_BEATS[reset_after > CHANNEL_BEATS], [-777] * len(sent))
    timeline.reset(reset_after)
    seen = timeline.watch(stage.o, since=start)
    for areas, duration in windows:
        timeline.set(start, stage.duration, duration)
        timeline.send(stage.i, start + CHANNEL_BEATS, areas.ravel().tolist())
        due = start + POINTS - 1 + stage.latency + LEVEL_PACE * CHANNEL_BEATS
        expected, start = expected + timed(due, levels(areas, duration).ravel()), due[-1] + 1
    timeline.expect(start, stage.o.valid, 0)
    timeline.run(2 * LEVEL_PACE)
    assert seen == expected


def test_levels_are_rounded_towards_zero_and_each_window_has_its_own_mean():
    """Over a duration of 1, a mean of 0 divides exactly, and one of ±1/128 falls just short or over."""
    areas = np.random.default_rng(0).integers(-9, 10, (3, POINTS))
    areas[:, -1] -= areas.sum(axis=1) + np.array([0, 1, -1])
    noise = np.random.default_rng(1).integers(SAMPLE.min, SAMPLE.max, POINTS)
    check((areas[:2] + np.c_[[500, -70]], 1), (np.array([areas[2], noise]), 1), reset_after=200)


def test_the_largest_levels_over_the_longest_duration():
    duration, rng = 2**DURATION_BITS - 1, np.random.default_rng(0)
    spike = np.where(np.arange(POINTS) == 5, SAMPLE.max, SAMPLE.min) * duration
    areas = np.array([spike, ~spike]) - np.sign([spike, ~spike]) * rng.integers(0, 2**30, (2, POINTS))
    check((areas, duration), reset_after=60)
