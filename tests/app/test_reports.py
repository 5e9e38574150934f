import shutil
from dataclasses import replace
from datetime import datetime, timedelta
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from nilm_fpga.app import evaluation
from nilm_fpga.app.devices.tracker import DeviceRun
from nilm_fpga.app.disaggregation import evaluation as houses
from nilm_fpga.app.disaggregation.picture import timeline
from nilm_fpga.app.disaggregation.report import disaggregation_page
from nilm_fpga.app.disaggregation.result import Disaggregated
from nilm_fpga.app.monitoring.report import monitor_page
from nilm_fpga.app.monitoring.summary import DeviceSummary, Energies, Event, Summary
from nilm_fpga.datasets.logs.log import Log
from nilm_fpga.golden.transformer.estimate import Estimate

ODD = """<script>"it's" $x^$ {{ 6*7 }} & 冷"""
HARMLESS = {"lang", "charset", "name", "content", "http-equiv", "rel", "media"}
HARMLESS |= {"class", "style", "title", "alt", "colspan"}
YEAR = 365 * 14_400


class Page(HTMLParser):
    """Checks that it needs neither a script nor a network."""

    def __init__(self, content):
        super().__init__()
        self.words, self.tags, self.size = [], [], len(content)
        self.feed(content.decode())
        self.text = " ".join(" ".join(self.words).split())
        assert "script" not in self.tags and "url(" not in self.text

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        for name, value in attributes:
            assert name in HARMLESS or (name in ("src", "srcset", "href") and value.startswith("data:"))

    def handle_data(self, data):
        self.words.append(data)


@pytest.fixture(autouse=True)
def without_float(monkeypatch):
    for module in (evaluation, houses):
        monkeypatch.setattr(module, "find_spec", lambda name: None)


@pytest.fixture
def data(tmp_path, simulated_set):
    """A labelled set, and a log of a simulated fridge."""
    (tmp_path / "set").mkdir()
    header, *rows = (simulated_set / "manifest.csv").read_text().splitlines()
    for number in (1, 2, 3):
        shutil.copy(simulated_set / f"{number}.npy", tmp_path / "set")
    table = pd.DataFrame([row.split(",") for row in rows[:3]], columns=header.split(","))
    table.assign(appliance=[ODD, "Heater", "other"]).to_csv(tmp_path / "set" / "manifest.csv", index=False)
    fridge = 120 * (np.arange(480) % 240 < 100)
    times = pd.date_range("2025-03-01", periods=480, freq="6s")
    (tmp_path / "logs").mkdir()
    pd.DataFrame({"Time": times, "Mains": fridge + 90, "Fridge": fridge}).to_csv(
        tmp_path / "logs" / "home.csv", index=False
    )


def test_disaggregate_reports_the_energies_that_it_prints(data, run, tmp_path):
    status, result, _ = run(
        "disaggregate", "logs/home.csv", "-o", "o.csv", "--no-plot", "--report", "r.html", "--json"
    )
    page = Page((tmp_path / "r.html").read_bytes())
    assert (status, result["files"]) == (0, ["o.csv", "r.html"])
    assert f"fridge {1000 * result['kwh']['fridge']:.2f}" in page.text
    assert f"Unassigned {1000 * result['unassigned_kwh']:.2f}" in page.text


def test_a_disaggregators_scores_stand_beside_always_off_and_the_truth(data, run, tmp_path):
    status, result, _ = run("evaluate", "logs", "--report", "r.html", "--json")
    page, fridge = Page((tmp_path / "r.html").read_bytes()), result["results"][0]["appliances"]["fridge"]
    assert status == 0 and page.tags.count("picture") == 1
    assert f"fixed point {fridge['fixed']['accuracy']:.3f} {fridge['fixed']['f1']:.3f}" in page.text
    assert "always off 0.583 0.000" in page.text
    assert f"fridge {1000 * fridge['kwh']:.2f} 40.00" in page.text


def test_a_classifiers_wrong_answers_are_marked_and_its_labels_stay_text(data, run, tmp_path):
    status, result, _ = run("evaluate", "set", "--report", "r.html", "--json")
    page = Page((tmp_path / "r.html").read_bytes())
    assert status == 0 and page.tags.count("img") == 3
    assert f"Accuracy by recording {100 * result['results'][0]['fixed']['accuracy']:.1f} %" in page.text
    assert f"{ODD} 0 of 1 right ✗" in page.text and "Heater 1 of 1 right ✓ Heater 2.npy" in page.text
    assert f"no class {ODD}" in page.text


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("disaggregate logs/home.csv -o o.csv --report taken", "--force"),
        ("disaggregate logs/home.csv -o o.csv --force --report o.csv", "different files"),
        ("disaggregate logs/home.csv -o o.csv --force --model taken --report taken", "different files"),
        ("evaluate logs --report taken", "--force"),
        ("evaluate logs --force --report logs/home.csv", "being read"),
        ("evaluate set --report taken", "--force"),
        ("evaluate set --report logs", "is a folder"),
        ("evaluate set/manifest.csv --force --report set/1.npy", "different files"),
        ("evaluate set -o both --report both", "different files"),
    ],
)
def test_a_report_replaces_nothing_unasked_and_never_an_input(arguments, cause, data, run, tmp_path):
    for name in ("taken", "logs/home.csv", "set/1.npy"):
        (tmp_path / name).write_text("")  # so that work, had it begun, would fail with another message
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    status, _, err = run(*arguments.split())
    assert status == 2 and cause in err
    assert before == {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}


