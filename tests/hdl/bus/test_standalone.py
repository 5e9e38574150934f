import math
from dataclasses import replace
from itertools import groupby

import networks
import numpy as np
import pytest
import streams
from buses import HollowCore
from waves import polyphase_codes

from nilm_fpga.app.design import Design
from nilm_fpga.app.monitoring.ticks import line_ticks
from nilm_fpga.app.standalone import calibrated, verify_standalone
from nilm_fpga.board.standalone.reader import read_frames, read_serial
from nilm_fpga.datasets.waveforms.recording import Recording
from nilm_fpga.golden.errors import InputError
from nilm_fpga.golden.flags import Flags
from nilm_fpga.golden.frontend.settings import POINTS, Settings
from nilm_fpga.golden.house.figures import HOUSE_BYTES, HouseFigures
from nilm_fpga.golden.house.settings import Watch
from nilm_fpga.golden.house.supply import Installation, Supply
from nilm_fpga.golden.house.tally import Tally
from nilm_fpga.golden.identity import CLASSIFIER
from nilm_fpga.golden.meter.formulas import READINGS
from nilm_fpga.golden.packets import WORD_BYTES, Result
from nilm_fpga.golden.plan.classifier.timing import classifier_schedule
from nilm_fpga.golden.plan.cnn.profiles import resolve_plan
from nilm_fpga.golden.seal import Frame, Speaker, seal_bytes
from nilm_fpga.hdl.bus import standalone
from nilm_fpga.hdl.bus.standalone import GAP_BYTES, LAMPS, Pace, Standalone
from nilm_fpga.hdl.frontend.formats import packed_registers
from nilm_fpga.sim.ad7476a import Violation
from nilm_fpga.sim.serial import receive
from nilm_fpga.sim.standalone import StandaloneSimulation

CALIBRATION = {"volts_per_count": 0.2, "amperes_per_count": 0.01}
SETTINGS = calibrated(Settings(periods=3, image_size=4), **CALIBRATION)
MODEL = replace(networks.model(networks.build(4, [], 3), seed=1), settings=SETTINGS)
PLAN = resolve_plan(MODEL.network)
TIMING = classifier_schedule(MODEL, PLAN)
# The clock divides to neither exactly, and the line is nearly as slow as it may be.
LINK = {"clock_hz": 500_000, "rate": 6400, "baud": 25_000}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"baud": 9600}, "cannot keep up .* --baud to 25000 or more"),
        ({"clock_hz": 1_000_000, "watching": True}, "cannot keep up .* --baud to 500000 or more"),
        ({"baud": 115_200}, "cannot be divided down to 115200 baud"),
        ({"baud": 0}, "cannot be divided down to 0 baud"),
        ({"rate": 0}, "takes 4000 to 50000 samples a second"),
        ({"clock_hz": 192_000, "baud": 19_200}, r"needs \d+ cycles a sample, and has 30"),
    ],
)
def test_settings_that_would_lose_something_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        Pace.of(MODEL, PLAN, **LINK | changes)


def test_a_sample_may_take_exactly_the_cycles_that_the_core_needs():
    spacing = TIMING.sample_spacing(SETTINGS.registers(6400))
    assert (
        Pace.of(MODEL, PLAN, clock_hz=6400 * spacing, rate=6400, baud=6400 * spacing).sample_cycles == spacing
    )
    with pytest.raises(InputError, match=f"needs {spacing} cycles a sample, and has {spacing - 1}"):
        Pace.of(MODEL, PLAN, clock_hz=6400 * (spacing - 1), rate=6400, baud=6400)


@pytest.mark.parametrize(("near", "far"), [(101_900, 102_100), (98_100, 97_900)])
def test_the_baud_rate_may_be_two_per_cent_off(near, far):
    assert Pace.of(MODEL, PLAN, **LINK | {"baud": near}) == Pace(500_000, 78, 5)
    with pytest.raises(InputError, match="cannot be divided"):
        Pace.of(MODEL, PLAN, **LINK | {"baud": far})


