from dataclasses import replace

import networks
import numpy as np
import pytest
from waves import codes

from nilm_fpga.app.design import Design
from nilm_fpga.app.monitoring.ticks import line_ticks
from nilm_fpga.app.standalone import calibrated, verify_standalone
from nilm_fpga.board.standalone.reader import read_frames, read_serial
from nilm_fpga.datasets.waveforms.labelled import read_labelled_set
from nilm_fpga.datasets.waveforms.recording import Recording
from nilm_fpga.golden.errors import InputError
from nilm_fpga.golden.frontend.settings import Settings
from nilm_fpga.golden.house.settings import Watch
from nilm_fpga.golden.identity import CLASSIFIER
from nilm_fpga.golden.meter.formulas import READINGS
from nilm_fpga.golden.packets import Flags
from nilm_fpga.golden.plan.cnn.profiles import resolve_plan
from nilm_fpga.hdl.bus.standalone import GAP_BYTES, Pace
from nilm_fpga.sim.ad7476a import Violation
from nilm_fpga.sim.standalone import StandaloneSimulation

CALIBRATION = {"volts_per_count": 0.2, "amperes_per_count": 0.01}
SETTINGS = calibrated(Settings(periods=3, image_size=4), **CALIBRATION)
MODEL = replace(networks.model(networks.build(4, [], 3), seed=1), settings=SETTINGS)
PLAN = resolve_plan(MODEL.network)
# The clock divides to neither exactly, and the line is nearly as slow as it may be.
LINK = {"clock_hz": 500_000, "rate": 6400, "baud": 25_000}


def test_a_measured_recording_from_the_converters_pins_to_the_serial_line(shared_data):
    items = (item.read() for item in read_labelled_set(shared_data / "waveforms") if item.house == "hfhad")
    recording = next(each for each in items if each.current.std() > 2)
    design = Design(CLASSIFIER, MODEL, PLAN)
    run = verify_standalone(recording, design, **CALIBRATION, clock_hz=LINK["clock_hz"], baud=LINK["baud"])
    assert run.matches
    assert run.rate == 500_000 / 78
    one_wrong_bit = run.received[:-1] + bytes([run.received[-1] ^ 1])
    faults = ({"received": one_wrong_bit}, {"violations": Violation(1)}, {"received": b"", "frames": []})
    assert not any(replace(run, **fault).matches for fault in faults)

    results = list(read_serial([run.received[5:]], classes=3))
    assert results == run.expected[1:]
    assert len(results) >= 5
    readings = dict(zip(READINGS, results[-1].readings, strict=True))
    last = slice(-3 * 128, None)
    assert readings["volts"] == pytest.approx(recording.voltage[last].std(), rel=0.02)
    assert readings["amperes"] == pytest.approx(recording.current[last].std(), rel=0.05)


def test_a_house_is_watched_from_the_converters_pins_to_the_serial_line_through_dips_and_an_outage():
    times = np.arange(7000) / LINK["rate"]
    voltage = 325 * np.sin(2 * np.pi * 50 * times)
    for start, samples in ((4000, 192), (4500, 40), (4900, 1300)):
        voltage[start : start + samples] = 0
    recording = Recording(voltage, -voltage / 529 * np.where(times < 0.3, 1, 6), LINK["rate"])
    model = replace(MODEL, settings=replace(SETTINGS, current_lead_s=5e-5))
    design = Design(CLASSIFIER, model, PLAN, Watch(reversed=True))
    run = verify_standalone(recording, design, **CALIBRATION, clock_hz=LINK["clock_hz"], baud=100_000)
    assert run.matches
    assert list(read_frames([run.received])) == run.frames
    assert any(result.flags == Flags.NO_MAINS for result in run.expected)
    houses = [result.house for result in run.expected if result.house]
    assert next(house.watts(house.step) for house in houses if house.onset) == pytest.approx(500, rel=0.02)

    first, last = run.frames[0].tally.samples, run.frames[-1].tally.samples
    joules = -recording.voltage[first:last] @ recording.current[first:last] / run.rate
    assert sum(tick.imported_j for tick in line_ticks(run.frames)) == pytest.approx(joules, rel=0.005)


def test_the_fastest_mains_leaves_a_gap_before_each_packet_and_faults_light_their_lamps():
    voltage, current = np.concatenate(
        [
            np.zeros((2, 1000), int),
            codes(6400, 69.5, periods=10, volts=200, amperes=200),
            codes(6400, 69.5, periods=10, volts=200),
        ],
        axis=1,
    )
    run = StandaloneSimulation(MODEL, PLAN, **LINK).run(voltage // 16 + 2048, current // 16 + 2048)
    assert run.matches
    assert run.expected[0].flags == Flags.NO_MAINS
    assert run.lamps[:2] == [{"beat", "no_mains"}, {"clipped"}]
    assert run.lamps[-1] <= {"beat"}

    byte_times = run.starts_s.reshape(len(run.expected), -1) * LINK["baud"] / 10
    assert np.diff(byte_times).max() < 1.01
    assert (byte_times[1:, 0] - byte_times[:-1, -1]).min() >= 1 + GAP_BYTES


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"baud": 9600}, "cannot keep up .* --baud to 25000 or more"),
        ({"baud": 50_000, "watching": True}, "cannot keep up"),
        ({"baud": 115_200}, "cannot be divided down to 115200 baud"),
        ({"baud": 0}, "cannot be divided down to 0 baud"),
        ({"rate": 0}, "takes 4000 to 50000 samples a second"),
        ({"clock_hz": 192_000, "baud": 19_200}, r"needs \d+ cycles a sample, and has 30"),
    ],
)
def test_settings_that_would_lose_something_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        Pace.of(MODEL, PLAN, **LINK | changes)
