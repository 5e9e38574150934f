import csv
import json
from contextlib import nullcontext
from dataclasses import replace
from itertools import islice, takewhile

import numpy as np
import pytest
from phase_houses import HERTZ, PERIODS, RATE, SPLIT, SUNNY, THREE, WINDOW_S, House, Played, design
from pytest import approx

from nilm_fpga.app.design import Design
from nilm_fpga.app.monitoring import state
from nilm_fpga.app.monitoring.broker import Broker
from nilm_fpga.app.monitoring.discovery import discovery_messages
from nilm_fpga.app.monitoring.engines import board_frames, watched, watching
from nilm_fpga.app.monitoring.readings import LiveDisaggregation
from nilm_fpga.app.monitoring.report import monitor_page
from nilm_fpga.app.monitoring.running import monitor, undo
from nilm_fpga.app.monitoring.ticks import line_ticks
from nilm_fpga.app.monitoring.topics import energy_messages
from nilm_fpga.app.monitoring.tracker import Tracker
from nilm_fpga.datasets.simulated import solar_house
from nilm_fpga.datasets.waveforms.pieces import open_recording
from nilm_fpga.datasets.waveforms.read import ReadOptions
from nilm_fpga.golden.classifier.classifier import blank_result
from nilm_fpga.golden.flags import Flags
from nilm_fpga.golden.frontend.windows import Blank
from nilm_fpga.golden.house.supply import Supply
from nilm_fpga.golden.transformer.model import load_disaggregator

DISAGGREGATOR = load_disaggregator()
ONE_VOLTAGE = Supply.named("split-phase")


def tracked(frames):
    tracker = Tracker(design().model.classes, LiveDisaggregation(DISAGGREGATOR, live=True))
    for tick in line_ticks(frames, None, tracker.note):
        tracker.take(tick)
    tracker.finish()
    return tracker.summary("")


def steps(summary):
    return [(each.phases, each.watts * (1 if each.event == "on" else -1)) for each in summary.events]


def near(*expected, rel=0.02):
    return [(phases, approx(watts, rel=rel)) for phases, watts in expected]


def sagging(house, phase, share):
    house.volts[phase - 1, house.time > 1] *= 1 - share
    return house


SCENES = {
    "a load on one phase": (lambda: House().load([2], 1000), [((2,), 1000)]),
    "a small one beside a heater": (lambda: House().heater(3, 3000).load([3], 30), [((3,), 30)]),
    "both legs": (lambda: House(SPLIT).between(1, 2, 4000), [((1, 2), 4000)]),
    "both legs, with one voltage": (lambda: House(ONE_VOLTAGE).between(1, 2, 4000), [((1, 2), 4030)]),
    "a dryer": (lambda: House(SPLIT).between(1, 2, 4500).load([2], 300, lag=55), [((1, 2), 4800)]),
    "between two phases": (lambda: House().between(3, 1, 3000), [((1, 3), 3000)]),
    "a motor between two": (lambda: House().between(1, 2, 500, lag=70), [((1, 2), 500)]),
    "the other order": (lambda: House(Supply((0, 240, 120), True)).between(2, 3, 900), [((2, 3), 900)]),
    "a motor stops": (lambda: House().load([1, 2, 3], 2400, lag=35, on=0, off=1), [((1, 2, 3), -2400)]),
    "a motor and a kettle": (
        lambda: House().load([1, 2, 3], 900, lag=35).load([2], 2000),
        [((2,), 2000), ((1, 2, 3), 900)],
    ),
    "two shapes on two legs": (
        lambda: House(SPLIT).load([1], 1200).load([2], 1100, lag=12, third=0.2),
        [((1,), 1200), ((2,), 1100)],
    ),
    "a kettle and a fridge": (
        lambda: House().load([1], 2000).load([3], 90, lag=45),
        [((1,), 2000), ((3,), 90)],
    ),
    "one on and one off": (
        lambda: House().load([1], 1000).load([2], 700, on=0, off=1),
        [((1,), 1000), ((2,), -700)],
    ),
    "a load while exporting": (lambda: House(SUNNY).sun(6000).load([2], 500), [((2,), 500)]),
    "a cloud": (lambda: House(SUNNY).sun(6000).sun(-4000, on=1), []),
    "a cloud and a load": (lambda: House(SUNNY).sun(6000).sun(-4000, on=1).load([3], 200), [((3,), 200)]),
    "panels on one phase": (
        lambda: House(replace(THREE, solar=(2,))).sun(3000).sun(-900, on=1).load([1], 900),
        [((1,), 900)],
    ),
}


