"""Whole scenes, through the golden step detector."""

import numpy as np
import pytest
from pytest import approx
from scenes import DRUM, MAGNETRON, MOTOR, PUMP, RECTIFIER, RESISTOR, Scene, signature

from nilm_fpga.app.devices.device_set import DeviceSet
from nilm_fpga.app.devices.stored import from_data, to_data
from nilm_fpga.app.devices.tracker import DeviceTracker

SHAPES = pytest.mark.parametrize(
    "shape", [RESISTOR, MOTOR, RECTIFIER], ids=["resistor", "motor", "rectifier"]
)
HOUR = 3600


@SHAPES
def test_a_device_is_of_use_from_its_first_run(shape):
    scene = Scene(60)
    joules = scene.run(shape, 120, 5, 25) + scene.run(shape, 120, 35, 50)
    assert scene.play() == ([1, 1, 1, 1], {1: approx(joules, rel=0.02)})


@SHAPES
@pytest.mark.parametrize("seconds", [4, 20, 100, 280])
@pytest.mark.parametrize(("first", "last"), [(200, 110), (1500, 900), (110, 160)])
def test_a_load_that_drifts_keeps_its_energy_and_ends_with_its_stop(shape, seconds, first, last):
    scene = Scene(600)
    joules = scene.run(shape, first, 10, 10 + seconds, ends_at=last)
    devices, found = scene.play()
    assert set(devices) == {1} and not scene.tracker.running
    assert found == {1: approx(joules, rel=0.1, abs=5 * first)}


def test_drift_goes_to_the_load_whose_shape_it_has():
    scene = Scene(400)
    joules = {1: scene.run(MOTOR, 200, 10, 350, ends_at=130), 2: scene.run(RESISTOR, 200, 20, 380)}
    assert scene.play()[1] == approx(joules, rel=0.04)


@pytest.mark.parametrize("shape", [RESISTOR, MOTOR], ids=["resistor", "motor"])
@pytest.mark.parametrize("later_s", [-0.5, 0, 0.5, 1, 1.5])
@pytest.mark.parametrize("watts", [120, 40])
def test_a_motor_that_stops_with_a_kettle_stops(shape, later_s, watts):
    scene = Scene(300)
    joules = {1: scene.run(shape, watts, 10, 90 + later_s), 2: scene.run(RESISTOR, 2000, 50, 90)}
    assert scene.play()[1] == approx(joules, rel=0.03 if watts == 120 else 0.3)
    assert not scene.tracker.running


def test_a_motor_that_starts_with_a_kettle_is_found_once_both_are_known():
    scene = Scene(400)
    joules = {
        1: scene.run(MOTOR, 120, 10, 40) + scene.run(MOTOR, 120, 150.5, 350),
        2: scene.run(RESISTOR, 2000, 60, 100) + scene.run(RESISTOR, 2000, 150, 250),
    }
    assert scene.play()[1] == approx(joules, rel=0.05)
    assert len(scene.tracker.devices) == 2


def test_a_load_that_starts_as_another_stops_is_found():
    scene = Scene(400)
    joules = {
        1: scene.run(MOTOR, 150, 10, 40) + scene.run(MOTOR, 150, 60, 150),
        2: scene.run(RESISTOR, 1000, 100, 120) + scene.run(RESISTOR, 1000, 150.3, 250),
    }
    assert scene.play()[1] == approx(joules, rel=0.08)


@SHAPES
@pytest.mark.parametrize("watts", [40, 2000])
def test_a_missed_stop_is_mended_within_seconds(shape, watts):
    scene = Scene(600)
    joules = scene.run(shape, watts, 10, 200)
    assert scene.play(lose=lambda time_s: time_s > 100) == ([1], {1: approx(joules, abs=15 * watts)})


def test_a_missed_start_of_a_known_device_is_mended():
    scene = Scene(500)
    joules = scene.run(MOTOR, 100, 10, 100) + scene.run(MOTOR, 100, 200, 400)
    assert scene.play(lose=lambda time_s: 150 < time_s < 250) == ([1] * 3, {1: approx(joules, abs=1500)})


def test_a_load_that_fades_away_without_a_step_ends():
    scene = Scene(900)
    joules = scene.draw(MOTOR, np.interp(scene.times, [100, 100.4, 300, 340], [0, 200, 200, 0]))
    assert scene.play()[1] == {1: approx(joules, rel=0.1)}
    assert not scene.tracker.running


