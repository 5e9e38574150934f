"""What becomes of a provisional device."""

import pytest
from scenes import MOTOR, RECTIFIER, signature

from nilm_fpga.app.devices.signature import Signature
from nilm_fpga.app.devices.stored import from_data, to_data
from nilm_fpga.app.devices.tracker import DeviceTracker


class House:
    """Loads are switched by hand, one after another."""

    def __init__(self):
        self.tracker, self.time_s, self.powers = DeviceTracker(), 0, signature(150, RECTIFIER).powers
        self.wait(10)

    def wait(self, seconds):
        for time_s in range(self.time_s + 3, self.time_s + seconds, 6):
            self.tracker.observe(time_s, Signature(230, self.powers))
        self.time_s += seconds

    def switch(self, step, seconds):
        """Gives the event's device id, and waits that long."""
        self.powers = self.powers + step.powers
        device = self.tracker.switch(self.time_s, self.time_s + 1, step).device
        self.wait(seconds)
        return device.id

    def run(self, load, seconds, pause_s):
        return self.switch(load, seconds), self.switch(-load, pause_s)

    def edited(self):
        """A copy, as a monitor gets after an edit."""
        self.tracker.devices = from_data(to_data(self.tracker.devices))
        return self.tracker.devices


@pytest.fixture
def house():
    """Device 1 is a fan, and a motor that is much like it has just come on as device 2."""
    house = House()
    for _ in range(3):
        house.run(signature(200, MOTOR), 60, 1200)
    assert house.switch(signature(240, MOTOR), 5) == 2
    return house


def test_a_provisional_device_becomes_part_of_a_known_one(house):
    house.wait(55), house.switch(signature(-240, MOTOR), 400)
    assert house.tracker.devices.find(2).id == 1


@pytest.mark.parametrize("ending", ["pause", "finish"])
def test_a_provisional_device_that_is_named_keeps_its_load_and_learns_from_it(house, ending):
    house.edited().rename(2, "Pump"), house.wait(55)
    assert house.switch(signature(-240, MOTOR), 400 if ending == "pause" else 5) == 2
    house.tracker.finish()
    assert [(each.label, each.habits.runs) for each in house.tracker.devices] == [(1, 3), ("Pump", 1)]


def test_so_does_one_that_is_named_just_before_the_watch_ends(house):
    house.switch(signature(-240, MOTOR), 5), house.edited().rename(2, "Pump")
    house.tracker.finish()
    assert [(each.label, each.habits.runs) for each in house.tracker.devices] == [(1, 3), ("Pump", 1)]


def test_a_provisional_device_that_is_merged_gives_its_load_to_the_other(house):
    dryer = house.edited().teach("Dryer", [signature(2000)])
    house.tracker.devices.merge(dryer.id, 2), house.wait(55)
    assert house.switch(signature(-240, MOTOR), 400) == dryer.id
    assert [each.habits.runs for each in house.tracker.devices] == [3, 1]


def test_a_named_device_keeps_a_load_that_turns_out_to_have_many_levels():
    house = House()
    house.switch(signature(200, MOTOR), 20), house.edited().teach("Washer", [signature(200, MOTOR)])
    steps = [signature(watts, MOTOR) for watts in (90, -120, 150, -70, 110, -160, 80, -280)]
    assert {house.switch(each, 9) for each in steps} == {1}
    house.wait(700)
    (washer,) = house.tracker.devices
    assert [each.role.value for each in washer.clusters] == ["stage", "taught", "changes"]


def doubtful_use(house, watts):
    """Whether a heater's device is still there after its use."""
    device, _ = house.run(signature(watts), 60, 1200)
    assert device == 2
    return house.tracker.devices.find(device) is not None


@pytest.mark.parametrize(("waited_s", "kept"), [(0, True), (3 * 3600, False)])
def test_a_doubtful_load_is_dropped_unless_the_house_is_new(waited_s, kept):
    house = House()
    house.wait(waited_s), house.run(signature(1000), 60, 1200)
    assert doubtful_use(house, 1100) == kept


def test_even_a_new_house_keeps_no_doubtful_rival_of_a_named_device():
    house = House()
    house.run(signature(1000), 60, 1200), house.edited().rename(1, "Kettle")
    assert not doubtful_use(house, 1120)


def test_the_likeliest_device_may_be_the_one_that_makes_room_for_a_provisional_one(monkeypatch):
    monkeypatch.setattr("nilm_fpga.app.devices.device_set.MOST_UNNAMED", 2)
    house = House()
    house.run(signature(1000), 60, 1200), house.run(signature(200, MOTOR), 60, 400)
    house.run(signature(1000), 60, 5)
    house.tracker._household.activity.loads[0].device = 2  # a mistake that only the end of its use shows
    house.tracker.finish()
    assert [(each.id, each.habits.runs) for each in house.tracker.devices] == [(2, 1), (3, 1)]
