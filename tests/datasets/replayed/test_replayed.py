from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from pytest import approx

from nilm_fpga.app.benchmarks import phases
from nilm_fpga.app.benchmarks.phase_replay import StepCounts, phase_inputs
from nilm_fpga.app.benchmarks.replay import track, tracker_inputs
from nilm_fpga.app.design import Design
from nilm_fpga.app.devices.tracker import DeviceTracker
from nilm_fpga.app.monitoring.running import monitor
from nilm_fpga.datasets.replayed import shapes, traces
from nilm_fpga.datasets.replayed.packets import find_steps
from nilm_fpga.datasets.replayed.profile import sharpened, split_switched
from nilm_fpga.datasets.replayed.scores import TrackedEvent, TrackedHouse, score, true_watts
from nilm_fpga.datasets.replayed.street import Street
from nilm_fpga.datasets.waveforms.adc import digitise
from nilm_fpga.datasets.waveforms.options import ReadOptions
from nilm_fpga.golden.frontend.settings import Settings
from nilm_fpga.golden.frontend.windows import streamed_windows
from nilm_fpga.golden.house.settings import Watch
from nilm_fpga.golden.house.watcher import Watcher


@pytest.fixture(scope="module")
def street(shared_data):
    return Street(shared_data, held_out=False)


@pytest.fixture(scope="module")
def house(street):
    return street.house(0, days=1)


def test_a_change_within_a_reading_becomes_one_step_with_the_same_energy():
    profile = sharpened(np.array([0, 0, 25, 100, 100, 0, 0.0]), np.random.default_rng(0))
    assert profile.at(np.array([16, 17, 27])) == approx([0, 100, 100])
    assert profile.times_of_rises(50) == approx([16.5], abs=0.3)


def test_a_slow_change_stays_a_ramp():
    profile = sharpened(np.array([0, 0, 50, 100, 150, 200, 200.0]), np.random.default_rng(0))
    assert profile.at(np.array([12, 18, 24])) == approx([25, 75, 125])


def test_a_heater_is_parted_from_its_pump_and_is_on_or_off():
    readings = np.array([80] * 5 + [580, 2080, 2080, 2080, 1080] + [80] * 5, float)
    heater, pump = split_switched(readings, 600, flutter=True)
    assert pump == approx(80) and set(heater.watts.round()) == {0, 2000}
    assert heater.joules(np.array([90.0])) == approx(6 * (readings - 80).sum(), rel=1e-3)


def test_the_halves_share_nothing_and_hold_no_test_house(shared_data):
    tuning, held_out = (set(traces.power_traces(shared_data, held_out=each)) for each in (False, True))
    assert min(len(tuning), len(held_out)) > 40 and not tuning & held_out
    names = [each.path.as_posix() for each in tuning | held_out]
    assert not [each for each in names if "redd/house_1" in each or "ukdale_6s/house_2" in each]
    circuits = [each for each in vars(shapes).values() if isinstance(each, shapes.Circuit)]
    tuning = {name for each in circuits for name in each.tuning_devices.split()}
    assert not tuning & {name for each in circuits for name in each.held_out_devices.split()}


def test_samples_through_the_golden_core_give_the_powers_and_steps_of_the_mean_periods(house):
    washer = next(each for each in house.appliances if each.kind == "washing_machine")
    start_s = round(max((each.profile.times_of_rises(100) for each in washer.stages), key=len)[20])
    registers, watcher = Watch().registers(Settings(), 10_000), Watcher()
    codes = (digitise(each, Settings()) for each in house.pieces(start_s, 120))
    windows = streamed_windows(((each.voltage, each.current) for each in codes), registers)
    figures = [watcher(each, registers)[1] for each in windows]
    ends = start_s + np.array([each.clock for each in figures]) / 10_000
    volts, watts = house.power(ends - 0.4, ends)
    assert np.median(np.abs([each.watts(each.power) for each in figures] / watts.sum(axis=0) - 1)) < 0.02
    found = [each.settled for each in find_steps(volts, watts.sum(axis=0))]
    assert len(found) > 8 and found == approx([at for at, each in enumerate(figures) if each.onset], abs=1)


