"""Driving a transformer unit cycle by cycle. Its ports cannot stall, so a test writes its inputs ahead."""

import random
from collections import defaultdict
from dataclasses import asdict
from itertools import product

import numpy as np
import pytest
from amaranth import Value
from amaranth.lib import data
from berts import random_transformer
from streams import send_load, simulate, with_reset

from nilm_fpga.golden.plan.transformer.plan import TransformerPlan
from nilm_fpga.golden.plan.transformer.program import Program
from nilm_fpga.golden.transformer.formats import WIDE
from nilm_fpga.golden.transformer.shape import Shape

# Tiles of 4, two heads of two tiles each, and three vectors.
RESIDENT = Program(
    random_transformer(np.random.default_rng(0), Shape(24, 16, 2, 1, 12, 4), appliances=3),
    TransformerPlan(3, 2, streamed=False),
)
# Tiles of 8, and two scores a beat.
STREAMED = Program(
    random_transformer(np.random.default_rng(0), Shape(48, 8, 1, 1, 16, 8), appliances=2),
    TransformerPlan(2, 4, streamed=True),
)
programs = pytest.mark.parametrize("program", [RESIDENT, STREAMED], ids=["resident", "streamed"])
with_gaps = pytest.mark.parametrize("gaps", [False, True], ids=["dense", "gaps"])
# A unit is built with the right parameters and fed densely, or loads them and is fed with gaps.
built_in_or_loaded = pytest.mark.parametrize(
    ("loaded", "gaps"), [(False, False), (True, True)], ids=["built in, dense", "loaded, gaps"]
)


class Script:
    """The inputs of a unit in each cycle. A payload is noise from the cycle after its beat."""

    def __init__(self):
        self._changes, self._defaults, self._memories = defaultdict(list), defaultdict(list), []
        self._flags, self._load, self._noise = {}, None, random.Random(0)

    def set(self, cycle, signal, value):
        self._changes[cycle].append((signal, value.tolist() if isinstance(value, np.ndarray) else value))

    def pulse(self, cycles, flag):
        self._flags[id(flag)] = flag
        for cycle in cycles:
            self.set(cycle, flag, 1)
            self._defaults[cycle + 1].append((flag, 0))

    def send(self, cycles, port, payloads):
        self.pulse(cycles, port.valid)
        raw = Value.cast(port.payload)
        for cycle, payload in zip(cycles, payloads, strict=True):
            self.set(cycle, port.payload, payload if isinstance(payload, dict) else np.array(payload))
            self._defaults[cycle + 1].append((raw, self._noise.getrandbits(len(raw))))

    def start(self, cycle, port, instruction):
        self.set(cycle, port.payload, fields(instruction))
        self.pulse([cycle], port.valid)

    def memory(self, address, word, read, latency):
        """Drives `word` with `read` of what `address` was `latency` cycles before."""
        self._memories.append((address, word, read, latency))

    def load(self, port, content):
        """Loads `content` before the first cycle. It must fill the unit exactly."""
        self._load = port, content

    def run(self, unit, *watched, cycles, reset_after):
        """Plays the first `reset_after` cycles, resets the unit, and then plays all `cycles` from the top.

        For each `watched` stream it returns the beats by cycle, and for each signal a value for every cycle.
        """
        (top, reset), seen = with_reset(unit), [{} if hasattr(each, "valid") else [] for each in watched]

        async def bench(ctx):
            if self._load:
                await send_load(ctx, *self._load)
            await self._play(ctx, reset_after, [])
            for flag in self._flags.values():
                ctx.set(flag, 0)
            ctx.set(reset, 1)
            await ctx.tick()
            ctx.set(reset, 0)
            await self._play(ctx, cycles, list(zip(watched, seen, strict=True)))

        simulate(top, bench)
        return seen

    async def _play(self, ctx, cycles, records):
        answers = defaultdict(list)
        for cycle in range(cycles):
            for signal, value in (*self._defaults[cycle], *self._changes[cycle], *answers[cycle]):
                ctx.set(signal, value)
            for address, word, read, latency in self._memories:
                answers[cycle + latency].append((word, read(plain(ctx.get(address)))))
            for port, record in records:
                if isinstance(record, list):
                    record.append(plain(ctx.get(port)))
                elif ctx.get(port.valid) and ctx.get(port.ready):
                    record[cycle] = plain(ctx.get(port.payload))
            await ctx.tick()


def plain(value):
    """A sampled value as integers, lists and dictionaries."""
    if not isinstance(value, data.Const):
        return value
    if isinstance(value.shape(), data.ArrayLayout):
        return [plain(each) for each in value]
    return {name: plain(value[name]) for name, _ in value.shape()}


def fields(instruction):
    return {name: int(value) for name, value in asdict(instruction).items()}


def timed(cycles, payloads):
    """As `Script.run` gives a stream's beats."""
    return dict(zip(np.ravel(cycles).tolist(), np.asarray(payloads).tolist(), strict=True))


def arrivals(count, gaps, *, first=0, spacing=1):
    """The cycles of `count` beats that come `spacing` apart, or with `gaps` at times later."""
    pauses = np.random.default_rng(0).choice([0, 0, 1, 3], count) * gaps
    return first + np.cumsum(pauses) + spacing * np.arange(count)


def check_pipe(pipe, cycles, beats, due, expected, script=None):
    """Given `beats` in `cycles`, `pipe` gives exactly what is `expected` when it is `due`, after a reset."""
    script = script or Script()
    script.send(cycles, pipe.i, beats)
    (seen,) = script.run(pipe, pipe.o, cycles=np.max(due) + 8, reset_after=np.min(due) + 1)
    assert seen == timed(due, expected)


def wide_rows(width, spreads=(3, 100, 5000, 100_000)):
    """A random row for each spread, and then three rows of the largest and smallest 18-bit values."""
    rng, ends = np.random.default_rng(0), [WIDE.min, WIDE.max]
    edges = [np.full(width, WIDE.min), np.resize(ends, width), [WIDE.max] + [WIDE.min] * (width - 1)]
    return np.array([*(rng.integers(-spread, spread, width) for spread in spreads), *edges])


def instructions_for(program, node):
    """Those that compute `node` of the graph: one for each head, or for each part of the tokens."""
    return [step.instruction for step in program.steps if step.result == node]


def result_order(program, instruction):
    """The group and the channel of each result, counted from the instruction's first."""
    width = instruction.bands * program.tile_size
    loops = product(range(instruction.panels), range(instruction.groups), range(width))
    return tuple(np.array([(group, panel * width + channel) for panel, group, channel in loops]).T)
