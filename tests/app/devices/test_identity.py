"""Telling like loads apart, over days. The steps go straight to the tracker."""

import json

import numpy as np
import pytest
from pytest import approx
from scenes import DRUM, MOTOR, PUMP, RECTIFIER, RESISTOR, signature

from nilm_fpga.app.devices.signature import Signature
from nilm_fpga.app.devices.stored import from_data, to_data
from nilm_fpga.app.devices.tracker import DeviceTracker
from nilm_fpga.golden.errors import InputError

HOUR, DAY = 3600, 86_400


class Days:
    """Each run belongs to a named appliance. The sensor may show `vars_a_watt` for a resistor."""

    def __init__(self, vars_a_watt=0.0):
        self.steps, self.turn = [], np.exp(1j * np.arctan(vars_a_watt))

    def run(self, name, shape, watts, on_s, seconds, *, inrush=0):
        powers, rush = signature(watts, shape).powers, signature(inrush or 1, PUMP).powers * bool(inrush)
        self.steps += [(on_s, name, powers + rush), (on_s + seconds, name, -powers)]
        self.steps += [(on_s + 2, name, -rush)] * bool(inrush)
        return watts * seconds

    def play(self, tracker=None):
        """Gives the devices of each appliance's steps, and each device's joules."""
        self.tracker = tracker = tracker or DeviceTracker()
        steps = sorted(self.steps, key=lambda each: each[0])
        readings = [(each, None, None) for each in np.arange(0.5, steps[-1][0] + 1000, 45).tolist()]
        house, found, joules, last_s = signature(150, RECTIFIER).powers, [], [], 0
        for time_s, name, powers in sorted(steps + readings, key=lambda each: each[0]):
            joules += tracker.joules(last_s, time_s).items()
            last_s = time_s
            if name:
                house = house + powers
                found.append((name, tracker.switch(time_s, time_s + 1, self._sensed(powers)).device))
            else:
                tracker.observe(time_s, self._sensed(house))
        devices, totals = {}, {}
        for name, device in found:
            devices.setdefault(name, set()).add(self._present(device and device.id))
        for device_id, each in joules:
            totals[self._present(device_id)] = totals.get(self._present(device_id), 0) + each
        return devices, totals

    def _sensed(self, powers):
        turned = complex(*powers[:2]) * self.turn
        return Signature(230, np.array([turned.real, turned.imag, *powers[2:]]))

    def _present(self, device_id):
        return (device := self.tracker.devices.find(device_id)) and device.id


def apart(devices, first, second):
    return not (devices[first] & devices[second]) - {None}


def test_two_fridges_of_nearly_one_signature_are_told_apart_by_their_runs():
    days = Days()
    first = sum(days.run("fridge", MOTOR, 90, at, 600) for at in range(100, 2 * DAY, 2500))
    second = sum(days.run("freezer", MOTOR, 108, at, 3000) for at in range(2450, 2 * DAY, 7777))
    joules = days.play()[1]
    assert sorted(joules.values())[-2:] == approx([first, second], rel=0.1)


def test_a_screen_of_a_fridges_signature_is_not_the_fridge_which_starts_with_an_inrush():
    days = Days()
    fridge = sum(days.run("fridge", MOTOR, 80, at, 900, inrush=400) for at in range(100, 3 * DAY, 7200))
    screen = sum(days.run("screen", MOTOR, 80, at, 5000) for at in range(20 * HOUR + 1700, 3 * DAY, 6 * HOUR))
    devices, joules = days.play()
    # The first few may pass for the fridge until they have outlasted it.
    assert devices["fridge"] == {1} and 0.98 * fridge < joules[1] < fridge + screen / 4


def test_an_iron_is_not_a_kettle_of_its_size():
    days = Days()
    kettle = sum(days.run("kettle", RESISTOR, 1800, at, 170) for at in range(100, 3 * DAY, 4 * HOUR))
    for at in range(DAY + 2 * HOUR, 3 * DAY, 12 * HOUR):
        for pulse in range(20):
            days.run("iron", RESISTOR, 1800, at + 60 * pulse, 15)
    joules = days.play()[1]
    assert joules[1] == approx(kettle, rel=0.1) and len(days.tracker.devices) == 2


def test_the_heaters_of_a_washer_and_a_dishwasher_go_by_their_own_motors():
    days, rng, dishwasher, washer = Days(), np.random.default_rng(0), 0, 0
    for at in range(2 * HOUR, 4 * DAY, 12 * HOUR):
        dishwasher += days.run("dishwasher", MOTOR, 90, at, 2000)
        dishwasher += days.run("dishwasher", RESISTOR, 2000, at + 100, 900)
    for at in range(2 * DAY + 7 * HOUR, 4 * DAY, 12 * HOUR):
        washer += days.run("washer", RESISTOR, 2000, at + 312, 900)
        for turn_s in range(at, at + 2000, 20):
            washer += days.run("washer", DRUM, rng.uniform(60, 250), turn_s, 9)
    devices, joules = days.play()
    assert apart(devices, "dishwasher", "washer")
    assert sorted(joules.values())[-2:] == approx([washer, dishwasher], rel=0.03)


@pytest.mark.parametrize("vars_a_watt", [-0.07, 0.07])
def test_the_sensors_phase_error_is_taken_out_of_a_motors_watts(vars_a_watt):
    days = Days(vars_a_watt)
    for at in range(HOUR, 8 * HOUR, 2 * HOUR):
        days.run("kettle", RESISTOR, 2000, at, 150), days.run("toaster", RESISTOR, 900, at + HOUR, 100)
    motor = days.run("motor", MOTOR, 100, 12 * HOUR, 1200)
    assert days.play()[1][3] == approx(motor, rel=0.01)


def test_a_weekly_appliance_is_remembered_and_a_brief_stray_is_not():
    days = Days()
    days.run("stray", RECTIFIER, 30, 100, 20)
    days.run("vacuum", DRUM, 1200, HOUR, 900), days.run("vacuum", DRUM, 1200, 7 * DAY, 900)
    assert days.play()[0] == {"stray": {None}, "vacuum": {2}}


def test_a_run_that_ends_with_the_watch_is_learnt_from():
    tracker = DeviceTracker()
    tracker.switch(10, 11, signature(2000)), tracker.switch(100, 101, signature(-2000))
    tracker.finish()
    assert tracker.devices[1].habits.runs == 1


@pytest.fixture
def data():
    days = Days()
    for at in range(100, 4 * HOUR, HOUR):
        days.run("fridge", MOTOR, 80, at, 900, inrush=400)
    days.play()
    return json.loads(json.dumps(to_data(days.tracker.devices)))


def test_how_a_stage_is_used_is_stored(data):
    usage = from_data(data)[1].stages[0].usage
    assert (usage.uses, usage.rushes, usage.usual_s) == approx((4, 4, 900), rel=0.25)
    assert to_data(from_data(data)) == data


@pytest.mark.parametrize(
    "damage", [{"lengths": [1]}, {"pulses": [-1] * 6}, {"sag": "much"}, {"recent": None}]
)
def test_a_damaged_use_is_refused(data, damage):
    data["devices"][0]["clusters"][0]["usage"].update(damage)
    with pytest.raises(InputError, match="damaged"):
        from_data(data)
