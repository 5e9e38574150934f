"""Max pooling and ReLU, on whole pixels."""

from amaranth import Cat, Const, Module, Mux
from amaranth.lib.memory import Memory

from ...golden.cnn.layers import Layout
from ...golden.plan.cnn.geometry import Sweep, beats
from ..stream.pipeline import Pipeline
from ..stream.ports import Counter, Stage, among, array, bits, chain, fires, select, shape_of
from .window import Window


class MaxPool(Stage):
    """Latency: 1 + ⌈log₂ kernel²⌉ cycles from a window's last pixel. Throughput: one step a cycle."""

    def __init__(self, source: Layout, sweep: Sweep) -> None:
        self._source, self._sweep = source, sweep
        self._pixel = array(shape_of(source.format), source.channels)
        super().__init__(array(self._pixel, sweep.pixels), array(self._pixel, sweep.windows))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        windows = chain(m, self.i, [("window", Window(self._sweep, width=self._pixel.size))])
        pipeline = Pipeline(m, self.o)
        largest = [
            pipeline.tree(channel, lambda a, b: Mux(a > b, a, b), "larger")
            for window in windows.payload
            for channel in zip(*(self._pixel(pixel) for row in window for pixel in row), strict=True)
        ]
        levels = (self._sweep.kernel**2 - 1).bit_length()
        m.d.comb += [
            windows.ready.eq(pipeline.advance),
            bits(self.o.payload).eq(Cat(largest)),
            self.o.valid.eq(pipeline.valid(windows.valid, cycles=levels)),
        ]
        return m


class TilePool(Stage):
    """Max pooling where windows abut and pixels come singly: it keeps only the largest so far in each tile.

    Latency: 1 cycle from a tile's last pixel. Throughput: one pixel a cycle.
    """

    def __init__(self, source: Layout, sweep: Sweep) -> None:
        self._sweep = sweep
        pixel = array(shape_of(source.format), source.channels)
        super().__init__(pixel, pixel)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        size, kernel, pipeline = self._sweep.size, self._sweep.kernel, Pipeline(m, self.o)
        column = Counter(m, size, fires(self.i), name="column")
        row = Counter(m, size, column.wraps, name="row")
        opens, closes = (
            among(row.value, edges) & among(column.value, edges)
            for edges in (range(0, size, kernel), self._sweep.emitting_rows)
        )
        m.submodules.tiles = tiles = Memory(shape=self.i.payload.shape(), depth=beats(size, kernel), init=[])
        write, read = tiles.write_port(), tiles.read_port(domain="comb")
        tile = select([Const(at // kernel, len(read.addr)) for at in range(size)], column.value)
        largest = Cat(
            Mux(opens | (value > so_far), value, so_far)
            for value, so_far in zip(self.i.payload, read.data, strict=True)
        )
        m.d.comb += [
            read.addr.eq(tile),
            write.addr.eq(tile),
            write.en.eq(fires(self.i)),
            bits(write.data).eq(largest),
            self.i.ready.eq(pipeline.advance),
            bits(self.o.payload).eq(pipeline.register(bits(write.data), "largest")),
            self.o.valid.eq(pipeline.valid(self.i.valid & closes, cycles=1)),
        ]
        return m


class Relu(Stage):
    """Latency: 1 cycle. Throughput: one beat a cycle."""

    def __init__(self, source: Layout, result: Layout, *, pixels: int) -> None:
        count = pixels * source.channels
        super().__init__(array(shape_of(source.format), count), array(shape_of(result.format), count))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pipeline = Pipeline(m, self.o)
        rectified = Cat(
            Mux(value[-1], 0, value[:-1]) if value.shape().signed else value for value in self.i.payload
        )
        m.d.comb += [
            self.i.ready.eq(pipeline.advance),
            bits(self.o.payload).eq(pipeline.register(rectified, "rectified")),
            self.o.valid.eq(pipeline.valid(self.i.valid, cycles=1)),
        ]
        return m
