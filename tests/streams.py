"""Driving one stream stage on Amaranth's simulator."""

import random

import pytest
from amaranth import ClockDomain, Module, Value
from amaranth.sim import Simulator

from nilm_fpga.hdl.stream.pipeline import Pipeline
from nilm_fpga.hdl.stream.ports import Pipe

# (chance that the source offers, chance that the sink is ready)
paces = pytest.mark.parametrize("pace", [(1, 1), (0.5, 1), (1, 0.3), (0.6, 0.6)], ids=str)
gaps = pytest.mark.parametrize(
    "pace", [(1, 1), (0.5, 1)], ids=["dense", "gaps"]
)  # for a pipe, which has no stalls


class Delay(Pipe):
    def __init__(self, *, width, cycles):
        self.latency = cycles
        super().__init__(width, width)

    def elaborate(self, platform):
        pipeline = Pipeline(m := Module())
        m.d.comb += self.o.valid.eq(pipeline.valid(self.i.valid, cycles=self.latency))
        m.d.comb += self.o.payload.eq(pipeline.register(self.i.payload, "payload", cycles=self.latency))
        return m


def simulate(top, bench):
    simulator = Simulator(top)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()


def run(
    stage,
    beats,
    count,
    pace=(1, 1),
    *,
    before_reset=(),
    also=None,
    held=(),
    spacing=1,
    patience=300,
    linger=300,
):
    """Sends `beats` and returns `count` results as (cycle, payload), checking the handshake throughout.

    `before_reset` is sent first, cut off by a reset. `also` is a signal to sample beside each payload.
    `held` pairs inputs with their values. The run ends after `patience` cycles in which no beat moves,
    or `linger` once all the results are there. Beats are at least `spacing` cycles apart.
    """
    rng, results = random.Random(0), []
    top = Module()
    top.domains.sync = sync = ClockDomain()
    top.submodules.stage = stage
    stalls = not stage.o.signature.always_ready
    watched = (stage.i.ready, stage.o.valid, stage.o.payload, Value.cast(0 if also is None else also))

    async def drive(ctx):
        for signal, value in [*held, *[(stage.o.ready, 1)] * stalls]:
            ctx.set(signal, value)
        for number, beat in enumerate(before_reset, 1):
            ctx.set(stage.i.payload, beat)
            for cycle in range(spacing if number < len(before_reset) else -(-spacing // 2)):
                ctx.set(stage.i.valid, cycle == 0)
                await ctx.tick()
        ctx.set(stage.i.valid, 0)
        ctx.set(sync.rst, 1)
        await ctx.tick()
        ctx.set(sync.rst, 0)

        waiting, offering, refused, idle, due = list(beats)[::-1], False, None, 0, 0
        for cycle in range(10**7):
            if waiting and not offering and cycle >= due and rng.random() < pace[0]:
                ctx.set(stage.i.payload, waiting.pop())
                offering, due = True, cycle + spacing
            accepting = rng.random() < pace[1] or not stalls
            ctx.set(stage.i.valid, offering)
            if stalls:
                ctx.set(stage.o.ready, accepting)
            _, _, ready, valid, payload, beside = await ctx.tick().sample(*watched)
            assert refused is None or (valid and payload == refused), "an offered beat changed"
            refused = payload if valid and not accepting else None
            idle = 0 if (offering and ready) or (valid and accepting) else idle + 1
            offering &= not ready
            if valid and accepting:
                results.append((cycle, payload if also is None else (payload, beside)))
            if idle > (linger if len(results) == count and not waiting else patience) or len(results) > count:
                break

    simulate(top, drive)
    assert len(results) == count
    return results


def payloads(*arguments, **options):
    return [payload for _, payload in run(*arguments, **options)]
