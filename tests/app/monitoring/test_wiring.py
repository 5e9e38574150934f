import csv
import re
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from phase_houses import SPLIT, SUNNY, THREE, House, Played, design

from nilm_fpga.app.devices.signature import Signature
from nilm_fpga.app.monitoring.running import monitor
from nilm_fpga.app.monitoring.wiring import ClampFault, clamp_fault, file_remedy
from nilm_fpga.app.monitoring.wiring_watch import WiringWatch
from nilm_fpga.datasets.waveforms.read import ReadOptions
from nilm_fpga.golden.house.supply import Supply


def phasor(size, degrees):
    return size * np.exp(1j * np.radians(degrees))


def signatures(phasors):
    return [Signature(230, np.r_[each.real, each.imag, np.zeros(8)]) for each in phasors]


def watched_faults(supply, levels):
    watch = WiringWatch(supply)
    for row in levels:
        watch.add_levels(signatures(row))
    return watch.faults(finished=True)


@pytest.mark.parametrize(("phase", "turned"), list(product((1, 2, 3), (False, True))))
def test_a_kettle_and_a_motor_show_where_a_clamp_is(phase, turned):
    error = THREE.lags[phase - 1] - 120 + 180 * turned
    fault = clamp_fault(THREE, "current2", [phasor(2000, error + 3), phasor(700, error + 45)])
    assert fault == (None if (phase, turned) == (2, False) else ("current2", phase, turned, True))


@pytest.mark.parametrize("degrees", [-92, -40, 0, 30, 60, 75, 88])
def test_motors_electronics_and_pure_reactances_are_no_fault(degrees):
    load = phasor(2500, degrees)
    assert clamp_fault(THREE, "current1", [load], [load, -load]) is None


def test_a_motor_alone_leaves_the_verdict_unsure_and_does_not_replace_a_sure_one():
    motor = -phasor(300, 55)
    assert "make it sure" in clamp_fault(THREE, "current1", [motor]).sentence(THREE)
    watch = WiringWatch(THREE)
    for level in (-2000 - 100j, motor):
        for _ in range(1500):
            watch.add_levels(signatures([level, 100, 100]))
        assert watch.faults(finished=False) == [("current1", 1, True, True)]


def test_a_split_phase_cannot_tell_the_other_leg_from_a_reversed_clamp():
    fault = clamp_fault(SPLIT, "current2", [-1000])
    assert fault == ("current2", 2, True, True) and "other leg" in fault.sentence(SPLIT)


def test_two_clamps_on_one_phase_leave_no_remedy_for_a_file():
    faults = [ClampFault("current2", 1, False), ClampFault("current3", 1, False)]
    assert file_remedy(faults, THREE, ["voltage1", "current1", "current2", "current3"]) is None


def test_the_measured_switchboard_is_right_and_each_mistake_in_it_is_named(shared_data):
    folder, named = shared_data / "more/three_phase", []
    for scene in csv.DictReader((folder / "tau.csv").read_text().splitlines()):
        samples = np.loadtxt(folder / scene["file"], delimiter=",", skiprows=1, max_rows=64 * 12)
        waves = np.fft.rfft(samples[:, 1:].reshape(-1, 64, 6), axis=1)[:, 1] * 2**0.5 / 64
        voltages, currents = waves[:, :3], waves[:, 3:]
        levels = voltages * currents.conj()
        assert watched_faults(THREE, levels) == []
        if abs(levels[0, 1]) > 200:
            named.append(
                [each[:3] for each in watched_faults(THREE, levels * [1, -1, 1])] == [("current2", 2, True)]
            )
        if abs(levels[0, 1:]).min() > 200:
            exchanged = watched_faults(THREE, voltages * currents[:, [0, 2, 1]].conj())
            named.append([each[:2] for each in exchanged][:1] == [("current2", 3)])
    assert len(named) > 30 and all(named)


def busy(supply=THREE):
    house = House(supply, 1.6, base=200)
    return house.load([2], 2000, on=0.4, off=0.8).load([len(supply.lags)], 600, lag=35, on=1.2)


def clamp_notes(summary):
    return [each for each in summary.notes if "clamp" in each]


@pytest.mark.parametrize(
    ("supply", "wired", "sentence"),
    [
        (THREE, {"current2": "-current2"}, "the clamp of phase 2 is probably the wrong way round: turn it"),
        (THREE, {"current2": "current3", "current3": "current2"}, "phase 2 is probably on phase 3: move it"),
        (
            Supply.named("three-phase"),
            {"current1": "current2", "current2": "current1"},
            "1 is probably on phase 2",
        ),
        (SPLIT, {"current1": "-current1"}, "phase 1 is probably the wrong way round"),
        (SUNNY, {"solar": "-solar"}, "the panels' clamp is probably the wrong way round"),
    ],
)
def test_a_files_fault_is_named_and_its_remedy_mends_it(tmp_path, supply, wired, sentence):
    house = busy(supply).sun(3000) if supply.solar else busy(supply)
    columns = house.columns()
    columns |= {name: columns[true.lstrip("-")] * (-1 if "-" in true else 1) for name, true in wired.items()}
    path = house.save(tmp_path / "house.npz", columns)
    notes = clamp_notes(monitor(path, design(), supply=supply))
    assert sentence in notes[0]
    mended = monitor(
        path,
        design(),
        supply=supply,
        options=ReadOptions(columns=re.search(r"--columns ([^ ;]+)", notes[-1])[1]),
    )
    right = monitor(house.save(tmp_path / "right.npz"), design(), supply=supply)
    assert not mended.notes and mended.consumed_kwh == pytest.approx(right.consumed_kwh, rel=1e-3)


def test_a_boards_fault_is_named_with_no_remedy_for_a_file():
    house = busy()
    house.currents[[0, 1]] = house.currents[[1, 0]]
    notes = clamp_notes(monitor(Played(house.frames())))
    assert "phase 1 is probably on phase 2" in notes[0] and "--columns" not in str(notes)


@pytest.mark.parametrize(
    "make",
    [
        lambda: busy(SUNNY).sun(9000),
        lambda: busy(replace(THREE, solar=(2,))).sun(3000),
        lambda: busy().sun(9000, [1, 2, 3]),
        lambda: busy().sun(3000, [2]),
        lambda: busy().sun(1000, [2]),
        lambda: busy(SPLIT).sun(6000, [1, 2]),
        lambda: busy().between(1, 2, 1000, lag=65, on=0.2),
    ],
)
def test_panels_with_a_clamp_or_without_and_a_motor_between_phases_are_no_fault(make):
    assert not clamp_notes(monitor(Played(make().frames())))
