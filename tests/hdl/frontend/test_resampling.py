import numpy as np
from front_end_beats import CHANNEL_BEATS, marked_beats, registers_with, square_wave
from timeline import Timeline, spaced, timed
from waves import codes, measured_codes

from nilm_fpga.golden.frontend.alignment import align
from nilm_fpga.golden.frontend.framing import boundaries
from nilm_fpga.golden.frontend.settings import CODE, TIME_BITS, Settings
from nilm_fpga.golden.frontend.windows import windows
from nilm_fpga.golden.plan.classifier.latency import BOUNDARY
from nilm_fpga.hdl.frontend.resampling import Resample


def check(waves, registers, *, pace, gap=0, reset_after=0):
    """Gives the number of windows. A reset comes `reset_after` cycles into an earlier window's sweep."""
    stage, beats = Resample(), marked_beats(*waves, registers)
    timeline, start = Timeline(stage), reset_after + 21
    marks = [{"opens": 1}, {"period": 1, "first": 1, "closes": 1}]
    timeline.send(stage.i, [0, 20], [{"crossing": {"boundary": 1}, "marks": each} for each in marks])
    timeline.reset(start - 1)
    timeline.send(stage.i, cycles := spaced(start, len(beats), pace=pace, gap=gap), beats)
    boundary, period, closes = (
        cycles[[bool(beat[part][mark]) for beat in beats]]
        for part, mark in (("crossing", "boundary"), ("marks", "period"), ("marks", "closes"))
    )
    found, expected = list(windows(*waves, registers)), []
    for window, close, following in zip(found, closes, [*closes[1:], cycles[-1] + 300], strict=True):
        expected += timed(close + stage.latency + CHANNEL_BEATS, window.areas.ravel())
        timeline.expect(close + stage.latency, stage.duration, window.duration)
        timeline.expect(following, stage.duration, window.duration)
    areas, fractions = (timeline.watch(port, since=start) for port in (stage.o, stage.fraction.o))
    swept = timeline.record(stage.swept, since=start)
    timeline.run(9)
    times = boundaries(align(*waves, registers).voltage, registers)
    assert fractions == timed(boundary + BOUNDARY, -times % (1 << TIME_BITS))
    assert areas == expected
    assert swept == list(period + stage.latency + CHANNEL_BEATS[-1])
    return len(found)


def test_a_measured_recording_with_gaps(shared_data):
    waves, rate = measured_codes(shared_data, 700)
    assert check(waves, Settings(periods=2).registers(rate), pace=2, gap=2, reset_after=200) == 2


def test_a_sample_in_every_cycle_around_the_end_of_the_ring():
    waves = codes(20_000, 61, periods=7.5, dirt=0.02)
    assert (
        check(waves, Settings(periods=3, current_lead_s=1e-4).registers(20_000), pace=1, reset_after=4) == 2
    )


def test_boundaries_during_a_sweep_and_a_window_that_is_abandoned():
    rng, voltage = np.random.default_rng(0), square_wave([300, 40, 40, 301, 302, 36, 50]) // 2
    waves = voltage + rng.integers(-99, 99, len(voltage)), rng.integers(CODE.min, CODE.max, len(voltage))
    registers = registers_with(box=3, periods=2, shortest=280, longest=320)
    assert check(waves, registers, pace=1, reset_after=12) == 1


def test_the_longest_periods_at_full_scale():
    voltage, registers = (
        square_wave([1190] * 2),
        registers_with(box=3, periods=2, longest=1190, watchdog=9999),
    )
    assert check((voltage, ~voltage), registers, pace=1) == 1