def test_the_stop_of_what_ran_from_the_start_is_no_devices_and_ends_no_other_load():
    scene = Scene(200)
    scene.run(PUMP, 400, -1, 100)
    joules = scene.run(RESISTOR, 1000, 20, 150)
    assert scene.play() == ([1, None, 1], {1: approx(joules, rel=0.01)})


@pytest.mark.parametrize(("shape", "watts"), [(RESISTOR, 150), (PUMP, 120)], ids=["resistor", "pump"])
def test_a_motor_whose_start_hid_in_a_new_loads_does_not_run_on_for_good(shape, watts):
    scene = Scene(900)
    joules = scene.run(MOTOR, 100, 10, 40) + scene.run(MOTOR, 100, 100.2, 200)
    scene.run(shape, watts, 100, 300)
    assert scene.play()[1][1] <= joules and not scene.tracker.running


@pytest.mark.parametrize(("on", "off"), [("unknown", "Washing Machine"), ("Fan", "Heater")])
def test_a_run_is_one_device_whatever_classes_its_steps_get(on, off):
    scene = Scene(40)
    scene.run(MOTOR, 150, 5, 25)
    assert scene.play(classes=lambda step: on if step.watts > 0 else off)[0] == [1, 1]
    assert scene.events[1].appliance == scene.events[1].device.appliance == (off if on == "unknown" else on)


@pytest.mark.parametrize("inrush_s", [0.2, 1.0, 1.6, 2.5, 4])
def test_an_inrush_is_part_of_its_motor(inrush_s):
    scene, joules = Scene(800), 0
    for on_s in (10, 200.1, 400.2, 600.3):
        joules += scene.run(MOTOR, 100, on_s, on_s + 120) + scene.run(PUMP, 500, on_s, on_s + inrush_s)
    devices, found = scene.play()
    assert set(devices) == {1} and found == {1: approx(joules, rel=0.05)}
    assert scene.tracker.devices[1].watts == approx(100, rel=0.05)


def test_heaters_of_different_sizes_and_two_lamps_of_one_kind_run_at_once():
    scene = Scene(120)
    sizes = {1: (2000, 5, 60), 2: (1700, 10, 80), 3: (500, 15, 40), 4: (60, 20, 100)}
    joules = {device: scene.run(RESISTOR, *run) for device, run in sizes.items()}
    joules[4] += scene.run(RESISTOR, 60, 30, 90)
    assert scene.play()[1] == approx(joules, rel=0.02)


def test_a_heater_may_go_to_a_lower_level():
    scene = Scene(100)
    joules = scene.run(RESISTOR, 600, 5, 80) + scene.run(RESISTOR, 400, 5, 40)
    assert scene.play() == ([1, 1, 1], {1: approx(joules, rel=0.02)})


@pytest.mark.parametrize(("shape", "exponent"), [(RESISTOR, 2), (MOTOR, 1), (RECTIFIER, 0)])
@pytest.mark.parametrize("watts", [80, 1800])
def test_a_device_is_the_same_from_90_to_110_percent_of_the_voltage(shape, exponent, watts):
    scene = Scene(900)
    scene.volts *= np.interp(scene.times, [0, 100, 300, 400, 800], [1, 1, 1.1, 1.1, 0.9])
    on = sum((on_s < scene.times) & (scene.times < on_s + 60) for on_s in (20, 320, 550, 820))
    joules = scene.draw(shape, on * watts * (scene.volts / 230) ** exponent)
    assert scene.play() == ([1] * 8, {1: approx(joules, rel=0.02)})


@pytest.mark.parametrize("clouds", [0, 600])
def test_loads_are_followed_while_the_house_exports(clouds):
    scene = Scene(1500)
    scene.draw(RESISTOR, -2000 - 0.5 * scene.times + clouds * np.sin(scene.times / 40))
    joules = {1: scene.run(MOTOR, 100, 100, 1300), 2: scene.run(RESISTOR, 2000, 500, 700)}
    found = scene.play()[1]
    assert {device: each for device, each in found.items() if each > 2000} == approx(
        joules, rel=0.3 if clouds else 0.1
    )


def test_a_missed_stop_is_mended_while_the_house_exports():
    scene = Scene(1200)
    scene.draw(RESISTOR, -3000 - 0.5 * scene.times)
    joules = {1: scene.run(MOTOR, 100, 100, 600), 2: scene.run(RESISTOR, 2000, 200, 400)}
    assert scene.play(lose=lambda time_s: time_s > 300)[1] == approx(joules, rel=0.1)


