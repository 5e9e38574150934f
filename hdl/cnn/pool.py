"""Max pooling and ReLU, on whole pixels."""

from amaranth import Cat, Module, Mux, Value

from ...golden.cnn.layers import MapShape
from ...golden.plan import latency
from ...golden.plan.cnn.geometry import Sweep
from ..stream.counter import Counter
from ..stream.memory import Ram
from ..stream.pipeline import Pipeline
from ..stream.ports import Pipe, chain
from ..stream.values import array, bits, shape_of, signal_of
from .window import LineBuffer


class MaxPool(Pipe):
    """The largest value of each channel of `source` in each window of `sweep`, one comparison a cycle.

    Latency: `latency.max_pool` from a window's last pixel. Throughput: one step a cycle.
    """

    def __init__(self, source: MapShape, sweep: Sweep) -> None:
        self._sweep, self.latency = sweep, latency.max_pool(sweep.kernel)
        self._pixel = array(shape_of(source.format), source.channels)
        super().__init__(array(self._pixel, sweep.pixels), array(self._pixel, sweep.windows))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        windows = chain(m, self.i, [("window", LineBuffer(self._sweep, pixel=self._pixel))])
        pipeline = Pipeline(m)
        largest = [
            pipeline.tree(channel, _larger, "larger")
            for window in windows.payload
            for channel in zip(*(pixel for row in window for pixel in row), strict=True)
        ]
        m.d.comb += [
            bits(self.o.payload).eq(Cat(largest)),
            self.o.valid.eq(pipeline.valid(windows.valid, cycles=self.latency - latency.WINDOW)),
        ]
        return m


class TilePool(Pipe):
    """Max pooling where `sweep.tiles` holds: it keeps only the largest value so far of each tile of a row.

    The largest along a tile's row is found first, and then compared with that of the rows above.
    Latency: `latency.TILE_POOL` from a tile's last pixel. Throughput: one pixel a cycle.
    """

    latency = latency.TILE_POOL

    def __init__(self, source: MapShape, sweep: Sweep) -> None:
        self._sweep = sweep
        pixel = array(shape_of(source.format), source.channels)
        super().__init__(pixel, pixel)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        size, kernel, pipeline, pixel = (
            self._sweep.size,
            self._sweep.kernel,
            Pipeline(m),
            self.i.payload.shape(),
        )
        column = Counter(m, size, self.i.valid, name="column")
        row = Counter(m, size, column, name="row")
        left, top = (each.flag(range(0, size, kernel), "opens") for each in (column, row))
        right, bottom = (each.flag(self._sweep.emitting_rows, "closes") for each in (column, row))

        along = signal_of(pixel, reset_less=True)
        for value, so_far in zip(self.i.payload, along, strict=True):
            with m.If(self.i.valid & (left | (value > so_far))):
                m.d.sync += so_far.eq(value)

        count, ends_row = len(self._sweep.emitting_rows), self.i.valid & right
        m.submodules.tiles = tiles = Ram(width=pixel.size, depth=count, block=False, latency=latency.LUT_RAM)
        tile, opens = Counter(m, count, ends_row, name="tile").value, pipeline.register(top, "opens")
        largest = []
        for value, above in zip(along, pixel(tiles.read.data), strict=True):
            wins = pipeline.register(opens | (value > above), "wins")
            choice = Mux(wins, pipeline.register(value, "along"), pipeline.register(above, "above"))
            largest.append(pipeline.register(choice, "largest"))
        m.d.comb += [
            tiles.read.addr.eq(tile),
            tiles.write.addr.eq(pipeline.flip_flops(tile, "written", self.latency)),
            tiles.write.en.eq(pipeline.valid(ends_row, cycles=self.latency)),
            tiles.write.data.eq(Cat(largest)),
            bits(self.o.payload).eq(Cat(largest)),
            self.o.valid.eq(pipeline.valid(ends_row & bottom, cycles=self.latency)),
        ]
        return m


class Relu(Pipe):
    """max(x, 0) for beats of `pixels` pixels, from `source` to `result`, which needs no sign.

    Latency: `latency.RELU`. Throughput: one beat a cycle.
    """

    latency = latency.RELU

    def __init__(self, source: MapShape, result: MapShape, *, pixels: int) -> None:
        count = pixels * source.channels
        super().__init__(array(shape_of(source.format), count), array(shape_of(result.format), count))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pipeline = Pipeline(m)
        rectified = Cat(
            Mux(value[-1], 0, value[:-1]) if value.shape().signed else value for value in self.i.payload
        )
        m.d.comb += [
            bits(self.o.payload).eq(pipeline.register(rectified, "rectified")),
            self.o.valid.eq(pipeline.valid(self.i.valid, cycles=self.latency)),
        ]
        return m


def _larger(left: Value, right: Value) -> Value:
    return Mux(left > right, left, right)
