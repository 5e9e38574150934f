import csv
import json
import re
import threading
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from houses import write_recording

from nilm_fpga.app.monitoring import state
from nilm_fpga.app.monitoring.running import monitor
from nilm_fpga.golden.errors import InputError

HEATER = [50] * 15 + [1050] * 30 + [50] * 20


@pytest.fixture
def recording(tmp_path):
    return write_recording(tmp_path / "house.npz", HEATER)


def test_each_measured_run_gives_one_on_and_one_off(shared_data):
    runs = list(csv.DictReader((shared_data / "events/events.csv").read_text().splitlines()))
    assert len(runs) == 10
    for run in runs:
        on, off = monitor(shared_data / "events" / run["file"]).events
        assert (on.event, off.event) == ("on", "off")
        assert (on.time_s, off.time_s) == pytest.approx((float(run["on_s"]), float(run["off_s"])), abs=0.3)
        assert on.watts == pytest.approx(float(run["watts"]), rel=0.15)
        assert off.watts == pytest.approx(float(run["watts"]), rel=0.05)


@pytest.mark.parametrize("end", [[50] * 2, [1050] * 2, [1050] * 3])
def test_the_end_of_a_file_counts_and_the_added_time_does_not(tmp_path, end):
    watts = [50] * 15 + [1050] * 40 + end
    summary = monitor(write_recording(tmp_path / "short.npz", watts))
    assert [event.event for event in summary.events] == ["on", "off"][: 1 + (end[0] == 50)]
    assert summary.imported_kwh * 3.6e6 == pytest.approx(sum(watts) / 10, rel=0.002)
    assert (summary.seconds, len(summary.readings)) == (pytest.approx(len(watts) / 10), 0)


def test_json_is_a_line_for_each_event_and_nothing_is_written(run, recording, tmp_path):
    status, out, err = run("monitor", recording, "--json", "--step-watts", 2000)
    assert (status, out) == (0, "") and "0 event(s)" in err
    write_recording(recording, HEATER[:40])
    status, event, _ = run("monitor", recording, "--json")
    assert (event["event"], event["watts"]) == ("on", pytest.approx(1000, rel=0.01))
    assert event["time_s"] == pytest.approx(1.5, abs=0.05) and event["appliance"]
    assert list(tmp_path.iterdir()) == [recording]


def test_a_reversed_clamp_gets_a_hint_and_no_flip(run, recording, caplog):
    status, out, _ = run("monitor", recording, "--current-scale", -1)
    assert status == 0 and "0.000 Wh imported" in out and "--reversed" in caplog.text
    caplog.clear()
    _, out, _ = run("monitor", recording, "--current-scale", -1, "--reversed")
    assert "0.000 Wh exported" in out and "clamp" not in caplog.text


def test_a_report_is_not_replaced_without_force(run, recording, tmp_path):
    assert run("monitor", recording, "--report", "page.html")[0] == 0
    assert b"<html" in (tmp_path / "page.html").read_bytes()
    status, out, err = run("monitor", recording, "--report", "page.html")
    assert (status, out) == (2, "") and "--force" in err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "either"),
        (["house.npz", "--serial", "port"], "either"),
        (["house.npz", "--baud", 9600], "--baud"),
        (["house.npz", "--step-watts", 0], "least step"),
        (["house.npz", "--mqtt-name", "cellar"], "without --mqtt"),
        (["house.npz", "--state", "house.npz"], "different files"),
        (["missing.csv", "--state", "state.json"], "missing.csv"),
        (["house.npz", "--undo"], "--state"),
        (["house.npz", "--redo", "--state", "state.json"], "--state"),
        (["--serial", "port", "--undo"], "--undo"),
        (["--serial", "port", "--reversed"], "--reversed"),
        (["--serial", "house.npz"], "serial port"),
    ],
)
def test_bad_arguments_are_named(run, recording, arguments, cause):
    status, _, err = run("monitor", *arguments)
    assert status == 2 and cause in err


def test_a_file_that_is_stopped_is_left_out_whole(recording, tmp_path):
    path, stop = tmp_path / "state.json", threading.Event()
    summary = monitor(recording, state=path, stop=stop, on_event=lambda _: stop.set())
    assert summary.event_count == 1 and summary.imported_kwh > 0
    assert (state.load(path).totals.imported_kwh, state.load(path).recordings) == (0, ())


@pytest.mark.parametrize(
    "damage",
    [
        b"",
        b"[]",
        b"\xff{",
        {"version": 5},
        {"self_consumed_kwh": 1.0},
        {"generated_kwh": -1},
        {"format": "other"},
        {"imported_kwh": 5.0},
        {"exported_kwh": -1},
        {"exported_kwh": float("nan")},
        {"events_kwh": []},
        {"files": None},
        {"device_kwh": {"one": 1.0}},
        {"merged_kwh": {"1": -1.0}},
        {"classes": "Fan"},
        {"named_ids": ["1"]},
        {"never_counted": [1]},
        {"learnt": {"next_id": 1, "watched_s": 0, "devices": [{"id": 1}]}},
        {"recordings": [{"name": "house.npz"}]},
        {"board": {"sequence": 1, "clock": 2}},
    ],
)
def test_a_damaged_state_is_refused_and_left_alone(recording, tmp_path, damage):
    path = tmp_path / "state.json"
    state.save(path, state.State())
    content = (
        damage if isinstance(damage, bytes) else json.dumps(json.loads(path.read_text()) | damage).encode()
    )
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"damaged|version 5"):
        monitor(recording, state=path)
    assert path.read_bytes() == content


@pytest.mark.parametrize(
    ("first", "expected"),
    [
        ("2024-03-01 23:59:59", datetime(2024, 3, 2, 0, 0, 0, 500_000)),
        ("2024-03-01T23:59:59+02:00", datetime(2024, 3, 1, 22, 0, 0, 500_000, UTC)),
        ((1_709_337_599, 1), datetime(2024, 3, 2, 0, 0, 0, 500_000, UTC)),
        ((1_709_337_599, 1000), datetime(2024, 3, 2, 0, 0, 0, 500_000, UTC)),
        ((86_400, 1), None),
        ((10**8, 1000), None),
    ],
)
def test_an_event_has_the_time_of_day_if_the_file_gives_it(run, tmp_path, first, expected):
    table = pd.DataFrame(dict(np.load(write_recording(tmp_path / "house.npz", HEATER[:25]))))
    if isinstance(first, str):
        times = pd.Timestamp(first) + pd.to_timedelta(table.pop("time"), "s")
        table.insert(0, "time", [each.isoformat(timespec="microseconds") for each in times])
    else:
        table.insert(
            0, "time (s)" if first[1] == 1 else "time (ms)", (first[0] + table.pop("time")) * first[1]
        )
    table.to_csv(tmp_path / "house.csv", index=False)
    time = run("monitor", "house.csv", "--json")[1]["time"]
    if expected is None:
        assert time is None
    else:
        assert abs(datetime.fromisoformat(time) - expected) < timedelta(seconds=0.05)


def test_the_summary_lists_the_devices_even_without_a_state(run, recording, tmp_path):
    out = run("monitor", recording)[1]
    assert out.count("(device 1)") == 2 and re.search(r" 1, (999 W|1\.0 kW) +1 .* 0\.8\d\d", out)
    assert list(tmp_path.iterdir()) == [recording]