@pytest.mark.parametrize("name", SCENES)
def test_each_load_is_one_event_on_its_own_phases(name):
    make, expected = SCENES[name]
    summary = tracked(make().frames())
    assert steps(summary) == near(*expected) and not summary.notes
    assert all(each.time_s == approx(1 - WINDOW_S, abs=0.06) and each.image.any() for each in summary.events)


@pytest.mark.parametrize("phase", [1, 2])
def test_one_phases_voltage_moving_is_no_event(phase):
    frames = sagging(House().heater(2, 4000), phase, 0.02).frames()
    assert any(each.result.house.onset for each in frames) and not tracked(frames).events


def test_a_load_on_several_phases_has_lane_0s_packet_and_two_loads_have_their_own():
    assert [each.packet.lane for each in tracked(SCENES["a dryer"][0]().frames()).events] == [0]
    assert [each.packet.lane for each in tracked(SCENES["a kettle and a fridge"][0]().frames()).events] == [
        1,
        3,
    ]


@pytest.fixture(scope="module")
def sunny_frames():
    """Phase 1 imports while the others export. From 1 s on, so does the house."""
    return House(SUNNY, 2.4).sun(3000).load([1], 2000, on=0).load([2, 3, 1], 1500, lag=30).frames()


def joules(summary):
    return np.array([summary.imported_kwh, summary.exported_kwh, summary.generated_kwh]) * 3.6e6


def test_import_and_export_are_the_net_of_the_phases_and_devices_share_the_consumption(sunny_frames):
    summary = tracked(sunny_frames)
    after = summary.seconds - (before := summary.events[0].time_s)
    assert joules(summary) == approx([800 * after, 700 * before, 3000 * summary.seconds], rel=0.05)
    assert summary.consumed_kwh * 3.6e6 == approx(2300 * summary.seconds + 1500 * after, rel=0.005)
    assert summary.devices[0].kwh * 3.6e6 == approx(1500 * after, rel=0.01)
    assert sum(summary.by_events.kwh.values()) + summary.by_events.unassigned_kwh == approx(
        summary.consumed_kwh
    )
    assert [each.volts for each in summary.phases] == approx([230, 226, 234], rel=0.001)
    assert b"Generated" in (page := monitor_page(summary)) and b"<h2>Phases" in page


@pytest.mark.parametrize("lane", range(5))
def test_an_event_and_all_energy_outlast_the_loss_of_any_lane(sunny_frames, lane):
    whole = tracked(sunny_frames)
    kept = [each for each in sunny_frames if not (each.result.house.onset and each.result.lane == lane)]
    summary = tracked(kept)
    assert len(kept) < len(sunny_frames) and steps(summary) == near(*steps(whole))
    assert summary.events[0].time_s == approx(whole.events[0].time_s, abs=0.01)
    assert joules(summary) == approx(joules(whole), rel=1e-3)


def test_a_listener_may_join_within_a_window_and_lose_any_frames(sunny_frames):
    lost = np.random.default_rng(0).random(len(sunny_frames)) < 0.15
    lost[:2], lost[2:10], lost[-5:] = True, False, False
    heard = tracked(each for each, gone in zip(sunny_frames, lost, strict=True) if not gone)
    assert heard.consumed_kwh == approx(tracked(sunny_frames[5:]).consumed_kwh, rel=1e-3)


def test_a_line_that_always_loses_a_lane_is_named(sunny_frames):
    summary = tracked([each for each in sunny_frames if each.result.lane < 4] * 2)
    assert "all its lanes" in summary.notes[0] and not summary.imported_kwh


def test_a_faulty_converter_gives_a_note_and_no_reading(sunny_frames):
    def stuck(frame):
        result = blank_result(
            design().model, Blank(0, Flags.NO_CONVERTER), frame.result.sequence, frame.result.lane
        )
        return frame._replace(result=result)

    seen = []
    summary = monitor(Played([*sunny_frames[:5], *map(stuck, sunny_frames[5:])]), on_snapshot=seen.append)
    assert len(summary.notes) == 1 and "converter is missing or stuck" in summary.notes[0]
    assert not joules(summary).any() and (seen[-1].watts, seen[-1].volts, seen[-1].phases) == (None, None, ())


