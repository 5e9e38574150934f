"""Each stage against its golden twin, with gaps, stalls and a reset, which the whole core never gives it."""

import numpy as np
import pytest
import streams
from amaranth.sim import Simulator
from waves import codes

from nilm_fpga.golden.frontend.image import draw
from nilm_fpga.golden.frontend.settings import Settings
from nilm_fpga.golden.frontend.windows import windows
from nilm_fpga.golden.meter.harmonics import period_sums
from nilm_fpga.hdl.frontend.core import FrontEnd
from nilm_fpga.hdl.frontend.formats import packed_registers
from nilm_fpga.hdl.frontend.framing import FindCrossings
from nilm_fpga.hdl.frontend.image import Canvas, Scale, Trace
from nilm_fpga.hdl.meter.harmonics import PeriodSums

REGISTERS = Settings(periods=2, current_lead_s=3e-4).registers(4000)
CODES = codes(4000, 60, periods=3.3, amperes=-3, dirt=0.02)
WINDOW = next(windows(*CODES, REGISTERS))
POINTS = [{"voltage": int(v), "current": int(i)} for v, i in zip(WINDOW.voltage, WINDOW.current, strict=True)]


@pytest.mark.parametrize("cycles", [150, 900])
def test_the_mean_period_after_a_reset_in_mid_window(cycles):
    beats = [{"data": int(v & 0xFFFF | (i & 0xFFFF) << 16), "last": 0} for v, i in zip(*CODES, strict=True)]
    stage = FrontEnd()
    held = [(stage.registers.as_value(), packed_registers(REGISTERS))]
    got = streams.payloads(
        stage, beats, 128, (0.6, 0.6), before_reset=(beats * 5)[:cycles], held=held, patience=6600
    )
    assert [{"voltage": point.voltage, "current": point.current} for point in got] == POINTS


def test_the_image_after_a_reset_in_mid_drawing():
    stage = streams.Chain(Scale(size=12), Trace(), Canvas(size=12))
    other = [{"voltage": n, "current": n * 37 % 128} for n in range(128)]
    got = streams.payloads(stage, POINTS, 144, (0.6, 0.6), before_reset=other * 40, patience=9000)
    assert got == draw(WINDOW.voltage, WINDOW.current, 12).ravel().tolist()


def test_the_sums_of_two_periods():
    got = streams.payloads(
        PeriodSums(), POINTS * 2, 26, (0.6, 0.02), before_reset=POINTS + POINTS[:9], patience=600
    )
    assert got == list(period_sums(WINDOW.voltage, WINDOW.current).values()) * 2


@pytest.mark.parametrize("phase", [0, 1, 2, 4])
def test_framing_follows_a_change_of_rate_in_mid_stream(phase):
    stage, found = FindCrossings(), []

    async def drive(ctx):
        ctx.set(stage.o.ready, 1)
        ctx.set(stage.i.valid, 1)
        for rate, periods in ((10_000, 1.5), (4_000, 6)):
            ctx.set(stage.registers.as_value(), packed_registers(Settings().registers(rate)))
            found.clear()
            for number, code in enumerate(codes(rate, periods=periods, phase=phase)[0].tolist()):
                ctx.set(stage.i.payload, {"voltage": code << 2, "live": 1})
                await ctx.tick()
                found.extend([number] * ctx.get(stage.o.payload.crossing.boundary))

    simulator = Simulator(stage)
    simulator.add_clock(1e-8)
    simulator.add_testbench(drive)
    simulator.run()
    assert np.diff(found[-5:]).tolist() == [80] * 4
