import pytest

from nilm_fpga.app.monitoring.loads import Loads


def running(*loads, base=0):
    result = Loads()
    for name, watts in loads:
        base += watts
        result.switch_on(0, name, watts, base)
    return result


@pytest.mark.parametrize(
    ("off", "name", "left"),
    [
        (("Fan", 95), "Fan", {"Lamp": 90, "Heater": 1000}),  # the class decides between like sizes
        (("Hairdryer", 980), "Heater", {"Lamp": 90, "Fan": 110}),  # the size, where the class differs
        (("Fridge", 400), "Fridge", {"Lamp": 90, "Fan": 110, "Heater": 1000}),  # on since before the start
        (("Heater", 400), "Heater", {"Lamp": 90, "Fan": 110, "Heater": 600}),  # a lower level
        (("Heater", 2500), "Heater", {"Lamp": 90, "Fan": 110, "Heater": 1000}),  # another heater
    ],
)
def test_an_off_ends_the_load_that_fits(off, name, left):
    loads = running(("Lamp", 90), ("Fan", 110), ("Heater", 1000))
    assert loads.switch_off(10, *off) == name
    assert loads.shares(9, 10, 1e6) == {"Lamp": 90, "Fan": 110, "Heater": 1000}
    assert loads.shares(10, 11, 1e6) == left


def test_one_off_may_end_several_levels():
    loads = running(("Heater", 500), ("Heater", 500))
    loads.switch_off(1, "Heater", 990)
    assert not loads.shares(1, 2, 1e6)


def test_loads_never_get_more_than_was_imported():
    assert running(("Lamp", 100), ("Fan", 300)).shares(0, 1, 200) == {"Lamp": 50, "Fan": 150}


@pytest.mark.parametrize(
    ("base", "house", "left"),
    [(0, 1950, {"Lamp", "Heater"}), (0, 45, {"Lamp"}), (0, 0, set()), (-3000, -960, {"Lamp", "Heater"})],
)
def test_a_load_ends_when_the_house_has_no_power_for_it(base, house, left):
    loads = running(("Lamp", 40), ("Heater", 2000), base=base)
    loads.reconcile(1, 2, house)
    assert set(loads.shares(2, 3, 1e6)) == left
