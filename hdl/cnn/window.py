"""The line buffer: from a flow of pixels to a flow of windows."""

from typing import Any

from amaranth import Cat, Module, Signal, Value
from amaranth.lib.memory import Memory

from ...golden.plan import latency
from ...golden.plan.cnn.geometry import Sweep
from ...golden.plan.memories import suits_block_ram
from ..stream.counter import Counter
from ..stream.memory import memory_attributes
from ..stream.ports import Pipe
from ..stream.values import array, bits, signal_of


class LineBuffer(Pipe):
    """Takes the steps of `sweep`, and gives `sweep.windows` windows for each step that completes some.

    A window is (row, column) of pixels that have the shape `pixel`. It stays on `o.payload` until the next
    step.
    Latency: `latency.WINDOW`. Throughput: one step a cycle.
    """

    latency = latency.WINDOW

    def __init__(self, sweep: Sweep, *, pixel: Any) -> None:
        self._sweep, self._pixel = sweep, pixel
        super().__init__(array(pixel, sweep.pixels), array(pixel, sweep.windows, sweep.kernel, sweep.kernel))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        sweep, step = self._sweep, self.i.valid
        column = Counter(m, sweep.row_steps, step, name="column")
        row = Counter(m, sweep.size, column, name="row")
        emits = row.flag(sweep.emitting_rows, "row_emits") & column.flag(sweep.emitting_steps, "emits")
        m.d.sync += self.o.valid.eq(step & emits)

        rows = []
        for arriving in [*self._rows_above(m, column.value), self.i.payload]:
            recent = signal_of(array(self._pixel, sweep.reach * sweep.pixels), reset_less=True)
            with m.If(step):
                m.d.sync += bits(recent).eq(Cat(bits(recent)[len(bits(arriving)) :], arriving))
            rows.append(recent)
        lefts = range(0, sweep.windows * sweep.stride, sweep.stride)
        m.d.comb += bits(self.o.payload).eq(Cat(row[at : at + sweep.kernel] for at in lefts for row in rows))
        return m

    def _rows_above(self, m: Module, column: Value) -> list[Value]:
        """The beats above the one on `i`, the highest first."""
        count, depth, beat_bits = self._sweep.kernel - 1, self._sweep.row_steps, len(bits(self.i.payload))
        if not count:
            return []
        above = Signal(count * beat_bits, reset_less=True)
        shifted = Cat(above[beat_bits:], self.i.payload)
        if depth == 1:
            with m.If(self.i.valid):
                m.d.sync += above.eq(shifted)
        else:
            # Each step reads the word that the next one needs, and writes where the step before read.
            attributes = memory_attributes(block=suits_block_ram(len(above), depth))
            m.submodules.lines = lines = Memory(shape=len(above), depth=depth, init=[], attrs=attributes)
            write, read, behind = lines.write_port(), lines.read_port(), Signal.like(column, init=depth - 1)
            with m.If(self.i.valid):
                m.d.sync += behind.eq(column)
            m.d.comb += [write.en.eq(self.i.valid), write.addr.eq(behind), write.data.eq(shifted)]
            m.d.comb += [read.en.eq(self.i.valid), read.addr.eq(column), above.eq(read.data)]
        return [above.word_select(index, beat_bits) for index in range(count)]