@pytest.mark.parametrize("watching", [False, True])
def test_the_slowest_line_leaves_a_gap_between_the_packets_of_the_fastest_mains(watching):
    clock, house = 64_000_000, HouseFigures.unpacked(bytes(HOUSE_BYTES)) if watching else None
    result = Result(0, Flags(0), 0, (0, 0, 0), (0.0,) * len(READINGS), house, np.zeros((2, POINTS), int))
    frame = Frame(result, Speaker(0, 0, 3, watching, 0, 0), Tally(0, 0, 0, 0) if watching else None)
    window_cycles = SETTINGS.periods * round(6400 / 70) * (clock // 6400)
    longest = (window_cycles - TIMING.busy * watching) // (10 * (len(frame.packed()) + GAP_BYTES))
    link = {"clock_hz": clock, "rate": 6400, "watching": watching}
    assert Pace.of(MODEL, PLAN, **link, baud=round(clock / longest)).bit_cycles == longest
    with pytest.raises(InputError, match="cannot keep up"):
        Pace.of(MODEL, PLAN, **link, baud=round(clock / (longest + 1)))


def test_a_clock_that_leaves_no_time_for_the_packets_at_a_bit_a_cycle_is_refused():
    line_cycles = 10 * (WORD_BYTES * len(TIMING.house) + seal_bytes(watching=True) + GAP_BYTES)
    clock = 6400 * math.ceil((TIMING.busy + line_cycles) / (SETTINGS.periods * round(6400 / 70)))
    assert Pace.of(MODEL, PLAN, clock_hz=clock, rate=6400, baud=clock, watching=True).bit_cycles == 1
    with pytest.raises(InputError, match="leaves no time"):
        Pace.of(MODEL, PLAN, clock_hz=clock - 6400, rate=6400, baud=clock - 6400, watching=True)


def test_samples_reach_the_core_and_its_packets_reach_the_line_and_the_lamps(monkeypatch):
    """The core is hollow, and no converter is plugged in."""
    monkeypatch.setattr(standalone, "Classifier", lambda model, plan, polyphase: core)
    core, pace, starts = HollowCore(), Pace(1_000_000, 100, 1), [10, 510, 1010]
    design = Standalone(MODEL, PLAN, pace, board=7)
    design.core = core
    results = [Result(0xFFFF_FFFF, Flags(flags), 0xFFFF, (0xFFFF,)) for flags in (0x10, 0x04, 0x6B)]
    words = {
        start + n: {"data": word, "last": n == 2}
        for start, result in zip(starts, results, strict=True)
        for n, word in enumerate(result.words().tolist())
    }
    driven = {"core.o.valid": streams.at(*words), "core.o.payload": lambda cycle: words.get(cycle, {})}
    watched = ["tx", "lamps", "core.i.valid", "core.registers"]
    line, lamps, sampled, registers = streams.trace(design, driven | {"converter.data": 0b11}, watched, 1510)

    assert registers[0].as_bits() == packed_registers(SETTINGS.registers(10_000))
    assert streams.high(sampled) == list(range(233, 1510, 100))
    received, _ = receive(np.flatnonzero(np.diff(line)))
    assert received == b"".join(Frame(result, design.speaker).packed() for result in results)
    assert design.speaker.board == 7
    assert [{name for name in LAMPS.members if each[name]} for each, _ in groupby(lamps)] == [
        set(),
        {"beat"},
        {"beat", "no_mains"},
        {"beat", "no_mains", "no_converter"},
        {"no_mains", "no_converter"},
        {"clipped", "no_converter"},
        {"beat", "clipped", "no_converter"},
        {"beat", "no_converter"},
    ]


def test_a_house_is_watched_from_the_converters_pins_to_the_serial_line_through_dips_and_an_outage():
    times = np.arange(7000) / LINK["rate"]
    voltage = 325 * np.sin(2 * np.pi * 50 * times)
    for start, samples in ((4000, 192), (4500, 40), (4900, 1200)):
        voltage[start : start + samples] = 0
    recording = Recording(voltage, -voltage / 529 * np.where(times < 0.3, 1, 6), LINK["rate"])
    model = networks.model(networks.build(4, [], 4), seed=1)  # with four classes, padding precedes the period
    model = replace(model, settings=replace(SETTINGS, current_lead_s=5e-5))
    design = Design(CLASSIFIER, model, resolve_plan(model.network), Watch(reversed=True))
    run = verify_standalone(recording, design, **CALIBRATION, clock_hz=600_000, baud=600_000)
    assert run.matches
    assert run.rate == 600_000 / 94
    one_wrong_bit = run.received[:-1] + bytes([run.received[-1] ^ 1])
    faults = ({"received": one_wrong_bit}, {"violations": Violation(1)}, {"received": b"", "frames": []})
    assert not any(replace(run, **fault).matches for fault in faults)

    assert list(read_serial([run.received[5:]], classes=4)) == run.expected[1:]
    assert list(read_frames([run.received])) == run.frames
    assert any(result.flags == Flags.NO_MAINS for result in run.expected)
    houses = [result.house for result in run.expected if result.house]
    assert next(house.watts(house.step) for house in houses if house.onset) == pytest.approx(500, rel=0.02)

    first, last = run.frames[0].tally.samples, run.frames[-1].tally.samples
    joules = -recording.voltage[first:last] @ recording.current[first:last] / run.rate
    assert sum(tick.imported_j for tick in line_ticks(run.frames)) == pytest.approx(joules, rel=0.005)


def test_the_line_must_keep_up_with_every_lane():
    def least_baud(supply):
        installation = Installation.alike(supply, SETTINGS)
        with pytest.raises(InputError, match="cannot keep up") as refusal:
            Pace.of(MODEL, PLAN, clock_hz=75_000_000, rate=6400, baud=9600, installation=installation)
        return int(str(refusal.value).split()[-3])

    assert least_baud(Supply.named("three-phase", solar=(1,))) / least_baud(Supply()) == pytest.approx(
        2.5, 0.05
    )


@pytest.mark.full_size
@pytest.mark.parametrize(
    "supply", [None, Supply.named("split-phase", solar=(2, 1))], ids=["plain", "polyphase"]
)
def test_from_an_ad7606s_pins_to_the_serial_line(supply):
    model = replace(MODEL, settings=Settings(periods=7, image_size=4))
    link = {"clock_hz": 1_200_000, "rate": 4000, "baud": 1_200_000, "board": 9, "adc": "ad7606"}
    installation = supply and Installation.alike(supply, model.settings)
    run = StandaloneSimulation(model, PLAN, **link, installation=installation).run(
        *polyphase_codes([[1, 2, 3, 4]] * 16)
    )
    assert run.matches
    assert list(read_frames([run.received])) == run.frames
    assert [each.lane for each in run.expected] == ([0, 1, 2, 3] if supply else [0]) * 2
