"""Driving a component whose inputs have fixed cycles, on Amaranth's simulator.

The test bench sleeps between changes, so a long latency costs only the component's own simulation.
"""

import random
from collections import defaultdict

import numpy as np
import pytest
from amaranth import ClockDomain, Module, Signal, Value
from amaranth.lib import data
from amaranth.sim import Simulator

_PERIOD = 1e-6

gaps = pytest.mark.parametrize("gap", [0, 2], ids=["dense", "gaps"])


def spaced(start, count, *, pace=1, gap=0):
    """The cycles of `count` beats that are `pace` cycles apart, and up to `gap` more at random."""
    steps = pace + np.random.default_rng(0).integers(0, gap + 1, count)
    return start + np.cumsum(steps) - steps[0]


def timed(cycles, payloads):
    """What `Timeline.watch` should record."""
    return list(zip(np.asarray(cycles).tolist(), np.asarray(payloads).tolist(), strict=True))


def _plain(value):
    if not isinstance(value, data.Const):
        return value
    if isinstance(value.shape(), data.ArrayLayout):
        return [_plain(value[index]) for index, _ in value.shape()]
    return {name: _plain(value[name]) for name, _ in value.shape()}


class Timeline:
    """Lays out a test cycle by cycle. `run` then plays it, and checks every `expect`."""

    def __init__(self, component):
        self._top, self._domain = Module(), ClockDomain("sync")
        self._top.domains += self._domain
        self._top.submodules.component = component
        self._cycle = Signal(32, reset_less=True)
        self._top.d.sync += self._cycle.eq(self._cycle + 1)
        self._changes, self._checks, self._processes = defaultdict(list), defaultdict(list), []
        self._noise = random.Random(0)

    def set(self, cycle, signal, value):
        self._changes[int(cycle)].append((signal, value))

    def pulse(self, cycle, signal):
        self.set(cycle, signal, 1)
        self._changes[int(cycle) + 1].insert(0, (signal, 0))

    def reset(self, cycle):
        self.pulse(cycle, self._domain.rst)

    def send(self, port, cycles, beats, *, idle="noise"):
        """Between beats the payload is "noise", or stays ("hold"), or is the value of `idle`."""
        bits = Value.cast(port.payload)
        for cycle, beat in zip(cycles, beats, strict=True):
            self.pulse(cycle, port.valid)
            self.set(cycle, port.payload, beat)
            if idle != "hold":
                change = (
                    (bits, self._noise.getrandbits(len(bits))) if idle == "noise" else (port.payload, idle)
                )
                self._changes[int(cycle) + 1].insert(0, change)

    def offer(self, port, start, beats):
        """Sends `beats` from the cycle `start`, each as soon as the port takes it."""

        async def source(ctx):
            await ctx.delay(start * _PERIOD)
            ctx.set(port.valid, 1)
            for beat in beats:
                ctx.set(port.payload, beat)
                while not ctx.get(port.ready):
                    await ctx.posedge(port.ready)
                await ctx.tick()
            ctx.set(port.valid, 0)

        self._processes.append(source)

    def expect(self, cycle, signal, value):
        self._checks[int(cycle)].append((signal, value))

    def watch(self, port, *, since=0):
        """A list that fills with (cycle, payload) for each of the port's beats from the cycle `since`."""
        return self.record(port.valid & port.ready, port.payload, since=since)

    def record(self, strobe, value=None, *, since=0):
        """A list that fills with (cycle, `value`), or the cycle alone, whenever `strobe` is high."""
        seen, high = [], Signal()
        self._top.d.comb += high.eq(strobe)

        async def monitor(ctx):
            await ctx.delay(since * _PERIOD)
            while True:
                if not ctx.get(high):
                    await ctx.posedge(high)
                *_, fired, cycle, sampled = await ctx.tick().sample(
                    high, self._cycle, high if value is None else value
                )
                if fired:
                    seen.append(cycle if value is None else (cycle, _plain(sampled)))

        self._processes.append(monitor)
        return seen

    def run(self, linger):
        """Ends `linger` cycles after the last change or check."""

        async def play(ctx):
            now = 0
            for cycle in sorted({*self._changes, *self._checks}):
                await ctx.delay((cycle - now) * _PERIOD)
                now = cycle
                for signal, value in self._changes[cycle]:
                    ctx.set(signal, value)
                for signal, value in self._checks[cycle]:
                    got = _plain(ctx.get(signal))
                    assert got == value, f"in cycle {cycle}, {signal!r:.80} is {got}, not {value}"
            await ctx.delay(linger * _PERIOD)

        simulator = Simulator(self._top)
        simulator.add_clock(_PERIOD)
        simulator.add_testbench(play)
        for process in self._processes:
            simulator.add_testbench(process, background=True)
        simulator.run()
