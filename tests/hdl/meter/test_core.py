import numpy as np
from front_end_beats import point_beats, square_wave
from timeline import Timeline, spaced, timed
from waves import measured_codes

from nilm_fpga.golden.frontend.settings import CODE, POINTS, Settings
from nilm_fpga.golden.frontend.windows import windows
from nilm_fpga.golden.meter.formulas import MOMENTS
from nilm_fpga.golden.meter.meter import meter
from nilm_fpga.golden.plan.classifier.timing import meter_cycles
from nilm_fpga.hdl.frontend.formats import packed_registers
from nilm_fpga.hdl.meter.core import Meter


def check(waves, registers, *, gap, reset_after):
    """Compares every stage's values and cycles for the first window, and gives the golden ones."""
    window, stage = next(windows(*waves, registers)), Meter()
    timeline, points, start = Timeline(stage), point_beats(window.voltage, window.current), reset_after + 1
    timeline.set(0, stage.registers.as_value(), packed_registers(registers))
    timeline.set(0, stage.totals, list(window.totals))
    timeline.set(0, stage.duration, window.duration)
    timeline.send(stage.i, range(POINTS)[:reset_after], points[::-1][:reset_after])
    timeline.reset(reset_after)
    timeline.send(stage.i, cycles := spaced(start, POINTS, gap=gap), points)
    seen = {name: timeline.watch(tap, since=start) for name, tap in stage.taps.items()}
    metered, due = meter(window, registers), meter_cycles(cycles[-1])
    timeline.run(due["readings"][0] - cycles[-1] + 9)

    assert seen["period_sums"] == timed(due["period_sums"], list(metered.sums.values()))
    assert seen["logarithms"] == timed(due["logarithms"], metered.logarithms)
    assert seen["features"] == timed(due["features"], [metered.features])
    assert seen["readings"] == timed(due["readings"], [metered.readings.view(np.uint32)])
    return metered, dict(zip(MOMENTS, metered.logarithms, strict=True))


def test_a_measured_motor_whose_current_lags_and_peaks_below_its_mean(shared_data):
    (voltage, current), rate = measured_codes(shared_data, 700)
    current[200] -= 5000
    metered, logarithms = check(
        (voltage, current), Settings(periods=2).registers(rate), gap=2, reset_after=200
    )
    assert metered.named["vars"] > 0
    assert logarithms["peak"] > logarithms["above"]


def test_the_largest_window_of_a_full_scale_current_that_leads_and_peaks_above_its_mean():
    voltage = square_wave([1190] * 34)
    current = np.where((np.roll(voltage, -100) > 0) & (np.roll(voltage, -300) > 0), CODE.max, CODE.min)
    metered, logarithms = check(
        (voltage, current), Settings(periods=32).registers(50_000), gap=0, reset_after=9
    )
    assert metered.named["vars"] < 0
    assert logarithms["peak"] == logarithms["above"]