def test_a_replayed_day_is_tracked(house):
    tracked = track(tracker_inputs(house, lambda _: "unknown"), 1, DeviceTracker())
    scores = score([each.kind for each in house.appliances], true_watts(house), tracked)
    assert scores.good_fridge_days == 1 and scores.right_events > 0.9 * scores.events
    assert scores.right_kwh > 0.8 * scores.kwh and scores.wrong_kwh < 0.05 * scores.kwh


@pytest.mark.parametrize("number", [1, pytest.param(5, marks=pytest.mark.full_size)])
def test_a_polyphase_houses_samples_give_the_events_and_energy_of_its_loads(
    street, number, tmp_path, monkeypatch
):
    house = street.polyphase_house(number, days=1)
    supply, design, pump = house.supply, Design.of(profile=None), house.appliances[-1].stages[0].profile
    start_s = min(pump.times_of_rises(100), key=lambda each: abs(each - 43_200)) - 2
    np.savez(path := tmp_path / "house.npz", rate=5000, **next(house.channels(start_s, 6, 5000)))
    summary = monitor(path, design, supply=supply)
    watts = house.power(np.array([start_s, start_s + 4]), np.array([start_s + 6, start_s + 5]))[1]
    assert (summary.events[0].phases, summary.events[0].watts) == (
        supply.solar,
        approx(watts[-1, 1], rel=0.1),
    )
    assert summary.generated_kwh * 3.6e6 == approx(-6 * watts[-2, 0], rel=0.01)

    assert max(phases.energy_errors(house, start_s, design)) < 0.5
    monkeypatch.setattr(phases, "_STRETCH_S", 1)
    monkeypatch.setattr(phases, "monitor", partial(monitor, options=ReadOptions(current_scale=1.01)))
    assert min(phases.energy_errors(house, start_s, design)) > 0.5


@pytest.mark.full_size
def test_a_days_multi_phase_loads_are_single_events_unless_the_rule_is_broken(street, monkeypatch):
    def share():
        list(phase_inputs(street.polyphase_house(0, days=1), lambda _: "unknown", counts := StepCounts()))
        return counts.as_one / counts.steps

    assert share() > 0.95
    monkeypatch.setattr(
        "nilm_fpga.app.devices.phases._loads", lambda parts, _: ({n: parts[n]} for n in parts)
    )
    assert share() == 0


def test_a_measured_phases_watts_are_within_the_target_and_an_error_would_show(shared_data, monkeypatch):
    path = shared_data / "more/three_phase/tau/forthsession_mw.csv.gz"
    periods = np.loadtxt(path, delimiter=",", skiprows=1, max_rows=640)[:, 1:].reshape(-1, 64, 6)
    assert len(errors := phases.watts_errors(periods, 3200)) == 30 and errors.max() < 0.5
    monkeypatch.setattr(phases, "ReadOptions", partial(ReadOptions, voltage_scale=1.01))
    assert phases.watts_errors(periods, 3200).min() > 0.5


def test_each_kind_of_mistake_lowers_its_score():
    truth = np.zeros((3, traces.DAY_READINGS))
    truth[0, :6000], truth[1, 7000:7060], truth[2] = 100, 2000, 150
    events = [TrackedEvent(0, True, 0, 1), TrackedEvent(42_000, True, 1, 2)]
    right = TrackedHouse(events, {1: truth[0], 2: truth[1]}, {1, 2})

    def figures(**changes):
        scores = score(["fridge", "kettle", "base"], truth, replace(right, **changes))
        counts = (scores.good_fridge_days, scores.overcharged_days, scores.right_events, scores.devices)
        return approx((*counts, scores.right_kwh, scores.wrong_kwh))

    assert figures() == (1, 0, 2, 2, 1.2, 0)
    assert figures(watts={1: truth[0] / 2, 2: truth[1]}) == (0, 0, 2, 2, 0.7, 0)
    assert figures(watts={1: truth[0], 2: truth[1] * 1.5}) == (1, 1, 2, 2, 1.2, 0.1)
    assert figures(kept={2}) == (0, 0, 1, 1, 0.2, 0)
    assert figures(watts={1: truth[0], 2: truth[1] * 1.5}, kept={1}) == (1, 1, 1, 1, 1.0, 0.1)
    one = [each._replace(device=1) for each in events]
    assert figures(events=one, watts={1: truth[0] + truth[1]}, kept={1}) == (0, 0, 1, 1, 1.0, 0.2)
