# amaranth: UnusedElaboratable=no
import numpy as np
import pytest
from amaranth import Module
from amaranth.lib import wiring
from streams import high, simulate, trace

from nilm_fpga.hdl.bus.spi import PmodAd1
from nilm_fpga.sim.ad7476a import Ad7476aPair, Violation

COUNTS = [(0, 4095), (4095, 0), (2048, 2047), (0xA5A, 0x3C1)]
CODES = [(-32768, 32752), (32752, -32768), (0, -16), (0x25A0, -0x43F0)]


def convert(clock_hz, sample_cycles, *, real_hz=None, wire_ns=0, plugged=True):
    """Returns the codes, their cycles, the limits broken, and whether the converter seemed absent."""
    m, codes, cycles, ending = Module(), [], [], []
    m.submodules.controller = controller = PmodAd1(clock_hz=clock_hz, sample_cycles=sample_cycles)
    m.submodules.chips = chips = Ad7476aPair(clock_hz=real_hz or clock_hz, wire_ns=wire_ns)
    if plugged:
        wiring.connect(m, controller.pins, chips.pins)
    else:
        m.d.comb += controller.pins.data.eq(0b11)

    async def drive(ctx):
        for cycle in range((len(COUNTS) + 2) * sample_cycles):
            ctx.set(chips.i.payload, COUNTS[len(codes) % len(COUNTS)])
            _, _, valid, payload = await ctx.tick().sample(controller.o.valid, controller.o.payload)
            if valid:
                codes.append((payload.voltage, payload.current))
                cycles.append(cycle)
        ending.extend([Violation(ctx.get(chips.violations)), ctx.get(controller.absent)])

    simulate(m, drive)
    return codes, cycles, *ending


@pytest.mark.parametrize(
    ("clock_hz", "sample_cycles"), [(1_000_000, 36), (12_000_000, 131), (75_000_000, 540)]
)
def test_counts_come_centred_at_the_set_rate_within_the_data_sheets_limits(clock_hz, sample_cycles):
    codes, cycles, violations, absent = convert(clock_hz, sample_cycles, wire_ns=300)
    assert (codes, violations, absent) == (CODES, 0, False)
    assert set(np.diff(cycles)) == {sample_cycles}


def test_the_wires_may_take_360_ns_and_no_more():
    assert convert(10_000_000, 72, wire_ns=360)[0] == CODES
    assert convert(10_000_000, 72, wire_ns=361)[0] != CODES


def test_a_controller_on_too_fast_a_clock_is_caught():
    codes, _, violations, _ = convert(5_000_000, 36, real_hz=60_000_000)
    assert Violation.FAST_CLOCK in violations
    assert codes != CODES


def test_a_missing_converter_is_noticed():
    assert convert(1_000_000, 36, plugged=False)[-1]


def test_a_rate_that_leaves_no_time_to_convert_is_refused():
    with pytest.raises(ValueError, match="takes 540 cycles"):
        PmodAd1(clock_hz=75_000_000, sample_cycles=539)


def test_the_pins_and_the_latency_to_the_cycle_and_a_reset_in_mid_conversion():
    """At 10 MHz, half a period of SCLK is two cycles. The first conversion after the reset is dropped."""
    controller, start = PmodAd1(clock_hz=10_000_000, sample_cycles=80), 101 + 80
    select, clock, valid = trace(
        controller, {}, ["pins.cs_n", "pins.sclk", "o.valid"], start + 160, resets=[100]
    )
    assert select[101:] == [1] * 80 + ([0] * 66 + [1] * 14) * 2
    assert clock[101:] == [1] * 80 + ([1, 1, 0, 0] * 16 + [1] * 16) * 2
    assert high(valid) == [start + 80 + 66]


@pytest.mark.parametrize("line", [0, 1])
@pytest.mark.parametrize(("bit", "absent"), [(0, 0), (1, 1), (3, 1), (4, 0)])
def test_a_one_among_the_last_three_leading_zeros_means_no_converter(line, bit, absent):
    """The first conversion does not count, and the third is sound."""
    driven = {"pins.data": lambda cycle: (cycle in (36 + 2 * bit, 72 + 2 * bit)) << line}
    got = trace(PmodAd1(clock_hz=1_000_000, sample_cycles=36), driven, "absent", 150)
    assert high(got) == list(range(105, 141)) * absent
