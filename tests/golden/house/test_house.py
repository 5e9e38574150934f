import numpy as np
import pytest

from nilm_fpga.datasets.simulated.house import VOLTS, drifting_heater
from nilm_fpga.datasets.waveforms.adc import digitise
from nilm_fpga.datasets.waveforms.recording import Recording
from nilm_fpga.golden.flags import Flags
from nilm_fpga.golden.frontend.settings import Settings
from nilm_fpga.golden.frontend.windows import MainsWindow, windows
from nilm_fpga.golden.house.figures import HouseFigures
from nilm_fpga.golden.house.settings import Watch
from nilm_fpga.golden.house.steps import Load, StepFinder
from nilm_fpga.golden.house.watcher import Watcher
from nilm_fpga.golden.packets import Result, read_packets

RATE, SETTINGS = 5000, Settings()


def steps(watts, conductances=None):
    finder, loads = StepFinder(), map(Load, watts, conductances or [100 * abs(each) for each in watts])
    return [(at, each.step, each.onset) for at, load in enumerate(loads) if (each := finder(load, 15)).onset]


@pytest.mark.parametrize(
    ("watts", "found"),
    [
        ([0, 0, 0, 10, 30, 30, 30, 0, 0, 0], [(6, 30, 2), (9, -30, 2)]),  # it begins below the least step
        ([0, 0, 900, 400, 210, 200, 200], [(5, 200, 3)]),  # an inrush
        ([0, 0, 250, 250, 200, 200, 200, 200], [(5, 200, 3)]),  # one that raises two windows alike
        ([0, 0, 900, 0, 0, 0], []),  # a blip
        ([500 + 5 * n for n in range(40)], []),  # a slow ramp
        ([0] * 3 + [40 * n for n in range(40)], []),  # a quick one
        ([round(-1000 * np.cos(n / 36)) for n in range(450)], []),  # clouds over panels
        ([1300, 2000, 2000, 2000, 2000, 2000], []),  # a step in the first window has no known size
        ([-900, -900, -900, -700, -700, -700], [(5, 200, 2)]),  # while exporting
        ([0, 0, *[1000, 1200] * 12, 0, 0, 0], [(6, 1000, 4), (28, -1000, 2)]),  # a load that never settles
    ],
)
def test_steps(watts, found):
    assert steps(watts) == found


def test_a_step_in_the_mains_voltage_is_no_event_for_a_heater():
    assert steps([3000] * 3 + [3120] * 3, [5000] * 6) == []


def watch(voltage, current, **options):
    codes, watcher = digitise(Recording(voltage, current, RATE), SETTINGS), Watcher()
    registers = Watch(**options).registers(SETTINGS, RATE)
    return [
        watcher(each, registers)
        for each in windows(codes.voltage, codes.current, registers)
        if isinstance(each, MainsWindow)
    ]


def mains(seconds):
    angle = 2 * np.pi * 50.1 * np.arange(seconds * RATE) / RATE
    return angle, VOLTS * 2**0.5 * np.cos(angle), np.arange(len(angle)) / RATE


@pytest.mark.parametrize("break_s", [0, 0.51, 0.52])
def test_an_event_shows_only_the_current_that_was_added(break_s):
    angle, voltage, times = mains(6)
    added, background = (
        np.cos(angle - 0.7) + 0.4 * np.cos(3 * angle),
        9 * np.cos(angle) + 2 * np.sin(5 * angle),
    )
    live = (times < 1.5) | (times >= 1.5 + break_s)  # periods may begin in the other half afterwards
    results = watch(voltage * live, (background + added * (times > 1.7)) * live)
    ((window, house),) = [each for each in results if each[1].onset]
    alone = watch(voltage, added)[0][0]
    assert house.watts(house.step) == pytest.approx(VOLTS / 2**0.5 * np.cos(0.7), rel=0.01)
    facing = np.sign(window.voltage @ alone.voltage)
    assert np.abs(facing * window.current - alone.current).max() < 0.02 * alone.current.max()


@pytest.mark.parametrize("reversed", [False, True])
def test_import_and_export_are_counted_apart_by_the_setting(reversed):
    _, voltage, times = mains(19)
    houses = [
        house
        for _, house in watch(
            voltage, voltage / VOLTS**2 * np.where(times < 12.4, 1000, -400), reversed=reversed
        )
    ]
    last, sign = houses[-1], -1 if reversed else 1
    counted = [last.joules(each) for each in (last.imported, last.exported)][::sign]
    assert counted == pytest.approx([1000 * 12.4, 400 * (last.clock / RATE - 12.4)], rel=0.01)
    readings = {house.readings: house.watts(house.reading) for house in houses}
    assert list(readings) == [0, 1, 2, 3] and [readings[n] * sign for n in (1, 3)] == pytest.approx(
        [1000, -400], rel=0.01
    )


def test_a_drifting_mains_gives_a_heater_no_event():
    pieces = list(drifting_heater(seconds=40, rate=RATE, drift_seconds=120))
    voltage, current = (
        np.concatenate([getattr(each, part) for each in pieces]) for part in ("voltage", "current")
    )
    houses = [house for _, house in watch(voltage, current)]
    assert np.ptp([house.watts(house.power) for house in houses]) > 100 and not any(
        house.onset for house in houses
    )


@pytest.mark.parametrize("classes", [2, 3])
def test_a_houses_packet_is_read_back(classes):
    house = HouseFigures(2**32 - 1, 60_000, -917_504, -5, 2**29, -7, 2**24 - 1, 4, 2**64 - 1, 12)
    result = Result(9, Flags.UNSURE, 1, (7,) * classes, (1.5,) * 12, house)
    assert list(read_packets(result.words().astype("<u4").tobytes())) == [result]
