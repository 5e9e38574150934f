import numpy as np
import pytest
from front_end_beats import registers_with
from timeline import Timeline

from nilm_fpga.golden.flags import Flags
from nilm_fpga.golden.frontend.settings import LEVEL, POINTS
from nilm_fpga.golden.frontend.windows import MainsWindow, polarised
from nilm_fpga.golden.house import watcher as golden
from nilm_fpga.golden.plan.classifier.latency import COUNT_READING, LEVEL_PACE, WATCHER_PACE
from nilm_fpga.hdl.frontend.formats import packed_registers
from nilm_fpga.hdl.house.watcher import Watcher

SQUARE = np.repeat([1, -1], 4)  # a period of eight points


def resistive(voltage, *currents):
    """Square waves, with a ripple that draws no power and tells every point and window from the others."""
    ripples = np.random.default_rng(0).integers(1, 999, (len(currents), 4)).repeat(2, axis=1) * ([1, -1] * 4)
    return [
        (voltage * SQUARE, each * SQUARE + ripple) for each, ripple in zip(currents, ripples, strict=True)
    ]


def check(periods, *, pause_before=None, **changes):
    """Each period is (voltage, current). Gives the golden onsets, and the currents that the RTL gave.

    `least_step` is 0 for the period before the one numbered `pause_before`.
    """
    points = len(periods[0][0])
    stage, twin = Watcher(points=points), golden.Watcher()
    timeline, start, expected, due, onsets = Timeline(stage), 31, [], [], []
    timeline.send(stage.i, [0, LEVEL_PACE], [-5000, 7000])
    timeline.reset(30)
    timeline.expect(31, stage.watching, 0)
    for number, (voltage, current) in enumerate(periods):
        paused = number + 1 == pause_before
        settings = {"least_step": 0 if paused else 16, "reading_samples": 280} | changes
        registers, duration = registers_with(**settings), 5000 + number
        window = MainsWindow(0, Flags(0), None, duration, None, voltage, current)
        window, figures = twin(window, registers)
        if paused:
            twin = golden.Watcher()
            figures = figures._replace(step=0, onset=0, reading=0, readings=0, imported=0, exported=0)
            window = MainsWindow(0, Flags(0), None, duration, None, voltage, current)

        cycles = start + 3 + LEVEL_PACE * np.delete(np.arange(2 * points + 1), points)
        timeline.set(start, stage.registers.as_value(), packed_registers(registers))
        timeline.set(start, stage.duration, duration)
        timeline.send(stage.i, cycles, [*voltage.tolist(), *current.tolist()])
        due += list(cycles[-1] + stage.latency + WATCHER_PACE * np.arange(points))
        start = max(due[-1], cycles[-1] + LEVEL_PACE + 3 + COUNT_READING) + 1
        timeline.expect(start - 1, stage.figures, int.from_bytes(figures.packed()[4:], "little"))
        timeline.expect(start - 1, stage.watching, not paused)
        expected, onsets = [*expected, window], [*onsets, figures.onset]
    seen = timeline.watch(stage.o)
    timeline.run(9)

    assert [cycle for cycle, _ in seen] == due
    pairs = np.array([[pair["voltage"], pair["current"]] for _, pair in seen]).reshape(-1, points, 2)
    for (voltage, current), window, onset in zip(pairs.swapaxes(1, 2), expected, onsets, strict=True):
        # The golden twin also corrects the polarity of an event's current.
        current = polarised(voltage, current, registers)[1] if onset else current
        assert (voltage.tolist(), current.tolist()) == (window.voltage.tolist(), window.current.tolist())
    return onsets, pairs[:, :, 1]


def test_an_event_subtracts_the_window_before_the_last_or_that_of_the_last_event():
    onsets, _ = check(resistive(2**16, 0, 0, 1, 2, 900, 900, 900, -500, -500, -500), reversed=1)
    assert onsets == [0] * 6 + [2, 0, 0, 2]


def test_the_reference_is_turned_by_half_a_period_if_the_voltage_now_begins_below_zero():
    rng = np.random.default_rng(0)
    voltage, periods = np.array([0, 3, 4, 3, 0, -3, -4, -3]) << 16, []
    for first, gain in [
        (0, 1),
        (-1, 1),
        (0, 2),
        (0, 2),
        (0, 2),
        (-1, 1),
        (0, 1),
        (-1, 1),
        (0, 3),
        (0, 3),
        (0, 3),
    ]:
        periods.append((np.r_[first, voltage[1:]], gain * voltage // 99 + np.r_[rng.integers(999), [0] * 7]))
    assert check(periods)[0] == [0] * 4 + [2, 0, 0] * 2 + [2]


def test_the_step_saturates_just_beyond_the_range_of_a_level_in_both_directions():
    before = np.array([-1, -1, -1, -1, 1, 1, 1, 1]) << 19
    steps = np.array([-1, 0, 1, 2**19]) + LEVEL.max
    after = before + np.r_[steps, -steps]
    onsets, currents = check([(2**12 * SQUARE, current) for current in [before] * 2 + [after] * 3])
    assert onsets[-1] == 2
    assert currents[-1].tolist() == [sign * (LEVEL.max - less) for sign in (1, -1) for less in (1, 0, 0, 0)]


@pytest.mark.parametrize("sign", [1, -1], ids=["import", "export"])
def test_an_event_needs_a_change_in_conductance_of_over_a_256th(sign):
    """At this voltage the conductance is four times the current, so it must change by over 100."""
    heater = resistive(2**16, 6400, 6400) + resistive(2**17, 12_800) + resistive(2**16, 6425, *[6426] * 3)
    assert check([(voltage, sign * current) for voltage, current in heater])[0] == [0] * 6 + [2]


def test_the_conductance_saturates_at_64_and_with_no_voltage():
    """So no change is seen between those, or from just under 64, but one is seen from 63."""
    dead = [(SQUARE, 2**19 * SQUARE)]
    currents = [2**18 - 512, 2**18 - 512, 2**18, 2**19, 200 << 12]
    assert check(resistive(2**12, *currents) + dead * 3 + resistive(2**12, *[63 << 12] * 3))[0] == [
        0
    ] * 10 + [2]
    assert check(resistive(2**12, *[33 << 12] * 2, *[40 << 12] * 3))[0] == [0] * 4 + [2]


def test_a_least_step_of_zero_stops_events_and_clears_the_counters_and_the_history():
    onsets, _ = check(resistive(2**16, -70, -70, 900, 900, 900, 50, 50, 700, 700, 700), pause_before=5)
    assert onsets == [0] * 9 + [2]


def test_the_largest_power_and_mean_square_over_a_whole_period():
    square = np.repeat([1, -1], POINTS // 2) * (2**19 - 1)
    assert check([(square, -square)], least_step=2**27)[0] == [0]
