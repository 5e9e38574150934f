"""Each stage against its golden twin, with gaps and a reset, which the whole core seldom gives it."""

import numpy as np
import pytest
import streams
from amaranth import Module
from streams import simulate
from waves import codes

from nilm_fpga.golden.frontend.image import DOTS, INK, MAX_DRAWN_SIZE, PIXEL, draw
from nilm_fpga.golden.frontend.settings import Settings
from nilm_fpga.golden.frontend.windows import windows
from nilm_fpga.golden.meter.harmonics import period_sums
from nilm_fpga.golden.plan.classifier.latency import SIDE_PACE
from nilm_fpga.hdl.classifier.front_end import FrontEnd
from nilm_fpga.hdl.frontend.alignment import Align
from nilm_fpga.hdl.frontend.formats import LEVELS, packed_registers
from nilm_fpga.hdl.frontend.framing import FindCrossings, MarkWindows
from nilm_fpga.hdl.frontend.image import Canvas, Scale, Trace
from nilm_fpga.hdl.meter.harmonics import PeriodSums
from nilm_fpga.hdl.stream.ports import Pipe, chain, join

REGISTERS = Settings(periods=2, current_lead_s=3e-4).registers(4000)
CODES = codes(4000, 60, periods=3.3, amperes=-3, dirt=0.02)
WINDOW = next(windows(*CODES, REGISTERS))
POINTS = [{"voltage": int(v), "current": int(i)} for v, i in zip(WINDOW.voltage, WINDOW.current, strict=True)]


class Drawing(Pipe):
    def __init__(self, size):
        self.stages = {"scale": Scale(size=size), "trace": Trace(), "canvas": Canvas(size=size)}
        super().__init__(LEVELS, PIXEL.bits)

    def elaborate(self, platform):
        m = Module()
        join(m, chain(m, self.i, self.stages.items()), self.o)
        return m


@pytest.mark.parametrize("cycles", [150, 900])
def test_the_mean_period_after_a_reset_in_mid_window(cycles):
    beats = [{"data": int(v & 0xFFFF | (i & 0xFFFF) << 16), "last": 0} for v, i in zip(*CODES, strict=True)]
    stage = FrontEnd()
    held = [(stage.registers.as_value(), packed_registers(REGISTERS))]
    got = streams.payloads(
        stage, beats, 128, (0.6, 1), before_reset=(beats * 5)[:cycles], held=held, patience=6600, linger=9
    )
    assert [{"voltage": point.voltage, "current": point.current} for point in got] == POINTS


def test_the_image_and_its_cycle_after_a_reset_in_mid_drawing():
    """The points come slowly, which leaves the canvas its time to wipe."""
    stage, spacing = Drawing(12), MAX_DRAWN_SIZE**2 // len(POINTS)
    other = [{"voltage": n, "current": n * 37 % 128} for n in range(128 + 20)]
    got = streams.run(stage, POINTS, 144, before_reset=other, spacing=spacing, patience=4300, linger=9)
    assert [pixel for _, pixel in got] == draw(WINDOW.voltage, WINDOW.current, 12).ravel().tolist()
    drawing = (len(POINTS) + 1) * SIDE_PACE - 1 + sum(part.latency for part in stage.stages.values())
    assert got[0][0] == (len(POINTS) - 1) * spacing + drawing


def test_no_dot_is_lost_however_soon_its_pixel_comes_again():
    """Each four pixels share sixteen dots in a random order, so that few reach the darkest ink."""
    rng, stage, pixels = np.random.default_rng(0), Canvas(size=32), []
    drawn = np.arange(len(POINTS) * SIDE_PACE)
    rows, columns = np.divmod(drawn // 16 * 4 + rng.integers(0, 4, len(drawn)), 32)
    dots = np.c_[columns, rows] * DOTS + rng.integers(0, DOTS, (len(drawn), 2))

    async def drive(ctx):
        await ctx.tick().repeat(MAX_DRAWN_SIZE**2)
        ctx.set(stage.i.valid, 1)
        for dot in dots.tolist():
            ctx.set(stage.i.payload, dot)
            await ctx.tick()
        ctx.set(stage.i.valid, 0)
        for _ in range(stage.latency + 32**2):
            _, _, valid, pixel = await ctx.tick().sample(stage.o.valid, stage.o.payload)
            pixels.extend([pixel] * valid)

    simulate(stage, drive)
    columns, rows = np.unique(dots, axis=0).T // DOTS
    assert pixels == PIXEL.saturate(np.bincount(rows * 32 + columns, minlength=32**2) * INK).tolist()


def test_the_sums_of_a_period_that_comes_with_gaps():
    got = streams.payloads(PeriodSums(), POINTS, 13, (0.6, 1), before_reset=POINTS[::-1] + POINTS[:40])
    assert got == list(period_sums(WINDOW.voltage, WINDOW.current).values())


@pytest.mark.parametrize("kind", [Align, FindCrossings, MarkWindows])
def test_a_sample_takes_the_cycles_that_its_stage_names(kind):
    stage = kind()
    assert [cycle for cycle, _ in streams.run(stage, [{}], 1, linger=9)] == [stage.latency]


@pytest.mark.parametrize("phase", [0, 1, 2, 4])
def test_framing_follows_a_change_of_rate_in_mid_stream(phase):
    stage, found = FindCrossings(), []

    async def drive(ctx):
        ctx.set(stage.i.valid, 1)
        for rate, periods in ((10_000, 1.5), (4_000, 6)):
            ctx.set(stage.registers.as_value(), packed_registers(Settings().registers(rate)))
            found.clear()
            for number, code in enumerate(codes(rate, periods=periods, phase=phase)[0].tolist()):
                ctx.set(stage.i.payload, {"voltage": code << 2, "live": 1})
                await ctx.tick()
                found.extend([number] * ctx.get(stage.o.payload.crossing.boundary))

    simulate(stage, drive)
    assert np.diff(found[-5:]).tolist() == [80] * 4
