"""Building pipes from functions and from other pipes."""

from collections.abc import Callable, Sequence
from typing import Any

from amaranth import Cat, Module, Value

from .pipeline import Pipeline
from .ports import Pipe, chain, join
from .values import array, bits


class Map(Pipe):
    """A `function` of each beat, from the shape `i` to the shape `o`.

    Latency: `cycles`, which `function` must take. Throughput: one beat a cycle.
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
    """Pipes one after another, by name. Latency: the sum of theirs."""

    def __init__(self, **pipes: Pipe) -> None:
        self._pipes, members = pipes, list(pipes.values())
        self.latency = sum(pipe.latency for pipe in members)
        super().__init__(members[0].i.payload.shape(), members[-1].o.payload.shape())

    def elaborate(self, platform: object) -> Module:
        m = Module()
        join(m, chain(m, self.i, self._pipes.items()), self.o)
        return m


class Parallel(Pipe):
    """Pipes of one kind, each on its own element of a beat. They keep step, so the first speaks for all."""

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
