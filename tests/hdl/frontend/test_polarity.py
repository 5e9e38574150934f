import numpy as np
import pytest
from front_end_beats import point_beats, registers_with
from timeline import Timeline, gaps, spaced

from nilm_fpga.golden.frontend.settings import LEVEL, LEVEL_BITS, POINTS
from nilm_fpga.golden.frontend.windows import MainsWindow, oriented, polarised
from nilm_fpga.hdl.frontend.formats import packed_registers
from nilm_fpga.hdl.frontend.polarity import ENERGY_BITS, CorrectPolarity


def with_power(power):
    """A period of large values whose products sum to exactly `power`."""
    v, i = np.random.default_rng(abs(power)).integers(-LEVEL.max, LEVEL.max, (2, POINTS // 2 - 1))
    high, low = divmod(power, LEVEL.max)
    return np.r_[LEVEL.max, v, v, 1], np.r_[high, i, -i, low]


def check(cases, gap=0, **changes):
    """Each case is (voltage, current, the register `no_load`). Gives the flag `no_load` of each."""
    stage, expected, flags = CorrectPolarity(), [], []
    timeline, start = Timeline(stage), 151
    timeline.send(stage.i, range(POINTS), point_beats(*with_power(-5)))
    timeline.send(stage.i, range(145, 150), point_beats(*with_power(-5))[:5])
    timeline.reset(150)
    seen = timeline.watch(stage.o, since=start)
    for voltage, current, no_load in cases:
        registers, cycles = registers_with(no_load=no_load, **changes), spaced(start, POINTS, gap=gap)
        timeline.set(start, stage.registers.as_value(), packed_registers(registers))
        timeline.send(stage.i, cycles, point_beats(voltage, current))
        _, current, flag = polarised(voltage, current, registers)
        window = oriented(MainsWindow(0, flag, None, 0, None, voltage, current), registers)
        due = cycles[-1] + stage.latency + np.arange(POINTS)
        expected += zip(due, point_beats(window.voltage, window.current), strict=True)
        timeline.expect(due[-1], stage.no_load, bool(flag))
        flags, start = [*flags, bool(flag)], due[-1] + 1
    timeline.run(9)
    assert seen == expected
    return flags


@gaps
def test_the_current_is_negated_only_for_a_power_below_zero(gap):
    check([(*with_power(power), 1) for power in (-1, 0, 1)], gap)


@pytest.mark.parametrize("changes", [{}, {"orient": 0}, {"least_step": 1}, {"least_step": 2**27}])
def test_both_channels_are_negated_if_the_voltage_begins_below_zero_and_only_if_asked(changes):
    voltage, current = with_power(2**39)
    cases = [(np.r_[first, voltage[1:-1], -1 - first], current, 1) for first in (-1, 0, -1)]
    check([*cases, (-voltage, current, 1), (-voltage, -current, 1)], **changes)


def test_no_load_is_a_power_just_under_the_register_in_either_direction():
    cases = [
        (*with_power(sign * ((no_load << 2 * LEVEL_BITS) + excess)), no_load)
        for sign, no_load in ((1, 1000), (-1, 1000), (-1, 2**31))
        for excess in (-1, 0)
    ]
    assert check(cases) == [True, False] * 3


def test_the_largest_power_in_either_direction():
    full = np.full(POINTS, LEVEL.max)
    assert check([(full, full, 2**32 - 1), (full, -full, 2**32 - 1)]) == [False, False]
    assert (POINTS * LEVEL.max**2).bit_length() + 1 == ENERGY_BITS
