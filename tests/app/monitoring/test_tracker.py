from dataclasses import replace

import numpy as np
import pytest
from houses import frames

from nilm_fpga.app.monitoring import readings as module
from nilm_fpga.app.monitoring.readings import LiveDisaggregation
from nilm_fpga.app.monitoring.report import monitor_page
from nilm_fpga.app.monitoring.ticks import line_ticks
from nilm_fpga.app.monitoring.tracker import Tracker
from nilm_fpga.golden.house.tally import Tally
from nilm_fpga.golden.transformer.estimate import estimate
from nilm_fpga.golden.transformer.model import load_disaggregator

MODEL = load_disaggregator()

# Time starts with the first frame, so this one stands where the board began.
RESET = frames([0])[0]._replace(result=replace(frames([0])[0].result, sequence=-1, house=None), tally=Tally())


def threshold(windows):
    """A quick stand-in for the network: every appliance takes a tenth of any reading over 500 W."""
    answers = np.stack([windows // 10, windows - 500], axis=-1)
    return np.repeat(answers[:, :, None], len(MODEL.appliances), axis=2)


def tracked(watts):
    tracker = Tracker(["Fan", "Heater", "Lamp"], LiveDisaggregation(MODEL, threshold, live=False))
    for tick in line_ticks([RESET, *frames(watts)]):
        tracker.take(tick)
    tracker.finish()
    return tracker.summary("")


@pytest.mark.parametrize(("watts", "inrush", "within"), [(1000, 1, 0.02), (25, 1, 0.02), (200, 6, 0.3)])
def test_a_step_is_timed_within_its_window(watts, inrush, within):
    for start in range(200, 240):  # hundredths of a second
        fine = np.full(600, 100.0)
        fine[start:] += watts
        fine[start : start + 10] += watts * (inrush - 1)
        (event,) = tracked(fine.reshape(-1, 40).mean(axis=1)).events
        assert event.time_s == pytest.approx(start / 100, abs=within)


def test_import_is_shared_out_and_export_is_apart():
    summary = tracked([100] * 10 + [1100] * 10 + [100] * 10 + [-500] * 10)
    joules = np.array([summary.imported_kwh, summary.exported_kwh, summary.by_events.unassigned_kwh]) * 3.6e6
    assert joules == pytest.approx([5200, 2000, 1200])
    assert summary.by_events.kwh == pytest.approx({"Heater": 4000 / 3.6e6})
    assert [each[:21] for each in summary.notes] == ["no appliance is named"]


@pytest.mark.parametrize("live", [False, True])
def test_readings_in_parts_give_the_estimate_of_the_whole(live, monkeypatch):
    monkeypatch.setattr(module, "_FILE_STRIDES", 2)
    mains = np.resize(np.repeat(np.float32([100, 2000]), 700), 4000)
    mains[2200:2210] = np.nan
    readings, grown = LiveDisaggregation(MODEL, threshold, live=live), []
    for at in np.flatnonzero(~np.isnan(mains)):
        readings.add(6 * (at + 1) + 0.4 * (at % 2), mains[at])
        grown.append(readings.kwh.get("fridge", 0))
    readings.finish()
    whole = estimate(mains, MODEL, threshold)
    np.testing.assert_array_equal(readings.watts, mains)
    np.testing.assert_array_equal(list(readings.estimate.values()), whole.watts)
    assert grown == sorted(grown) and 0 < grown[-1] <= readings.kwh["fridge"] == pytest.approx(whole.kwh[0])


def test_only_the_latest_readings_are_kept(monkeypatch):
    monkeypatch.setattr(module, "KEPT_READINGS", 1000)
    readings = LiveDisaggregation(MODEL, threshold, live=True)
    for at in range(1500):
        readings.add(6 * (at + 1), at)
    readings.finish()
    assert (readings.start_s, readings.watts[0], len(readings.estimate["fridge"])) == (3000, 500, 1000)


@pytest.mark.parametrize("live", [False, True])
def test_ten_minutes_give_no_energy_to_publish_and_a_reason(live):
    readings = LiveDisaggregation(replace(MODEL, least_readings=101), threshold, live=live)
    for at in range(100):
        readings.add(6 * (at + 1), 2000)
    readings.finish()
    assert readings.kwh == readings.estimate == {}
    assert "no appliance is named for 10.0 minutes" in readings.why_unanswered


def test_short_stretches_add_up_to_one_note_and_are_grey_in_the_report(monkeypatch):
    readings = LiveDisaggregation(replace(MODEL, least_readings=101), threshold, live=True)
    for at in [*range(50), *range(60, 1060), *range(1070, 1120)]:
        readings.add(6 * (at + 1), 2000)
    (tracker := Tracker(["Fan"], readings)).finish()
    summary, drawn = tracker.summary(""), []
    assert len(summary.notes) == 1 and "for 10.0 minutes" in summary.notes[0]
    monkeypatch.setattr(
        "nilm_fpga.app.reports.page.timeline_picture", lambda it, **_: drawn.append(it) or b""
    )
    assert summary.notes[0].encode() in monitor_page(summary)
    mains, appliance, *_ = drawn[-1].panels
    assert (np.isnan(mains.watts).sum(), np.isnan(appliance.watts).sum()) == (20, 120)


def test_a_load_that_sags_on_a_base_load_is_one_device_and_the_base_is_always_on():
    sagging = np.linspace(200, 110, 500)
    summary = tracked([300] * 200 + [*300 + sagging] + [300] * 300)
    assert [(each.event, each.device) for each in summary.events] == [("on", 1), ("off", 1)]
    # The always-on load is first known at the third reading of a steady house, 80 s in.
    joules = {name: kwh * 3.6e6 for name, kwh in summary.by_events.kwh.items()}
    assert joules == pytest.approx({"Heater": sagging.sum() * 0.4, "always on": 300 * (400 - 80)}, rel=0.05)


def test_an_off_whose_packet_was_lost_is_mended():
    sent = frames([300] * 50 + [1300] * 100 + [300] * 500)
    tracker = Tracker(["Fan", "Heater", "Lamp"], LiveDisaggregation(MODEL, threshold, live=False))
    for tick in line_ticks([RESET, *(each for each in sent if each.result.house.step >= 0)]):
        tracker.take(tick)
    assert not tracker.snapshot.running
    assert tracker.totals.events_kwh["Heater"] * 3.6e6 == pytest.approx(40_000, rel=0.1)
