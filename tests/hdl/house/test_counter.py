import numpy as np
import pytest
from timeline import Timeline

from nilm_fpga.golden.frontend.settings import REGISTER_FORMATS, TIME_BITS
from nilm_fpga.golden.house.settings import ENERGY, POWER, READING_COUNT
from nilm_fpga.golden.house.watcher import EnergyCounter
from nilm_fpga.golden.plan.classifier.latency import COUNT_ENERGY, COUNT_READING
from nilm_fpga.hdl.frontend.formats import DURATION_BITS
from nilm_fpga.hdl.house.counter import CountEnergy

LATENCIES = dict.fromkeys(["imported", "exported"], COUNT_ENERGY) | dict.fromkeys(
    ["reading", "readings"], COUNT_READING
)
LONGEST = 2**DURATION_BITS - 1


def check(windows, reading_samples, **initial):
    """Each window is (power, duration), or None for `clear`. Gives the count of readings after each."""
    stage, twin, readings = CountEnergy(), EnergyCounter(), []
    timeline, start = Timeline(stage), 12
    timeline.set(0, stage.reading_samples, reading_samples)
    timeline.set(0, stage.power, 99_999)
    timeline.set(0, stage.duration, LONGEST)
    timeline.pulse(0, stage.start)
    timeline.reset(10)
    for name, value in initial.items():
        timeline.set(11, stage.counters[name], value)
        setattr(twin, name, value)
    for window in windows:
        before = vars(twin).copy()
        if window:
            timeline.set(start, stage.power, window[0])
            timeline.set(start, stage.duration, window[1])
            twin.add(*window, reading_samples)
        else:
            twin = EnergyCounter()
        timeline.pulse(start, stage.start if window else stage.clear)
        for name, latency in LATENCIES.items():
            due = start + (latency if window else 1)
            timeline.expect(due - 1, getattr(stage, name), before[name])
            timeline.expect(due, getattr(stage, name), getattr(twin, name))
        readings, start = [*readings, twin.readings], start + COUNT_READING + 1
    timeline.run(1)
    return readings


@pytest.mark.parametrize(("excess", "readings"), [(-1, [0, 0, 1, 2]), (0, [0, 1, 2, 3]), (1, [0, 1, 2, 3])])
def test_a_reading_ends_with_the_window_that_fills_it_and_carries_the_rest(excess, readings):
    full = 1000 << TIME_BITS
    windows = [(70_001, 20_000), (-90_002, full - 20_000 + excess), (333, full), (-5, full - excess)]
    assert check(windows, 1000) == readings


def test_powers_around_zero_and_a_mean_that_is_rounded_towards_it():
    windows = [(power, duration) for power in (-1, 0, 1) for duration in (4095, 4096, 4097)]
    assert check([*windows, (-3, 64), (-4, 6400), (3, 64), (4, 6400)], 100)[-1] > 3


@pytest.mark.parametrize("power", [POWER.max, -POWER.max])
def test_the_largest_power_over_the_longest_reading(power):
    assert check([(power, LONGEST)] * 9, REGISTER_FORMATS["reading_samples"].max)[-2:] == [1, 1]


def test_the_time_that_is_carried_wraps_if_every_window_is_longer_than_a_reading():
    """The seventeenth window wraps it to less than a reading."""
    assert check([(5, LONGEST)] * 16 + [(7, 16 * 64 + 16 + 63), (9, 99)], 1)[-3:] == [16, 16, 17]


@pytest.mark.parametrize("energy", [2**34 - 1, ENERGY.max])
def test_the_counters_carry_between_their_halves_and_wrap(energy):
    windows = [(1, 4096), (-1, 4096)]
    assert check(windows, 64, imported=energy, exported=energy, readings=READING_COUNT.max) == [0, 1]


def test_clear_also_forgets_the_reading_under_way():
    rng = np.random.default_rng(0)
    windows = np.c_[rng.integers(-POWER.max, POWER.max, 14), rng.integers(2**20, 2**20 + 999, 14)].tolist()
    assert check([*windows[:8], None, *windows[8:]], 45_000)[7:] == [2, 0, 0, 0, 1, 1, 1, 2]
