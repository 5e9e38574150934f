"""Spacing a layer's input, so that nothing behind it ever has to wait."""

from typing import Any

from amaranth import Module, Mux, Signal

from ...golden.plan import latency
from ...golden.plan.cnn.geometry import Pacing
from ..stream.counter import Counter
from ..stream.fifo import Queue
from ..stream.pipeline import Pipeline
from ..stream.ports import Pipe, join
from ..stream.values import array, select


class Pacer(Pipe):
    """Queues up to `depth` beats of a map, and gives the steps of `pacing` as the layer becomes free.

    A step has that `shape`: a beat, or one of its parts. Where a row needs more steps than it has input, to
    push its last windows out, the extra ones carry nothing of meaning. Only the counters here ever wait.

    Latency: `latency.CREDIT` + `latency.pace` for a beat that finds the layer free. Throughput: a step a
    cycle.
    """

    def __init__(self, pacing: Pacing, *, shape: Any, depth: int) -> None:
        self._pacing, self._depth = pacing, depth
        self.latency = latency.CREDIT + latency.pace(pacing.parts)
        super().__init__(array(shape, pacing.parts), shape)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pacing, sweep, pipeline = self._pacing, self._pacing.sweep, Pipeline(m)
        m.submodules.queue = queue = Queue(self.i.payload.shape(), depth=self._depth)
        join(m, self.i, queue.i)

        step, resting, part = Signal(), Signal(), Signal(range(pacing.parts))
        column = Counter(m, sweep.row_steps, step, name="column")
        row = Counter(m, sweep.size, column, name="row")
        flushes = column.flag(range(sweep.row_beats, sweep.row_steps), "flushes")
        ends_beat = column.flag(pacing.beat_ends, "ends_beat")
        m.d.comb += [step.eq(~resting & (queue.available | flushes)), queue.pop.eq(step & ends_beat)]
        with m.If(step):
            m.d.sync += part.eq(Mux(ends_beat | flushes, 0, part + 1))
        if pacing.window_cycles > 1:
            emits = row.flag(sweep.emitting_rows, "row_emits") & column.flag(sweep.emitting_steps, "emits")
            rest = Counter(m, pacing.window_cycles - 1, resting, name="rest")
            m.d.sync += resting.eq(step & emits | resting & ~rest.last)

        delay = latency.pace(pacing.parts)
        chosen = select(list(queue.head), pipeline.flip_flops(part, "part", latency.RAM))
        m.d.comb += [
            self.o.payload.eq(pipeline.register(chosen, "step", cycles=delay - latency.RAM)),
            self.o.valid.eq(pipeline.valid(step, cycles=delay)),
        ]
        return m
