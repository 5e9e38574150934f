"""Test benches for one component, on Amaranth's simulator.

`run` and `payloads` send beats through a component's `i` and `o`. `trace` drives and watches any ports, cycle
by cycle. `Circuit` wraps a plain function that builds logic, so that those can drive it too.
"""

import random
from functools import reduce
from types import SimpleNamespace

import pytest
from amaranth import ClockDomain, Module, Value
from amaranth.hdl import Fragment, MemoryInstance
from amaranth.lib import wiring
from amaranth.sim import Simulator

from nilm_fpga.hdl.stream.pipeline import Pipeline
from nilm_fpga.hdl.stream.ports import AlwaysReadyStream, Pipe, Stream

# A pace is (the chance that the source offers a beat, the chance that the sink is ready).
paces = pytest.mark.parametrize("pace", [(1, 1), (0.5, 1), (1, 0.3), (0.6, 0.6)], ids=str)
gaps = pytest.mark.parametrize("pace", [(1, 1), (0.5, 1)], ids=["dense", "gaps"])  # for a `Pipe`


class Delay(Pipe):
    def __init__(self, *, width, cycles):
        self.latency = cycles
        super().__init__(width, width)

    def elaborate(self, platform):
        pipeline = Pipeline(m := Module())
        m.d.comb += self.o.valid.eq(pipeline.valid(self.i.valid, cycles=self.latency))
        m.d.comb += self.o.payload.eq(pipeline.register(self.i.payload, "payload", cycles=self.latency))
        return m


class Circuit(wiring.Component):
    """Has an input for each name and shape in `inputs`, and `out`, which is `build(m, *those inputs)`."""

    def __init__(self, build, **inputs):
        super().__init__({name: wiring.In(shape) for name, shape in inputs.items()})
        self._m = Module()
        self.out = build(self._m, *(getattr(self, name) for name in inputs))

    def elaborate(self, platform):
        return self._m


def simulate(top, bench):
    simulator = Simulator(top)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()


def check_port_types(component):
    """A port that is annotated as a stream must stall, or not, as its annotation says."""
    for owner in type(component).__mro__:
        for name, kind in vars(owner).get("__annotations__", {}).items():
            if kind in (Stream, AlwaysReadyStream) and hasattr(component, name):
                always_ready = getattr(component, name).signature.always_ready
                assert always_ready == (kind is AlwaysReadyStream), f"{owner.__name__}.{name} is mistyped"


def with_reset(component):
    """A top module around `component`, and its reset signal."""
    check_port_types(component)
    top = Module()
    top.domains.sync = sync = ClockDomain()
    top.submodules.component = component
    return top, sync.rst


def port(component, name):
    """The signal with a dotted `name`, such as "i.payload.last". A signal is given back as it is."""
    return reduce(getattr, name.split("."), component) if isinstance(name, str) else name


def at(*cycles):
    """For `driven`: an input that is high in these cycles alone."""
    return lambda cycle: cycle in cycles


def high(values):
    """The cycles in which a traced signal is high."""
    return [cycle for cycle, value in enumerate(values) if value]


def drive(ctx, component, driven, cycle):
    """Each value of `driven` is a function of the cycle, a list by cycle and then zeros, or a constant."""
    for name, values in driven.items():
        signal = port(component, name)
        if not isinstance(values, list | range):
            ctx.set(signal, values(cycle) if callable(values) else values)
        elif cycle < len(values):
            ctx.set(signal, values[cycle])
        else:
            ctx.set(Value.cast(signal), 0)


def trace(component, driven, watched, cycles, *, resets=()):
    """Runs for `cycles`, and returns a list by cycle for each port in `watched`, or for the one port named.

    `driven` maps inputs' names to their values, as for `drive`. The reset is high in the cycles `resets`.
    """
    (top, reset), rows = with_reset(component), []
    signals = [port(component, name) for name in ([watched] if isinstance(watched, str) else watched)]

    async def bench(ctx):
        for cycle in range(cycles):
            drive(ctx, component, driven, cycle)
            ctx.set(reset, cycle in resets)
            rows.append((await ctx.tick().sample(*signals))[2:])

    simulate(top, bench)
    columns = [list(column) for column in zip(*rows, strict=True)]
    return columns[0] if isinstance(watched, str) else columns


