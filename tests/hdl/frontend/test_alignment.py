import numpy as np
import pytest
from front_end_beats import aligned_beats, code_beats, registers_with
from timeline import Timeline, gaps, spaced

from nilm_fpga.golden.frontend.alignment import RAIL_MARGIN
from nilm_fpga.golden.frontend.settings import CODE
from nilm_fpga.hdl.frontend.alignment import Align
from nilm_fpga.hdl.frontend.formats import packed_registers

NEAR_RAILS = [
    rail + inwards * distance
    for rail, inwards in ((CODE.min, 1), (CODE.max, -1))
    for distance in (0, RAIL_MARGIN - 1, RAIL_MARGIN, 2 * RAIL_MARGIN)
]


def check(voltage_delay, current_delay, lengths, gap):
    """Sends recordings of these `lengths`, after one that a reset cuts short."""
    stage, rng = Align(), np.random.default_rng(0)
    registers = registers_with(voltage_delay=voltage_delay, current_delay=current_delay)
    timeline, start, expected, ends, sent = Timeline(stage), 10, [], [], []
    timeline.set(0, stage.registers.as_value(), packed_registers(registers))
    timeline.send(stage.i, range(9), code_beats(*np.ones((2, 20), int))[:9])
    timeline.reset(9)
    for length in lengths:
        codes = rng.integers(CODE.min, CODE.max, (2, length))
        codes = np.where(rng.random(codes.shape) < 0.5, rng.choice(NEAR_RAILS, codes.shape), codes)
        cycles, beats = spaced(start, length, gap=gap), aligned_beats(*codes, registers)
        timeline.send(stage.i, cycles, code_beats(*codes))
        expected += zip(cycles[length - len(beats) :] + stage.latency, beats, strict=True)
        sent += list(cycles + stage.latency)
        ends.append(sent[-1])
        start = cycles[-1] + 1
    seen = timeline.watch(stage.o, since=10)
    timeline.run(2 * stage.latency)
    assert [cycle for cycle, _ in seen] == sent
    assert [cycle for cycle, beat in seen if beat["last"]] == ends
    assert [(cycle, beat) for cycle, beat in seen if beat["live"]] == expected


@gaps
@pytest.mark.parametrize("delays", [(0, 0), (0, 1), (0, 63), (0, 64), (0, 65), (1, 0), (3, 145)], ids=str)
def test_delays_around_a_whole_sample(delays, gap):
    check(*delays, [70, 1, 12], gap)


@pytest.mark.parametrize("delays", [(255, 32), (7, 2**14 - 1)], ids=str)
def test_the_longest_delays_past_the_end_of_the_delay_line(delays):
    check(*delays, [540, 260], gap=0)
