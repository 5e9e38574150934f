import numpy as np
import pytest
from amaranth import Module
from amaranth.lib import wiring
from amaranth.sim import Simulator

from nilm_fpga.golden.converter import Ad7606Pace
from nilm_fpga.golden.errors import InputError
from nilm_fpga.hdl.bus.ad7606 import Ad7606
from nilm_fpga.sim.ad7606 import Ad7606Chip, Ad7606Fault

CODES = [[-32768, 32767, -1, 0, 1, 0x25A3, -0x43F1, 77], [5, 6, 7, 8, -5, -6, -7, -8]]
ZEROS = [0] * 8


def quickest(clock_hz=1_000_000, oversampling=1):
    pace = Ad7606Pace.of(clock_hz, 1000)
    return pace._replace(sample_cycles=pace.least_cycles(oversampling))


def convert(codes, pace=None, *, faults=None, **chip):
    """Gives each sample's codes, or None where the converter is absent. `faults` are by sample."""
    m, pace, samples = Module(), pace or quickest(), []
    m.submodules.controller = controller = Ad7606(settling=2)
    m.submodules.chip = chip = Ad7606Chip(clock_hz=pace.clock_hz, **chip)
    wiring.connect(m, controller.pins, chip.pins)

    async def drive(ctx):
        ctx.set(controller.sample_cycles, pace.sample_cycles)
        ctx.set(controller.sclk_cycles, pace.sclk_cycles)
        await ctx.tick().repeat(2 * pace.sample_cycles + 3)
        assert ctx.get(controller.pins.convst)
        for number, each in enumerate(codes):
            ctx.set(chip.i.payload, [code % 2**16 for code in each])
            ctx.set(chip.faults, (faults or {}).get(number, 0))
            await ctx.tick().repeat(pace.sample_cycles)
        await ctx.tick().repeat(2)
        assert not ctx.get(chip.violations)

    async def listen(ctx):
        cycles = []
        async for _, _, valid, payload, absent in ctx.tick().sample(
            controller.o.valid, controller.o.payload, controller.absent
        ):
            cycles.append(valid)
            if valid:
                assert len(cycles) == (len(samples) + 3) * pace.sample_cycles + 4
                assert not absent or list(payload) == ZEROS
                samples.append(None if absent else list(payload))

    simulator = Simulator(m)
    simulator.add_clock(1e-8)
    simulator.add_testbench(drive)
    simulator.add_testbench(listen, background=True)
    simulator.run()
    return samples


@pytest.mark.parametrize(("clock_hz", "oversampling"), [(1_000_000, 16), (16_000_000, 1), (100_000_000, 1)])
def test_codes_come_at_the_shortest_period_within_the_data_sheets_limits(clock_hz, oversampling):
    assert convert(CODES, quickest(clock_hz, oversampling), oversampling=oversampling, wire_ns=90) == CODES


def test_the_wires_may_take_99_ns_and_no_more():
    assert convert(CODES[:1], quickest(16_000_000), wire_ns=99) == CODES[:1]
    assert convert(CODES[:1], quickest(16_000_000), wire_ns=100) == [None]


def test_more_oversampling_than_there_is_time_for_is_a_fault():
    assert convert(CODES, quickest(oversampling=8), oversampling=16) == [None] * 2


def test_grounded_inputs_and_idle_clamps_are_not_stuck():
    codes = [ZEROS] * 3 + [[-1] * 8] + [[9, -1, -1, -1, -1, -1, -1, -1]] * 2
    assert convert(codes) == codes


@pytest.mark.parametrize("fault", Ad7606Fault, ids=lambda fault: fault.name)
def test_a_fault_gives_no_sample(fault):
    assert convert(CODES[:1], faults={0: fault}) == [None]


@pytest.mark.parametrize(
    ("level", "expected"), [("HIGH", [[-1] * 8, None, None]), ("LOW", [ZEROS, ZEROS, None])]
)
def test_two_lines_that_stick_together_are_found_after_two_still_samples(level, expected):
    faults = dict.fromkeys(range(1, 4), Ad7606Fault[f"DOUTA_{level}"] | Ad7606Fault[f"DOUTB_{level}"])
    assert convert(CODES * 2, faults=faults) == [CODES[0], *expected]


def test_a_converter_that_comes_back_is_left_to_settle_and_is_reset():
    """It comes back after the reset that its fault caused. Samples 4 and 5 settle, and 6 and 7 reset it."""
    codes = np.arange(80).reshape(10, 8).tolist()
    faults = dict.fromkeys(range(1, 4), Ad7606Fault.UNPLUGGED)
    assert convert(codes, faults=faults) == [codes[0], *[None] * 7, *codes[8:]]


def test_the_pace_names_the_most_oversampling_and_refuses_too_high_a_rate():
    ratios = [Ad7606Pace.of(100e6, rate).oversampling for rate in (4000, 10_000, 16_000, 32_000)]
    assert ratios == [32, 16, 8, 2]
    with pytest.raises(InputError, match=r"at most 44\d+ samples a second, not 50000"):
        Ad7606Pace.of(100e6, 50_000)