def test_a_timeline_leaves_gaps_out_of_its_means():
    mains = np.tile(np.float32([100, np.nan]), 2000)
    mains[:2] = np.nan
    truth = np.where(np.isnan(mains), mains, 30)
    drawn = timeline(Log(mains), {"pump": np.full(4000, 40, np.int16)}, {"pump": truth})
    whole, pump = drawn.panels
    assert (drawn.step, drawn.edges[-1]) == (12, 24_000)
    for values, watts in ((whole.watts, 100), (pump.watts, 40), (pump.truth, 30)):
        assert np.isnan(values[0]) and (values[1:] == watts).all()


def test_a_year_of_readings_makes_a_small_page():
    mains = np.random.default_rng(0).random(YEAR, np.float32) * 3000
    watts = (mains / 2).astype(np.int16)[None]
    log = Log(mains, start=pd.Timestamp("2025-01-01", tz="Europe/Berlin"), house=f"{ODD}\udcff", notes=(ODD,))
    page = Page(
        disaggregation_page(Disaggregated(log, [ODD], Estimate(watts, watts > 0, mains >= 0)), None, "golden")
    )
    assert page.size < 400_000 and "The busiest day" in page.text
    assert page.text.count(ODD) == 4  # the title, the heading, the appliance and the note


NOTHING = Summary("ttyUSB0", 0, 0, 0, Energies({}, 0), Energies({}, 0), [], 0, 0, np.zeros(0, np.float32), {})


def test_the_monitors_estimates_stay_apart_on_a_small_page():
    image = np.random.default_rng(0).integers(0, 256, (50, 50), np.uint8)
    events = [Event(3.0 * n, ("on", "off")[n % 2], ODD, 900, 0.8, image) for n in range(100_000)]
    summary = replace(
        NOTHING,
        source=ODD,
        seconds=300_000,
        imported_kwh=10,
        exported_kwh=3,
        by_events=Energies({ODD: 6}, 4),
        by_disaggregator=Energies({"kettle": 7}, 3),
        events=events,
        event_count=len(events),
        readings=np.float32([500, -200, np.nan, 900]).repeat(12_499),
        estimate={"kettle": np.full(49_996, 100, np.int16)},
        devices=(DeviceSummary(4, ODD, ODD, "Fan", 900, 5),),
        runs=tuple(DeviceRun(4, 150 * n, 150 * n + 3, 2700) for n in range(2000)),
    )
    page = Page(monitor_page(summary))
    assert page.size < 400_000 and "Exported 3.00 kWh" in page.text and "83:19:57.0 off" in page.text
    assert f"Device Id kWh Share {ODD} 4 5.00 50 %" in page.text
    assert f"From switching events Appliance kWh Share {ODD} 6.00 60 % Unassigned 4.00" in page.text
    assert "on 6 s readings Appliance kWh Share kettle 7.00 70 % Unassigned 3.00" in page.text


def test_a_devices_runs_are_bars_and_its_events_have_the_time_of_day(monkeypatch):
    drawn, start = [], datetime(2024, 3, 1, 7, 30)
    monkeypatch.setattr(
        "nilm_fpga.app.reports.page.timeline_picture", lambda it, **_: drawn.append(it) or b""
    )
    summary = replace(
        NOTHING,
        seconds=100,
        imported_kwh=1,
        events=[Event(10, "on", "Heater", 900, 0.9, None, ODD, start + timedelta(seconds=10))],
        devices=tuple(DeviceSummary(n, None, f"Heater {n}", "Heater", 900, n / 10) for n in (1, 2, 3)),
        runs=(DeviceRun(1, 10, 20, 9000), DeviceRun(2, 30, 40, 500), DeviceRun(1, 60, None, 32_000)),
        start=start,
    )
    assert f"2024-03-01 07:30:10 on Heater {ODD} 900" in Page(monitor_page(summary)).text
    assert drawn[0].start == start
    assert [(title, *map(list, values)) for title, *values in drawn[0].panels] == [
        ("Heater 2", [30], [40], [50]),
        ("Heater 1", [10, 60], [20, 100], [900, 800]),
    ]


def test_a_monitor_that_saw_nothing_or_no_whole_reading_has_a_page():
    assert "Nothing was switched" in Page(monitor_page(NOTHING)).text
    brief = replace(NOTHING, seconds=4, events=[Event(1.5, "on", "Fan", 40, 0.9)], event_count=1)
    assert "0:00:01.5 on Fan 40 90 %" in Page(monitor_page(brief)).text
