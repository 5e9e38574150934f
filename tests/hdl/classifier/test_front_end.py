import numpy as np
from front_end_beats import code_beats, point_beats, registers_with, square_wave
from timeline import Timeline, spaced, timed
from waves import codes

from nilm_fpga.golden.flags import Flags
from nilm_fpga.golden.frontend.alignment import align
from nilm_fpga.golden.frontend.framing import boundaries
from nilm_fpga.golden.frontend.settings import CODE, SAMPLE, TIME_BITS
from nilm_fpga.golden.frontend.windows import oriented, windows
from nilm_fpga.golden.house.watcher import Watcher
from nilm_fpga.golden.plan.classifier import latency
from nilm_fpga.golden.plan.classifier.timing import MEAN_PERIOD_CYCLES
from nilm_fpga.hdl.classifier.front_end import FrontEnd
from nilm_fpga.hdl.frontend.formats import packed_registers

START = 200


def after_a_reset(registers):
    """A front end, and a timeline on which a reset has cut off its first window by the cycle `START`."""
    stage = FrontEnd()
    timeline = Timeline(stage)
    timeline.set(0, stage.registers.as_value(), packed_registers(registers))
    timeline.send(stage.i, range(START - 1), code_beats(*codes(4000, lag=-1))[: START - 1])
    timeline.reset(START - 1)
    return stage, timeline


def test_a_clipped_window_with_no_load_from_samples_with_gaps():
    registers = registers_with(periods=1, current_delay=77, least_step=9, reading_samples=50, no_load=2**31)
    voltage, current = codes(4000, periods=2, amperes=-3, dirt=0.02)
    current[90] = CODE.max
    (stage, timeline), (window,) = after_a_reset(registers), windows(voltage, current, registers)
    timeline.send(stage.i, cycles := spaced(START, len(voltage), gap=2), code_beats(voltage, current))
    due = cycles[window.last_sample] + MEAN_PERIOD_CYCLES
    house = Watcher()(window, registers)[1].packed()
    for port, value in [
        (stage.totals, list(window.totals)),
        (stage.duration, window.duration),
        (stage.house, int.from_bytes(house, "little")),
        (stage.flags, Flags.CLIPPED | Flags.NO_LOAD),
        (stage.watching, 1),
        (stage.blank, 0),
    ]:
        timeline.expect(due[-1], port, value)
    seen, aligned = (timeline.watch(port, since=START) for port in (stage.o, stage.taps["aligned"]))
    ended = timeline.record(stage.ended, since=START)
    timeline.run(9)

    period = oriented(window, registers)
    assert seen == list(zip(due, point_beats(period.voltage, period.current), strict=True))
    assert ended == [cycles[window.last_sample] + latency.ADMITTED + latency.BLANK]
    v, i, _, skipped, _ = align(voltage, current, registers)
    assert aligned == timed(
        cycles[skipped:] + latency.ALIGN, v % 2**SAMPLE.bits | i % 2**SAMPLE.bits << SAMPLE.bits
    )


def test_the_sample_that_ends_the_next_result_waits_for_done_and_none_is_lost():
    registers = registers_with(watchdog=60)
    stage, timeline = after_a_reset(registers)
    beats = code_beats(*np.zeros((2, 170), int)) + code_beats(*np.zeros((2, 5), int))
    timeline.offer(stage.i, START, beats)
    for cycle in (done := [START + 300, START + 400, START + 420]):
        timeline.pulse(cycle, stage.done)
    timeline.expect(done[0], stage.i.ready, 0)
    timeline.expect(done[0], stage.blank, 1)
    timeline.expect(done[0], stage.watching, 0)
    ended, admitted = (
        timeline.record(stage.ended, stage.flags, since=START),
        timeline.watch(stage.admitted, since=START),
    )
    timeline.run(30)
    released = [START + 60 + latency.ADMITTED, *(cycle + 1 + latency.ADMIT_SAMPLE for cycle in done[:2])]
    flags = [Flags.NO_MAINS, Flags.NO_MAINS, Flags.SHORT_FRAME]
    assert ended == timed(np.add(released, latency.BLANK), flags)
    assert len(admitted) == len(beats)


def test_close_boundaries_and_short_periods_wait_their_turn():
    registers = registers_with(box=3, periods=3, shortest=20, longest=40)
    voltage = square_wave([6, 7, 6, 8, 25, 26, 27, 28]) // 2
    voltage += np.arange(len(voltage)) ** 2 % 999
    (stage, timeline), (window,) = after_a_reset(registers), windows(voltage, voltage // 3, registers)
    timeline.offer(stage.i, START, code_beats(voltage, voltage // 3))
    fractions, areas = (timeline.watch(stage.taps[name], since=START) for name in ("boundaries", "areas"))
    periods = timeline.record(stage.admitted.valid & stage.admitted.payload.marks.period, since=START)
    points = timeline.record(stage.o.valid, stage.flags, since=START)
    timeline.run(3 * latency.PERIOD_PACE + MEAN_PERIOD_CYCLES[-1] + 99)
    assert points[-1][1] == window.flags == 0
    times = boundaries(align(voltage, voltage, registers).voltage, registers)
    assert np.diff(times).min() >> TIME_BITS < latency.BOUNDARY_PACE
    assert [value for _, value in fractions] == (-times % (1 << TIME_BITS)).tolist()
    assert [value for _, value in areas] == window.areas.ravel().tolist()
    assert np.diff(periods).tolist() == [latency.PERIOD_PACE] * 3
