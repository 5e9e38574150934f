import pytest
from houses import write_recording

from nilm_fpga.app.classification import classify
from nilm_fpga.app.monitoring.editing import list_devices
from nilm_fpga.app.monitoring.running import monitor
from nilm_fpga.app.monitoring.teaching import teach_device


@pytest.fixture
def record(tmp_path):
    def record(*watts):
        """Each of `watts` lasts for two seconds."""
        tenths = [each for each in watts for _ in range(20)]
        return write_recording(tmp_path / f"{'-'.join(map(str, watts))}.npz", tenths)

    return record


def test_what_is_taught_is_known_to_classify_and_to_the_monitor(run, record, tmp_path):
    kept = tmp_path / "new/state.json"
    status, taught, _ = run("devices", "teach", "Kettle", record(2000), "--state", kept, "--json")
    assert (status, taught["id"], taught["watts"]) == (0, 1, pytest.approx(2000, rel=0.01))
    assert run("classify", record(2010), "--state", kept, "--json")[1]["device"] == "Kettle"
    assert run("classify", record(700), "--state", kept, "--json")[1]["device"] is None
    assert "Device: Kettle" in run("classify", record(2010), "--state", kept)[1]

    events = monitor(record(90, 2090, 90, 790, 90), state=kept).events
    assert [each.device for each in events] == ["Kettle", "Kettle", 2, 2]
    assert classify(record(700), state=kept).device == 2
    assert teach_device(kept, "Iron", [record(700)]).id == 2
    assert [each.name for each in list_devices(kept)] == ["Kettle", "Iron"]


def test_a_measured_appliance_is_known_in_its_other_run(shared_data, tmp_path):
    names, kept = ("kettle", "fan", "coffee-grinder"), tmp_path / "state.json"
    for name in names:
        teach_device(kept, name, [shared_data / f"events/{name}_1.csv.gz"])
    for name in (*names, "dimmed-halogen"):
        found = classify(shared_data / f"events/{name}_2.csv.gz", state=kept).device
        assert found == (name if name in names else None)


@pytest.mark.parametrize("watts", [(0, 1000, 0), (300, 1300, 300), (300, 1300), (-2000, -1000, -2000)])
def test_the_rest_of_a_house_is_left_out(record, tmp_path, watts, caplog):
    device = teach_device(tmp_path / "state.json", "Iron", [record(*watts)])
    assert device.watts == pytest.approx(1000, rel=0.01)
    assert ("only the step" in caplog.text) == bool(watts[0])


@pytest.mark.parametrize(
    ("watts", "options", "cause"),
    [
        ((300, 1300, 1500, 500), [], ", +200, -"),
        ((300, 1300, 300, 1000, 300), [], "not one appliance"),
        ((1300, 300), [], "not one appliance"),
        ((0,), [], "no load"),
        ((1000,), ["--current-file", "other.npz"], "one recording"),
        ((1000,), ["--rate", 9000], "--rate"),
    ],
)
def test_one_bad_recording_teaches_nothing(run, record, tmp_path, watts, options, cause):
    status, _, err = run(
        "devices", "teach", "Iron", record(1000), record(*watts), "--state", "s.json", *options
    )
    assert status == 2 and cause in err
    assert not (tmp_path / "s.json").exists()


def test_a_twin_of_another_device_gets_a_warning(record, tmp_path, caplog):
    for name in ("Iron", "iron"):
        teach_device(tmp_path / "state.json", name, [record(1000)])
    assert not caplog.text
    assert teach_device(tmp_path / "state.json", "Grill", [record(1000)]).id == 2
    assert "also fits 'Iron'" in caplog.text


def test_classify_needs_the_state_to_be_there(run, record):
    status, _, err = run("classify", record(1000), "--state", "none.json")
    assert status == 2 and "no state file" in err
