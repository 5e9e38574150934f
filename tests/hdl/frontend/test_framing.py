import numpy as np
import pytest
from front_end_beats import aligned_beats, crossed_beats, live, marked_beats, registers_with, square_wave
from timeline import Timeline, gaps, spaced
from waves import codes

from nilm_fpga.golden.frontend.settings import CODE, Settings
from nilm_fpga.hdl.frontend.formats import packed_registers
from nilm_fpga.hdl.frontend.framing import FindCrossings, MarkWindows

FILLING = {"voltage": 9999, "current": 0, "clipped": 0, "live": 0, "last": 0}


def run(stage, registers, interrupted, beats, gap, **options):
    """Sends `beats` after a reset has cut off `interrupted`. Gives their due cycles, and what came out."""
    timeline, start = Timeline(stage), len(interrupted) + 8
    timeline.set(0, stage.registers.as_value(), packed_registers(registers))
    timeline.send(stage.i, spaced(4, len(interrupted)), interrupted, **options)
    timeline.reset(start - 4)
    timeline.send(stage.i, cycles := spaced(start, len(beats), gap=gap), beats, **options)
    seen = timeline.watch(stage.o, since=start - 3)
    timeline.run(2 * stage.latency)
    assert [cycle for cycle, _ in seen] == list(cycles + stage.latency)
    return seen


def check_crossings(voltages, registers, gap=0):
    """Every second recording begins with a sample that is not live."""
    beats, expected = [], []
    for number, voltage in enumerate(voltages):
        beats += [FILLING] * (number % 2) + aligned_beats(voltage, -voltage // 2, registers)
        expected += crossed_beats(voltage, -voltage // 2, registers)
    seen = run(FindCrossings(), registers, beats[:25], beats, gap)
    assert [beat for _, beat in seen if beat["sample"]["live"]] == expected
    assert not any(beat["crossing"]["boundary"] for _, beat in seen if not beat["sample"]["live"])
    assert any(beat["crossing"]["boundary"] for beat in expected)


@gaps
@pytest.mark.parametrize(("box", "hysteresis"), [(3, 3), (4, 0), (5, 6)])
def test_crossings_of_a_filter_that_often_sits_on_zero_and_on_the_hysteresis(box, hysteresis, gap):
    rng = np.random.default_rng(box)
    lengths = [150, *range(1, 2 * box + 3), *rng.integers(15, 30, 8)]
    voltages = [rng.integers(-2, 3, length) + 100 for length in lengths]
    check_crossings(voltages, registers_with(box=box, hysteresis=hysteresis), gap)


@pytest.mark.parametrize("box", [3, 255])
def test_the_framing_filter_does_not_wrap_at_full_scale(box):
    voltage = np.repeat([CODE.min, CODE.max, CODE.min, CODE.max], box)
    check_crossings([voltage], registers_with(box=box, hysteresis=box * (CODE.max - CODE.min) - 1))


@pytest.mark.parametrize("phase", [0, 2])
def test_crossings_follow_a_change_of_rate_in_mid_stream(phase):
    stage = FindCrossings()
    timeline, start = Timeline(stage), 0
    for rate, periods in ((10_000, 1.4), (4_000, 4)):
        registers = Settings().registers(rate)
        beats = aligned_beats(*codes(rate, periods=periods, phase=phase), registers)[:-1]
        timeline.set(start, stage.registers.as_value(), packed_registers(registers))
        timeline.send(stage.i, spaced(start, len(beats)), beats)
        start += len(beats)
    found = timeline.record(stage.o.payload.crossing.boundary)
    timeline.run(2 * stage.latency)
    assert np.diff(found[-3:]).tolist() == [80, 80]


def check_windows(voltages, gap=0, **changes):
    """Gives how many samples got each mark."""
    registers = registers_with(**{"box": 3, "shortest": 16, "longest": 20, "watchdog": 999} | changes)
    beats, expected = [], []
    for number, voltage in enumerate(voltages):
        beats += [{"sample": FILLING}] * (number % 2) + crossed_beats(voltage, voltage // 3, registers)
        expected += marked_beats(voltage, voltage // 3, registers)
    seen = run(MarkWindows(), registers, beats[:55], beats, gap, idle={"sample": {"live": 1, "last": 1}})
    assert not any(beat["marks"]["ends"] for _, beat in seen if not beat["sample"]["live"])
    assert [beat for _, beat in live(seen)] == expected
    return {name: sum(beat["marks"][name] for beat in expected) for name in expected[0]["marks"]}


@gaps
@pytest.mark.parametrize(("periods", "closed"), [(1, 9), (2, 4), (3, 2)])
def test_a_period_just_too_short_or_too_long_restarts_the_window(periods, closed, gap):
    marks = check_windows([square_wave([16, 17, 15, 19, 20, 16, 20, 21, 18, 18, 18])], gap, periods=periods)
    assert (marks["period"], marks["closes"]) == (9, closed)


def test_the_largest_window():
    assert check_windows([square_wave([16] * 33)], periods=32)["closes"] == 1


def test_the_longest_period_and_a_silence_that_would_wrap_to_a_valid_one():
    voltage = square_wave([2047, 2048, 4096 + 18, 18])
    assert check_windows([voltage], periods=1, longest=2047, watchdog=2**16 - 1)["period"] == 2


@gaps
@pytest.mark.parametrize(("watchdog", "lost"), [(48, True), (49, False), (50, False)])
def test_the_watchdog_spares_a_window_that_closes_on_its_last_sample(watchdog, lost, gap):
    """The first window closes with sample 49, and the next recording counts afresh."""
    marks = check_windows([square_wave([18] * 5)] * 2, gap, periods=2, watchdog=watchdog)
    assert bool(marks["no_mains"]) == lost


@pytest.mark.parametrize("watchdog", [1, 2, 3, 13, 31, 36])
def test_the_watchdog_on_a_boundary_and_at_its_least(watchdog):
    assert check_windows([square_wave([18] * 6)] * 2, periods=2, watchdog=watchdog)["no_mains"]


def test_a_recording_ends_with_a_result_only_if_it_has_had_none():
    short, whole = square_wave([18]), square_wave([18, 18])
    voltages = [short, whole, short[:1], whole[:50], short, whole[:49]]
    marks = check_windows(voltages, periods=2)
    assert (marks["ends"], marks["closes"]) == (6, 2)