def evaluate(build, cases, *, latency=0, **inputs):
    """What a `Circuit` gives `latency` cycles after each of `cases`: tuples of its inputs, one a cycle."""
    driven = dict(zip(inputs, map(list, zip(*cases, strict=True)), strict=True))
    return trace(Circuit(build, **inputs), driven, "out", len(cases) + latency)[latency:]


async def send_load(ctx, load, content):
    """Sends `content` to a `LOAD` port, and checks that it is `full` after the last byte and not before."""
    for byte in content:
        assert not ctx.get(load.full), "full before the last byte"
        ctx.set(load.data, byte)
        ctx.set(load.valid, 1)
        await ctx.tick()
    ctx.set(load.valid, 0)
    for _ in range(100):
        if ctx.get(load.full):
            return
        await ctx.tick()
    raise AssertionError("not full after the last byte")


def run(
    stage,
    beats,
    count,
    pace=(1, 1),
    *,
    before_reset=(),
    load=b"",
    held=(),
    driven=None,
    also=None,
    spacing=1,
    stays=None,
    patience=300,
    linger=300,
):
    """Sends `beats` and returns `count` results as (cycle, payload), checking the handshake throughout.

    - `before_reset` is sent first, and cut off by a reset. Then the bytes of `load` are loaded.
    - `held` pairs side inputs with constant values. `driven` changes them by cycle, as for `drive`.
    - `also` is a side output, or a tuple of them. Each result is then (cycle, (payload, their values...)).
    - Beats are at least `spacing` cycles apart. With `stays`, a payload turns to noise that many cycles after
      its beat, which shows a component that reads it too late.
    - The run ends after `patience` cycles in which no beat moves, or `linger` once all the results are there.
    """
    rng, noise, results, (top, reset) = random.Random(0), random.Random(1), [], with_reset(stage)
    stalls, raw = not stage.o.signature.always_ready, Value.cast(stage.i.payload)
    beside = [
        port(stage, each) for each in (() if also is None else also if type(also) is tuple else (also,))
    ]
    watched = (stage.i.ready, stage.o.valid, stage.o.payload, *beside)

    async def prepare(ctx):
        for signal, value in [*held, *[(stage.o.ready, 1)] * stalls]:
            ctx.set(port(stage, signal), value)
        for number, beat in enumerate(before_reset, 1):
            ctx.set(stage.i.payload, beat)
            for cycle in range(spacing if number < len(before_reset) else -(-spacing // 2)):
                ctx.set(stage.i.valid, cycle == 0)
                await ctx.tick()
        ctx.set(stage.i.valid, 0)
        ctx.set(reset, 1)
        await ctx.tick()
        ctx.set(reset, 0)
        if load:
            await send_load(ctx, stage.load, load)

    async def bench(ctx):
        await prepare(ctx)
        waiting, offering, refused, idle, due, taken = list(beats)[::-1], False, None, 0, 0, -1
        for cycle in range(10**7):
            if waiting and not offering and cycle >= due and rng.random() < pace[0]:
                ctx.set(stage.i.payload, waiting.pop())
                offering, due = True, cycle + spacing
            elif stays is not None and not offering and cycle > taken + stays:
                ctx.set(raw, noise.getrandbits(len(raw)))
            accepting = rng.random() < pace[1] or not stalls
            ctx.set(stage.i.valid, offering)
            if stalls:
                ctx.set(stage.o.ready, accepting)
            drive(ctx, stage, driven or {}, cycle)
            _, _, ready, valid, payload, *others = await ctx.tick().sample(*watched)
            assert refused is None or (valid and payload == refused), "an offered beat changed"
            refused = payload if valid and not accepting else None
            idle = 0 if (offering and ready) or (valid and accepting) else idle + 1
            if offering and ready:
                offering, taken = False, cycle
            if valid and accepting:
                results.append((cycle, (payload, *others) if others else payload))
            if idle > (linger if len(results) == count and not waiting else patience) or len(results) > count:
                break

    simulate(top, bench)
    assert len(results) == count
    return results


def payloads(*arguments, **options):
    """The results of `run`, without their cycles."""
    return [payload for _, payload in run(*arguments, **options)]


def memories(component):
    """The memories that a component elaborates to, each with `attrs` and `depth`."""

    def within(fragment):
        if isinstance(fragment, MemoryInstance):
            yield SimpleNamespace(attrs=fragment._attrs, depth=fragment._data.depth)
        for inner, *_ in fragment.subfragments:
            yield from within(inner)

    return list(within(Fragment.get(component, None)))
