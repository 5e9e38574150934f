"""The line buffer: from a stream of pixels to a stream of windows."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib.memory import Memory

from ...golden.plan.cnn.geometry import Sweep
from ..stream.ports import Counter, Stage, Stream, among, array, bits, fires, has_room


class Window(Stage):
    """Gives `sweep.windows` windows a beat, each as (row, column) of pixels that are `width` bits wide.

    Latency: 1 cycle from the beat that completes a window. Throughput: one step of `sweep` a cycle.
    """

    def __init__(self, sweep: Sweep, *, width: int) -> None:
        self._sweep, self._width = sweep, width
        super().__init__(array(width, sweep.pixels), array(width, sweep.windows, sweep.kernel, sweep.kernel))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        sweep = self._sweep
        free, step = has_room(self.o), Signal()
        column = Counter(m, sweep.row_steps, step, name="column")
        row = Counter(m, sweep.size, column.wraps, name="row")
        flushing = column.value >= sweep.row_beats if sweep.row_steps > sweep.row_beats else Const(0)
        m.d.comb += [self.i.ready.eq(free & ~flushing), step.eq(free & (self.i.valid | flushing))]
        with m.If(free):
            emits = among(row.value, sweep.emitting_rows) & among(column.value, sweep.emitting_steps)
            m.d.sync += self.o.valid.eq(step & emits)

        rows = []
        for arriving in [*self._rows_above(m, column.value), self.i.payload]:
            recent: Stream = Signal(array(self._width, sweep.reach * sweep.pixels), reset_less=True)
            with m.If(step):
                m.d.sync += bits(recent).eq(Cat(bits(recent)[len(bits(arriving)) :], arriving))
            rows.append(recent)
        lefts = range(0, sweep.windows * sweep.stride, sweep.stride)
        m.d.comb += bits(self.o.payload).eq(Cat(row[at : at + sweep.kernel] for at in lefts for row in rows))
        return m

    def _rows_above(self, m: Module, column: Value) -> list[Value]:
        """The beats above the one on `i`, the highest first. Each is read one beat ahead."""
        count, depth = self._sweep.kernel - 1, self._sweep.row_beats
        if not count:
            return []
        beat_bits = len(bits(self.i.payload))
        m.submodules.lines = lines = Memory(shape=count * beat_bits, depth=depth, init=[])
        write = lines.write_port()
        read = lines.read_port(transparent_for=[write] if depth == 1 else [])
        m.d.comb += [
            write.en.eq(fires(self.i)),
            write.addr.eq(column),
            write.data.eq(Cat(read.data[beat_bits:], self.i.payload)),
            read.en.eq(fires(self.i)),
            read.addr.eq(Mux(column == depth - 1, 0, column + 1)),
        ]
        return [read.data.word_select(index, beat_bits) for index in range(count)]
