import json

import numpy as np
import pytest
from pytest import approx
from scenes import MOTOR, RECTIFIER, RESISTOR, signature

from nilm_fpga.app.benchmarks.devices import year
from nilm_fpga.app.devices.signature import Signature
from nilm_fpga.app.devices.stored import from_data, to_data
from nilm_fpga.app.devices.tracker import DeviceRun, DeviceTracker

HEATER, FRIDGE, BASE = signature(1000), signature(100, MOTOR), signature(200, RECTIFIER)


def house(*loads):
    return Signature(230, sum(each.powers for each in (BASE, *loads)))


@pytest.fixture
def tracker():
    """A heater runs from 10 s, and a fridge from 20 s."""
    tracker = DeviceTracker()
    tracker.observe(1, house())
    tracker.switch(10, 11, HEATER)
    tracker.switch(20, 21, FRIDGE)
    return tracker


@pytest.mark.parametrize(("phases", "running"), [((1, 2), {}), ((3,), {1: 1000})])
def test_a_step_ends_no_load_on_other_phases(phases, running):
    tracker = DeviceTracker()
    tracker.switch(10, 11, HEATER, phases=(2,))
    tracker.switch(30, 31, -HEATER, phases=phases)
    assert tracker.running == approx(running)


def test_it_tells_what_runs_and_what_each_drew_in_any_interval(tracker):
    tracker.switch(30, 31, -HEATER)
    assert tracker.running == approx({2: 100})
    assert tracker.joules(5, 25) == approx({1: 15_000, 2: 500})
    assert tracker.joules(25, 40) == approx({1: 5000, 2: 1500})
    assert tracker.runs == [DeviceRun(1, 10, 30, approx(20_000)), DeviceRun(2, 20, None, approx(1000))]


def test_a_window_from_before_an_event_had_settled_is_not_used(tracker):
    assert not tracker.wants(20.8, 1300) and tracker.wants(21.4, 1300)
    tracker.observe(20.8, house())
    assert tracker.running == approx({1: 1000, 2: 100})


@pytest.mark.parametrize("replaced", [False, True])
def test_devices_may_be_merged_or_forgotten_while_they_run(tracker, replaced):
    tracker.switch(25, 26, signature(50))
    if replaced:
        tracker.devices = from_data(to_data(tracker.devices))
    tracker.devices.merge(2, 1), tracker.devices.forget(3)
    assert tracker.running == approx({2: 1100})
    tracker.observe(30, house(HEATER, FRIDGE, signature(50)))
    assert tracker.switch(40, 41, -HEATER).device is tracker.devices[2]
    assert tracker.joules(30, 50) == approx({2: 12_000}, rel=0.01)
    assert {each.device for each in tracker.runs} == {2}


def test_a_short_gap_is_bridged_and_the_balance_shows_what_stopped_in_it(tracker):
    tracker.observe(22, house(HEATER, FRIDGE))
    tracker.resume(22, 100)
    for time_s in (100, 102):
        tracker.observe(time_s, house(FRIDGE))
    assert tracker.running == approx({2: 100}, rel=0.02)


def test_after_a_long_gap_nothing_is_known_to_run(tracker):
    tracker.resume(30, 5000)
    tracker.observe(5001, house(HEATER))
    assert not tracker.running and not tracker.joules(30, 5010)
    assert [each.end_s for each in tracker.runs] == [30, 30]


@pytest.mark.parametrize("seed", range(3))
def test_any_steps_and_edits_leave_sound_figures_and_a_state_that_can_be_read(seed):
    rng, tracker, time_s = np.random.default_rng(seed), DeviceTracker(), 0.0
    for _ in range(700):
        last_s, time_s = time_s, time_s + float(rng.choice([2, 2, 2, 20, 900]))
        watts = rng.choice([-1, 1]) * rng.choice([16, 40, 100, 250, 1000, 2000]) * rng.uniform(0.97, 1.03)
        load = signature(watts, (RESISTOR, MOTOR, RECTIFIER)[rng.integers(3)], rng.uniform(210, 250))
        if rng.random() < 0.7:
            tracker.switch(time_s, time_s + 1, load, "Fan")
        else:
            tracker.observe(time_s, load if seed else house(*[load] * bool(watts > 0)))
        if rng.random() < 0.05 and len(ids := [each.id for each in tracker.devices]) > 2:
            first, second, third = rng.choice(ids, 3, replace=False).tolist()
            tracker.devices.merge(first, second), tracker.devices.forget(third)
            tracker.devices = from_data(json.loads(json.dumps(to_data(tracker.devices))))
        assert all(
            0 <= each < 1e9 and tracker.devices[key] for key, each in tracker.joules(last_s, time_s).items()
        )
    assert len(from_data(json.loads(json.dumps(to_data(tracker.devices))))) > 0


def test_memory_and_state_stop_growing():
    figures = year(days=44, season_days=34)
    assert [each.name for each in figures if each.basis != "timed" and not each.met] == []
