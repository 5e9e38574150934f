"""Windows from a stored map, for a layer that is slow enough to take them a pixel at a time."""

from amaranth import Const, Module, Mux, Signal
from amaranth.lib.memory import Memory

from ...golden.plan.cnn.geometry import Sweep
from ..stream.pipeline import Pipeline
from ..stream.ports import Counter, Stage, fires, select


class Scan(Stage):
    """Gives the pixels of each window in reading order, `repeats` times over.

    One memory stands in for a FIFO, a line buffer, the window's registers and the choice among them.
    It takes the next map once it has read the last window.

    Latency: 2 cycles from the pixel that completes a window. Throughput: one beat a cycle.
    """

    def __init__(self, sweep: Sweep, *, width: int, repeats: int) -> None:
        self._sweep, self._repeats = sweep, repeats
        super().__init__(width, width)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        size, kernel, stride = self._sweep.size, self._sweep.kernel, self._sweep.stride
        across, span = len(self._sweep.emitting_rows), (kernel - 1) * (size + 1)
        m.submodules.pixels = pixels = Memory(shape=len(self.i.payload), depth=size**2, init=[])
        write, read = pixels.write_port(), pixels.read_port()

        pipeline, full, finished = Pipeline(m, self.o), Signal(), Signal()
        written = Counter(m, size**2, fires(self.i), name="written")
        corner = Signal(range(size**2), init=span)  # the window's last pixel
        complete = ~finished & (full | (written.value > corner))
        place = Counter(m, kernel**2, complete & pipeline.advance, name="place")
        repeat = Counter(m, self._repeats, place.wraps, name="repeat")
        column = Counter(m, across, repeat.wraps, name="column")
        row = Counter(m, across, column.wraps, name="row")
        with m.If(row.wraps):
            m.d.sync += corner.eq(span)
        with m.Elif(repeat.wraps):
            m.d.sync += corner.eq(corner + Mux(column.last, stride * (size - across + 1), stride))
        m.d.sync += [
            full.eq(written.wraps | full & ~finished),
            finished.eq(row.wraps | finished & ~full),
        ]

        behind = [Const(span - at // kernel * size - at % kernel, len(corner)) for at in range(kernel**2)]
        m.d.comb += [
            self.i.ready.eq(~full),
            write.en.eq(fires(self.i)),
            write.addr.eq(written.value),
            write.data.eq(self.i.payload),
            read.en.eq(pipeline.advance),
            read.addr.eq(corner - select(behind, place.value)),
            self.o.payload.eq(read.data),
            self.o.valid.eq(pipeline.valid(complete, cycles=1)),
        ]
        return m