def test_a_live_source_gives_snapshots_and_goes_on_from_its_state(sunny_frames, tmp_path):
    seen, path = [], tmp_path / "state.json"
    monitor(Played(sunny_frames[:40]), state=path, on_snapshot=seen.append)
    assert (seen[-1].watts, seen[-1].consumption_watts, seen[-1].generation_watts) == approx(
        (-700, 2300, 3000), abs=3
    )
    assert [(each.watts, each.volts) for each in seen[-1].phases] == [
        approx(each, abs=2) for each in ((1100, 230), (-883, 226), (-917, 234))
    ]
    assert monitor(Played(sunny_frames[50:]), state=path).source == Played.name
    kept, whole, broker = state.load(path), tracked(sunny_frames), Broker("", 1)
    assert (kept.totals.generated_kwh, kept.totals.consumed_kwh) == approx(
        (whole.generated_kwh, whole.consumed_kwh), rel=1e-3
    )
    assert float(energy_messages(broker, kept)["nilm-fpga/energy/generated"]) == approx(
        whole.generated_kwh, rel=1e-3
    )
    assert ["consumed" in str(discovery_messages(broker, each)) for each in (kept, state.State())] == [
        True,
        False,
    ]


def test_the_disaggregator_reads_the_consumption():
    ticks = list(line_ticks(House(replace(SPLIT, solar=(1, 2)), 6.3, base=400).sun(2000).frames()))
    assert [(each.reading, each.consumption) for each in ticks if each.reading] == [
        approx((-1200, 800), abs=4)
    ]
    tracker = Tracker([], readings := LiveDisaggregation(DISAGGREGATOR, live=True))
    for tick in ticks:
        tracker.take(tick)
    tracker.finish()
    assert readings.watts == approx([800], abs=4)


def test_classifying_only_events_changes_no_event(tmp_path):
    path = House(seconds=0.6).load([2], 500, lag=40, on=0.3).save(tmp_path / "house.npz")
    recording = open_recording(path, ReadOptions(), design().model.settings, THREE)
    board = replace(design(), installation=recording.installation)
    every, some = (
        [
            each
            for each in watched(recording.pieces(), board, watching(board, RATE)[0], only_events=only)
            if each.house.onset
        ]
        for only in (False, True)
    )
    assert every == some and len(some) == 4


def test_the_command_reads_a_supply_and_lists_each_events_phases(run, tmp_path):
    House(SPLIT, 1.2).between(1, 2, 3000, on=0.6).save(tmp_path / "house.npz")
    status, event, err = run(
        "monitor", "house.npz", "--supply", "split-phase", "--periods", PERIODS, "--json"
    )
    assert (status, event["phases"], event["watts"]) == (
        0,
        [1, 2],
        approx(3000, rel=0.005),
    ) and "Phase" in err
    for arguments, cause in (
        (["house.npz"], "--supply"),
        (["house.npz", "--solar", "1"], "--solar"),
        (["--serial", "port", "--supply", "single"], "--supply"),
    ):
        status, _, err = run("monitor", *arguments)
        assert status == 2 and cause in err


def test_a_motor_has_the_packet_of_a_phase_on_which_nothing_else_switched():
    kettle, motor = tracked(SCENES["a motor and a kettle"][0]().frames()).events
    assert kettle.packet.lane == 2 and motor.packet.lane in (1, 3)


def test_after_a_file_the_snapshot_is_of_its_last_window(tmp_path):
    trackers, path = [], House(SUNNY, 0.5).sun(900).save(tmp_path / "house.npz")
    monitor(path, design(), supply=SUNNY, beside=lambda _, tracker: nullcontext(trackers.append(tracker)))
    last = trackers[0].snapshot
    assert (last.consumption_watts, last.generation_watts) == approx((300, 900), rel=0.01)
    assert [each.volts for each in last.phases] == approx([230, 226, 234], rel=0.005)


def test_a_file_is_counted_once_and_can_be_taken_back(tmp_path):
    house, path = House(SUNNY, 1.6).sun(900).load([2], 1500, on=0.9), tmp_path / "state.json"
    columns, options = house.columns(), {"design": design(), "supply": SUNNY, "state": path}
    first = house.save(tmp_path / "a.npz", {name: each[:3000] for name, each in columns.items()})
    monitor(first, **options)
    whole = monitor(house.save(tmp_path / "b.npz"), **options)
    totals = state.load(path).totals
    assert "overlaps" in whole.notes[0]
    assert (totals.generated_kwh, totals.consumed_kwh) == approx(
        (whole.generated_kwh, whole.consumed_kwh), rel=0.002
    )
    exchanged = house.save(
        tmp_path / "c.npz", columns | {"current2": columns["current3"], "current3": columns["current2"]}
    )
    assert any("already" in each for each in monitor(exchanged, **options).notes)
    for each in (first, tmp_path / "b.npz"):
        undo(each, **options)
    assert state.load(path).totals.generated_kwh == state.load(path).totals.consumed_kwh == 0