def test_a_drum_that_never_repeats_its_level_is_one_device():
    scene, rng = Scene(900), np.random.default_rng(0)
    joules = sum(scene.run(DRUM, rng.uniform(60, 300), at, at + 9) for at in range(20, 800, 15))
    fridge = scene.run(MOTOR, 90, 301, 616)
    devices, found = scene.play()
    assert len(scene.tracker.devices) == 2 and devices.count(1) >= len(devices) - 2
    assert sorted(found.values()) == approx([fridge, joules], rel=0.05)


def test_stages_that_start_in_turn_and_stop_together_become_one_device():
    counts = []
    for runs in (1, 3):
        scene = Scene(200)
        for at in range(10, 10 + 50 * runs, 50):
            for shape, watts, later_s in ((RESISTOR, 25, 0), (PUMP, 45, 3), (MAGNETRON, 1100, 6)):
                scene.run(shape, watts, at + later_s, at + 30)
        scene.play()
        counts.append(len(scene.tracker.devices))
        assert not scene.tracker.running
    assert counts == [3, 1]


def test_stages_that_start_in_turn_become_one_device_though_no_stop_is_seen():
    devices = DeviceSet()
    for count in (3, 3, 1):
        scene = Scene(30)
        for shape, watts, on_s in ((RESISTOR, 40, 15), (MOTOR, 135, 17.5), (MAGNETRON, 940, 20)):
            scene.run(shape, watts, on_s, 99)
        scene.play(DeviceTracker(devices))
        assert len(devices) == count


def test_loads_that_follow_each_other_only_at_times_stay_apart():
    scene = Scene(1000)
    for at in range(10, 900, 100):
        (
            scene.run(MOTOR, 100, at, at + 30),
            scene.run(RESISTOR, 1000, at + (3 if at % 200 < 100 else 50), at + 70),
        )
    assert set(scene.play()[0]) == {1, 2}


def test_a_dishwashers_heater_joins_its_pump_and_a_kettle_of_that_size_stays_apart():
    scene, kettle, dishwasher = Scene(27 * HOUR), 0, 0
    for at in range(2 * HOUR, 27 * HOUR, 7 * HOUR):
        kettle += scene.run(RESISTOR, 2000, at - HOUR, at - HOUR + 180)
        dishwasher += scene.run(PUMP, 80, at, at + 1500) + scene.run(RESISTOR, 2000, at + 200, at + 1100)
    assert scene.play()[1] == approx({1: kettle, 2: dishwasher}, rel=0.01)
    assert len(scene.tracker.devices) == 2


def test_the_always_on_load_is_what_no_device_draws():
    scene = Scene(2000, base=140)
    scene.run(MOTOR, 100, 10, 1900)
    scene.play()
    assert scene.tracker.always_on_watts == approx(140, abs=2)


def test_a_new_tracker_knows_the_stored_devices_and_takes_what_runs_for_the_base():
    first, second = Scene(100), Scene(200)
    first.run(RESISTOR, 2000, 10, 30), first.run(MOTOR, 100, 50, 80)
    first.play()
    second.run(RESISTOR, 2000, -1, 30)
    joules = second.run(MOTOR, 104, 20, 150)
    restarted = DeviceTracker(from_data(to_data(first.tracker.devices)))
    assert second.play(restarted) == ([2, 1, 2], {2: approx(joules, rel=0.01)})


def test_a_taught_device_is_known_from_its_first_step():
    devices, scene = DeviceSet(), Scene(60)
    devices.teach("Kettle", [signature(2000)])
    scene.run(RESISTOR, 1950, 5, 20), scene.run(RESISTOR, 1200, 30, 50)
    assert scene.play(DeviceTracker(devices))[0] == [1, 1, 2, 2]


def test_a_fridge_sags_under_the_sun_as_it_has_been_seen_to_at_night():
    scene = Scene(9 * HOUR)
    runs = [scene.run(MOTOR, 150, at, at + 900, ends_at=100) for at in range(600, 9 * HOUR - 900, 2400)]
    sun = np.clip(scene.times - 2.5 * HOUR, 0, 3000) * (1 + 0.1 * np.sin(scene.times / 300))
    scene.draw(RESISTOR, -sun)
    assert scene.play()[1][1] == approx(sum(runs), rel=0.08)


def test_a_motor_whose_watts_alone_dip_stays_one_load():
    scene = Scene(900)
    joules = scene.run(MOTOR, 200, 10, 800) + scene.run(RESISTOR, -35, 200, 210)
    assert scene.play() == ([1] * 4, {1: approx(joules, rel=0.01)})
