"""Stages that work on rows of values, and on several streams side by side."""

from collections.abc import Callable, Sequence
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data

from .fifo import Fifo
from .pipeline import Pipeline
from .ports import Counter, Stage, array, bits, chain, fires, fork, has_room, join


class Map(Stage):
    """A pipelined function of each beat. Latency: `cycles`, which `function` must take."""

    def __init__(self, i: Any, o: Any, function: Callable[[Pipeline, Any], Value], *, cycles: int) -> None:
        self._function, self._cycles = function, cycles
        super().__init__(i, o)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pipeline = Pipeline(m, self.o)
        m.d.comb += [
            self.i.ready.eq(pipeline.advance),
            self.o.valid.eq(pipeline.valid(self.i.valid, cycles=self._cycles)),
            bits(self.o.payload).eq(self._function(pipeline, self.i.payload)),
        ]
        return m


class Chain(Stage):
    """Stages in a row, by name."""

    def __init__(self, **stages: Stage) -> None:
        self._stages = stages
        first, *_, last = [*stages.values(), *stages.values()]
        super().__init__(first.i.payload.shape(), last.o.payload.shape())

    def elaborate(self, platform: object) -> Module:
        m = Module()
        join(m, chain(m, self.i, self._stages.items()), self.o)
        return m


class Fold(Stage):
    """Combines each `row` of values into one.

    Latency: 1 cycle from the last. Throughput: one value a cycle.
    """

    def __init__(self, i: Any, o: Any, combine: Callable[[Value, Value], Value], *, row: int) -> None:
        self._combine, self._row = combine, row
        super().__init__(i, o)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        column = Counter(m, self._row, fires(self.i), name="column")
        folded = Signal.like(self.o.payload, reset_less=True)
        m.d.comb += [self.i.ready.eq(has_room(self.o)), self.o.payload.eq(folded)]
        with m.If(self.i.ready):
            m.d.sync += self.o.valid.eq(column.wraps)
        with m.If(fires(self.i)):
            m.d.sync += folded.eq(Mux(column.first, self.i.payload, self._combine(folded, self.i.payload)))
        return m


class WithStatistic(Stage):
    """Gives each value again, beside what `statistic` made of its whole `row`.

    `latency` is at least the statistic's, from a row's last value; the values wait for that long, in LUTs.
    Latency: the statistic's + 1, from a row's last value to its first. Throughput: one value a cycle.
    """

    def __init__(self, statistic: Stage, *, row: int, latency: int) -> None:
        self._statistic, self._row, self._latency = statistic, row, latency
        value = statistic.i.payload.shape()
        super().__init__(value, data.StructLayout({"value": value, "statistic": statistic.o.payload.shape()}))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        waiting = Fifo(width=len(self.i.payload), depth=self._row + self._latency + 3)
        held = Fifo(width=len(self._statistic.o.payload), depth=2)
        left, right = fork(m, self.i)
        values = chain(m, left, [("values", waiting)])
        statistics = chain(m, right, [("statistic", self._statistic), ("statistics", held)])
        m.d.comb += [
            self.o.valid.eq(values.valid & statistics.valid),
            bits(self.o.payload).eq(Cat(values.payload, statistics.payload)),
            values.ready.eq(fires(self.o)),
            statistics.ready.eq(Counter(m, self._row, fires(self.o), name="column").wraps),
        ]
        return m


class Abreast(Stage):
    """Stages of one kind, each on its own element of a beat. They keep step, so the first speaks for all."""

    def __init__(self, stages: Sequence[Stage]) -> None:
        self._stages = stages
        super().__init__(*(array(port.payload.shape(), len(stages)) for port in (stages[0].i, stages[0].o)))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        for number, stage in enumerate(self._stages):
            m.submodules[f"vector{number}"] = stage
            m.d.comb += [
                stage.i.payload.eq(self.i.payload[number]),
                stage.i.valid.eq(self.i.valid),
                stage.o.ready.eq(self.o.ready),
            ]
        m.d.comb += [
            self.i.ready.eq(self._stages[0].i.ready),
            self.o.valid.eq(self._stages[0].o.valid),
            bits(self.o.payload).eq(Cat(stage.o.payload for stage in self._stages)),
        ]
        return m