def test_version_3_opens_whole(tmp_path):
    path = tmp_path / "state.json"
    monitor(Played(House(Supply(), 1.5).load([1], 500).frames()), state=path)
    now = json.loads(path.read_bytes()) | {"days": {}}
    old = {key: now[key] for key in now.keys() - {"generated_kwh", "self_consumed_kwh", "days"}}
    path.write_text(json.dumps(old | {"version": 3}))
    state.save(path, state.load(path))
    assert json.loads(path.read_bytes()) == now and now["imported_kwh"] and now["learnt"]["devices"]


def test_a_measured_switching_is_one_event_and_each_phase_has_its_watts(shared_data):
    folder, short = shared_data / "more/three_phase", Design.of(profile=None, periods=1)
    for name, phases in (("R_test_03", (1, 2, 3)), ("R_test_07", (2,)), ("L_test_02", (1, 2, 3))):
        samples = np.loadtxt(path := folder / f"pitt/{name}.csv.gz", delimiter=",", skiprows=1)
        summary = monitor(path, short, options=ReadOptions(15_360), supply=THREE)
        assert [each.phases for each in summary.events] == [phases]
        if name[0] == "R":
            true = np.mean(samples[:, :3] * samples[:, 3:], axis=0)
            summary = monitor(path, options=ReadOptions(15_360), supply=THREE)
            assert [each.watts for each in summary.phases] == approx(true, rel=0.005, abs=0.5)


@pytest.mark.parametrize("every", [15, pytest.param(1, marks=pytest.mark.full_size)])
def test_the_measured_switchboard_has_its_watts_and_no_wiring_fault(shared_data, every):
    folder = shared_data / "more/three_phase"
    options = ReadOptions(3200, "-,voltage1,voltage2,voltage3,current1,current2,current3")
    for scene in list(csv.DictReader((folder / "tau.csv").read_text().splitlines()))[::every]:
        summary = monitor(folder / scene["file"], design(), options=options, supply=THREE)
        true = [float(scene[f"watts{phase}"]) for phase in THREE.phases]
        assert [each.watts for each in summary.phases] == approx(true, rel=0.005), scene["file"]
        assert not [each for each in summary.notes if "clamp" in each]


@pytest.mark.parametrize("seconds", [30, pytest.param(600, marks=pytest.mark.full_size)])
def test_the_simulated_house_gives_its_true_switchings(seconds):
    house, board = solar_house.SolarHouse(), Design.of(profile=None).on_supply(solar_house.SUPPLY)
    pieces = islice(house.pieces(), 5 * seconds)
    summary = monitor(Played(board_frames(pieces, board, solar_house.RATE, only_events=True)))
    true = list(takewhile(lambda each: each.time_s < seconds - 1.5, house.switchings()))
    assert steps(summary) == near(
        *((load.phases, load.watts * (1 if on else -1)) for _, load, on in true), rel=0.05
    )
    assert [each.time_s + 0.4 for each in summary.events] == approx([each.time_s for each in true], abs=0.1)
    assert not [each for each in summary.notes if "clamp" in each]
    if seconds > 100:
        assert len({(event.device, each.load) for event, each in zip(summary.events, true, strict=True)}) == 6
        assert [each.appliance for each in summary.events] == [each.load.appliance for each in true]


@pytest.mark.full_size
def test_the_rtl_gives_the_golden_events_and_verifies(run, tmp_path):
    House(SUNNY, 0.5).sun(900).between(1, 2, 3000, on=0.25).save(tmp_path / "house.npz")
    arguments = ["house.npz", "--supply", "three-phase", "--solar", "1,2,3", "--periods", 2, "--json"]
    golden, rtl = (run("monitor", *arguments, "--engine", each) for each in ("golden", "cxxrtl"))
    assert golden[1] == rtl[1] and rtl[1]["phases"] == [1, 2]
    status, found, _ = run("verify", *arguments, "--core", "classifier", "--engine", "cxxrtl")
    assert (status, found["mismatches"]) == (0, 0) and found["classified"] >= 5 * 0.4 * HERTZ / 2
