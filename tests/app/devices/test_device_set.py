import json

import pytest
from scenes import MOTOR, RECTIFIER, RESISTOR, signature

from nilm_fpga.app.devices.device import MOST_CLUSTERS
from nilm_fpga.app.devices.device_set import MOST_NAMED, MOST_UNNAMED, DeviceSet
from nilm_fpga.app.devices.stored import from_data, to_data
from nilm_fpga.golden.errors import InputError


@pytest.fixture
def devices():
    devices = DeviceSet()
    devices.teach("Kettle", [signature(2000)], ["Heater"])
    devices.discover(signature(1200), "Heater")
    devices.discover(signature(90, MOTOR))
    return devices


def test_titles_give_the_name_or_else_the_class_id_and_size(devices):
    assert [each.title for each in devices] == ["Kettle", "Heater 2, 1.2 kW", "Device 3, 90 W"]
    assert [each.label for each in devices] == ["Kettle", 2, 3]


@pytest.mark.parametrize(
    ("load", "label"),
    [((1950,), "Kettle"), ((1700,), None), ((100, MOTOR), 3), ((90,), None), ((2000, MOTOR), None)],
)
def test_a_match_needs_the_size_and_the_shape(devices, load, label):
    found = devices.match(signature(*load))
    assert (found and found.label) == label


@pytest.mark.parametrize("ratio", [0.9, 1.1])
@pytest.mark.parametrize(
    ("watts", "shape", "exponent"),
    [(2000, RESISTOR, 2), (3500, RESISTOR, 1), (90, MOTOR, 1), (60, RECTIFIER, 0), (60, RECTIFIER, 2)],
)
def test_a_taught_signature_holds_at_ten_percent_more_or_less_voltage(watts, shape, exponent, ratio):
    devices = DeviceSet()
    device = devices.teach("It", [signature(watts, shape)])
    assert devices.match(signature(watts * ratio**exponent, shape, 230 * ratio)) is device


def test_teaching_names_the_device_that_was_already_learnt_and_adds_to_a_name(devices):
    assert devices.teach("Fridge", [signature(92, MOTOR)]).id == 3
    assert devices.teach(" kettle", [signature(700)]) is devices.match(signature(700)) is devices[1]
    for watts in range(10, 40):
        devices.teach("Kettle", [signature(10 * 1.2**watts)])
    assert len(devices[1].clusters) == MOST_CLUSTERS


def test_a_merged_id_is_still_found_and_no_id_is_used_again(devices):
    assert devices.merge(2, 1).name == "Kettle"
    assert devices.find(1) is devices.match(signature(2000)) is devices.match(signature(1200)) is devices[2]
    with pytest.raises(InputError, match="no device 1; it is now part of 2"):
        devices.rename(1, "Urn")
    devices.forget(3)
    assert devices.find(3) is devices.match(signature(90, MOTOR)) is None
    assert devices.discover(signature(90, MOTOR)).id == 4


@pytest.mark.parametrize("name", ["", " ", "12", "a\nb", "x" * 65, "KETTLE"])
def test_a_bad_name_changes_nothing(devices, name):
    before = to_data(devices)
    with pytest.raises(InputError):
        devices.rename(2, name)
    assert to_data(devices) == before


def test_the_number_of_devices_is_bounded_and_named_ones_are_never_dropped(devices):
    for watts in range(20, 20 + 3 * MOST_UNNAMED):
        devices.discover(signature(watts))
    assert len(devices) == MOST_UNNAMED + 1 and devices[1].name == "Kettle"
    with pytest.raises(InputError, match=f"at most {MOST_NAMED}"):
        for number in range(MOST_NAMED):
            devices.teach(f"Lamp {number}", [signature(5000)])


def test_stored_devices_come_back_the_same(devices):
    devices.merge(1, 2)
    data = json.loads(json.dumps(to_data(devices)))
    assert to_data(from_data(data)) == data
    assert from_data(data).match(signature(1200)).name == "Kettle"


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data.pop("next_id"),
        lambda data: data.update(next_id=3),
        lambda data: data.update(devices=7),
        lambda data: data["devices"][1].update(id=1),
        lambda data: data["devices"][1].update(id=True),
        lambda data: data["devices"][1].update(name="kettle"),
        lambda data: data["devices"][1].update(clusters=[]),
        lambda data: data["devices"][1]["habits"].update(runs=-1),
        lambda data: data["devices"][1]["clusters"][0].update(role="other"),
        lambda data: data["devices"][1]["clusters"][0]["mean"].pop(),
        lambda data: data["devices"][1]["clusters"][0].update(variance=[-1] * 10),
        lambda data: data["devices"][1]["clusters"][0].update(mean=[float("nan")] * 10),
    ],
)
def test_damaged_devices_are_refused(devices, damage):
    damage(data := to_data(devices))
    with pytest.raises(InputError, match="damaged"):
        from_data(data)


def test_stray_stages_do_not_push_out_a_taught_example():
    devices = DeviceSet()
    washer = devices.teach("Washer", [signature(2000)])
    for stage in range(10):
        devices.merge(washer.id, devices.discover(signature(15 * 1.7**stage, MOTOR)).id)
    assert devices.match(signature(2000)) is washer


def test_a_load_whose_estimate_has_fallen_below_zero_leaves_a_state_that_can_be_read(devices):
    device = devices.discover(signature(-3, MOTOR), "Fan")
    assert from_data(to_data(devices))[device.id].appliance == "unknown"
