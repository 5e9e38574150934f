"""Building pipes from functions and from other pipes."""

from collections.abc import Callable, Sequence
from typing import Any

from amaranth import Cat, Module, Value

from .pipeline import Pipeline
from .ports import Pipe, chain, join
from .values import array, bits


class Map(Pipe):
    """Makes a pipe of a pipelined function, from a payload of the shape `i` to one of the shape `o`.

    `function` is given a `Pipeline` and the payload, and must return its result exactly `cycles` later.

    Latency: `cycles`. Throughput: one beat a cycle.
    """

    def __init__(self, i: Any, o: Any, function: Callable[[Pipeline, Any], Value], *, cycles: int) -> None:
        self._function, self.latency = function, cycles
        super().__init__(i, o)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pipeline = Pipeline(m)
        m.d.comb += [
            self.o.valid.eq(pipeline.valid(self.i.valid, cycles=self.latency)),
            bits(self.o.payload).eq(self._function(pipeline, self.i.payload)),
        ]
        return m


class Chain(Pipe):
    """Connects `pipes` in series. Each keyword names its submodule.

    Latency: the sum of theirs. Throughput: that of the slowest.
    """

    def __init__(self, **pipes: Pipe) -> None:
        self._pipes, members = pipes, list(pipes.values())
        self.latency = sum(pipe.latency for pipe in members)
        super().__init__(members[0].i.payload.shape(), members[-1].o.payload.shape())

    def elaborate(self, platform: object) -> Module:
        m = Module()
        join(m, chain(m, self.i, self._pipes.items()), self.o)
        return m


class Parallel(Pipe):
    """Runs identical `pipes` side by side, each on its own element of an array.

    They run in lockstep, so `o.valid` is taken from the first. Latency and throughput: those of one pipe.
    """

    def __init__(self, pipes: Sequence[Pipe]) -> None:
        self._pipes, self.latency = pipes, pipes[0].latency
        super().__init__(*(array(port.payload.shape(), len(pipes)) for port in (pipes[0].i, pipes[0].o)))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        for number, pipe in enumerate(self._pipes):
            m.submodules[f"vector{number}"] = pipe
            m.d.comb += [pipe.i.payload.eq(self.i.payload[number]), pipe.i.valid.eq(self.i.valid)]
        m.d.comb += [
            self.o.valid.eq(self._pipes[0].o.valid),
            bits(self.o.payload).eq(Cat(pipe.o.payload for pipe in self._pipes)),
        ]
        return m
