import numpy as np
import pytest
from timeline import Timeline, gaps, spaced

from nilm_fpga.golden.frontend.settings import REGISTER_FORMATS
from nilm_fpga.golden.house.settings import CONDUCTANCE, POWER
from nilm_fpga.golden.house.steps import Load, Reference, StepFinder
from nilm_fpga.hdl.house.steps import FindSteps

LEAST_STEP = 16


def resistive(*powers):
    """Loads on a steady mains, after three windows with none."""
    return [Load(power, 100 * abs(power)) for power in (0, 0, 0, *powers)]


def negated(loads):
    return [load._replace(power=-load.power) for load in loads]


# Each gives loads that lie `x` beyond one threshold.
THRESHOLDS = {
    "the least step": lambda x: resistive(*[16 + x] * 4),
    "a rise in conductance": lambda x: [Load(900, 25_855)] * 3 + [Load(999, 25_955 + x)] * 3,
    "a fall in conductance": lambda x: [Load(900, 25_600)] * 3 + [Load(800, 25_500 - x)] * 3,
    "settling from below": lambda x: resistive(3000, 3092 - x, 3200, 3200),
    "settling from above": lambda x: resistive(5000, 3339 + x, 3231, 3231),
    "a ramp of an eighth": lambda x: resistive(300, 600, 900, 1400 - x, 1600, 1600),
    "a ramp of a quarter of the least step": lambda x: resistive(20 - x, 20 - x, 24, 24),
    "the noise that raises the margin": lambda x: resistive(8 + x, 20, 20, 20),
    "a raised margin": lambda x: resistive(9, *[24 + x] * 4),
    "a margin that has decayed": lambda x: resistive(9, 9, *[31 + x] * 4),
    "the margin after a step that never settled": lambda x: resistive(999, 1200, 999, 1200, 1000, 1216 + x),
    "settling within the margin": lambda x: resistive(9, 3000, 3084 - x, 3200, 3200),
}


def check(runs, gap=0):
    """Each run is (loads, least step), after a reset in mid-decision. Gives each run's golden decisions."""
    stage, expected, decided = FindSteps(), [], []
    timeline, start = Timeline(stage), 0
    for loads, least_step in runs:
        finder, cycles = StepFinder(), spaced(start, len(loads) + 1, pace=stage.latency, gap=gap)
        timeline.set(start, stage.least_step, least_step)
        timeline.send(stage.i, cycles, [load._asdict() for load in (*loads, Load(7, 7))], idle="hold")
        decided.append([finder(load, least_step) for load in loads])
        for cycle, following, (reference, step, onset) in zip(cycles, cycles[1:], decided[-1], strict=False):
            choice = {"previous": reference is Reference.PREVIOUS, "this": reference is Reference.THIS}
            expected.append((cycle + stage.latency, {"step": step, "onset": onset, **choice}))
            timeline.expect(following + 3, stage.o.payload, expected[-1][1])
        timeline.reset(cycles[-1] + 3)
        start = cycles[-1] + 4
    seen = timeline.watch(stage.o)
    timeline.run(2 * stage.latency)
    assert seen == expected
    return [[(each.reference, each.onset) for each in decisions] for decisions in decided]


@pytest.mark.parametrize("name", THRESHOLDS)
def test_just_under_on_and_just_over_each_threshold_importing_and_exporting(name):
    runs = [THRESHOLDS[name](x) for x in (-1, 0, 1)]
    under, on, over, *exporting = check([(loads, LEAST_STEP) for loads in [*runs, *map(negated, runs)]])
    assert under == on != over
    assert exporting == [under, on, over]


def test_a_turn_from_export_to_import_is_an_event_at_the_same_conductance():
    runs = [[Load(before, 5000)] * 3 + [Load(500, 5000)] * 3 for before in (1, 0, -1)]
    assert [decisions[-1][1] for decisions in check([(loads, LEAST_STEP) for loads in runs])] == [0, 0, 2]


def test_the_first_two_windows_give_no_event_and_no_margin():
    runs = [resistive(*powers)[3:] for powers in ([900, 0, 0, 0, 0], [0, 900, 917, 917, 917])]
    assert [decisions[-1][1] for decisions in check([(loads, LEAST_STEP) for loads in runs])] == [0, 2]


def test_the_largest_steps_and_margins_do_not_wrap():
    low, high, largest = (
        Load(POWER.min, CONDUCTANCE.max),
        Load(POWER.max, 0),
        REGISTER_FORMATS["least_step"].max,
    )
    loads = [low] * 3 + [high] * 3 + [low] * 3 + [Load(0, 9), high] * 3 + [high] * 6 + [low] * 4
    for decisions in check([(loads, 1), (loads, largest)]):
        assert {onset for _, onset in decisions} == {0, 2, 4}


@gaps
def test_random_loads(gap):
    rng, runs = np.random.default_rng(0), []
    for least_step in (1, 7, 16, 61):
        powers = np.cumsum(rng.integers(-9, 10, 120) * rng.choice([0, 0, 1, 1, 4, 40], 120))
        runs.append(([Load(power, 9000 + abs(power)) for power in powers.tolist()], least_step))
    assert {onset for decisions in check(runs, gap) for _, onset in decisions} == {0, 2, 3, 4}
