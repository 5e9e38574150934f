"""Pooling. Two components gather the windows, and a `Reduction` gives either of them its arithmetic."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial
from operator import add

from amaranth import Cat, Module, Mux, Shape, Value, unsigned

from ...golden.cnn import layers
from ...golden.cnn.layers import MapShape
from ...golden.plan import latency
from ...golden.plan.cnn.geometry import SlidingWindow
from ...golden.plan.cnn.layers import PlannedPool
from ..arith.adder import add_to
from ..stream.counter import Counter
from ..stream.memory import Ram
from ..stream.pipeline import Pipeline
from ..stream.ports import Pipe, chain
from ..stream.values import array, bits, shape_of, signal_of
from .parts import Builders, Parts, pixel_layout
from .window import LineBuffer


class Reduction(ABC):
    """Reduces the values of one channel in a window to one. Each is a `value`, and `kernel`² of them come.

    Partial results have the shape `running`. `finish` turns the last of them into the layer's result.
    """

    ROLE: str  # names the component in the Verilog

    def __init__(self, value: Shape, kernel: int) -> None:
        self.value, self.running, self.count = value, value, kernel**2
        self.finish_cycles = 0

    @abstractmethod
    def tree(self, pipeline: Pipeline, values: Sequence[Value]) -> Value:
        """Reduces a whole window, in ⌈log₂ `count`⌉ cycles."""

    @abstractmethod
    def accumulate(self, m: Module, running: Value, value: Value, *, valid: Value, first: Value) -> None:
        """Takes each `valid` `value` into the register `running`, which starts afresh at the `first`."""

    @abstractmethod
    def merge(self, pipeline: Pipeline, row: Value, above: Value, *, first: Value) -> Value:
        """Combines a `row`'s partial result with that of the rows `above`, in two cycles.

        The `first` row of a window ignores `above`.
        """

    def finish(self, pipeline: Pipeline, running: Value) -> Value:
        """Takes `finish_cycles`."""
        return running


class Maximum(Reduction):
    """The largest of the values, with one comparator in each pipeline stage."""

    ROLE = "max"

    def tree(self, pipeline: Pipeline, values: Sequence[Value]) -> Value:
        return pipeline.tree(values, lambda left, right: Mux(left > right, left, right), "larger")

    def accumulate(self, m: Module, running: Value, value: Value, *, valid: Value, first: Value) -> None:
        with m.If(valid & (first | (value > running))):
            m.d.sync += running.eq(value)

    def merge(self, pipeline: Pipeline, row: Value, above: Value, *, first: Value) -> Value:
        wins = pipeline.register(first | (row > above), "wins")
        choice = Mux(wins, pipeline.register(row, "along"), pipeline.register(above, "above"))
        return pipeline.register(choice, "largest")


class Average(Reduction):
    """The sum of the values divided by their count and rounded to nearest, with a half rounded up.

    The count is a power of two times an odd number. A shift divides by the first. Unless the second is 1, a
    pipelined restoring divider then finds one bit of the result in each cycle. So no DSP is needed.
    """

    ROLE = "mean"

    def __init__(self, value: Shape, kernel: int) -> None:
        super().__init__(value, kernel)
        self.running = Shape(value.width + (self.count - 1).bit_length(), value.signed)
        self._shift = (self.count & -self.count).bit_length() - 1
        self._divisor = self.count >> self._shift
        self.finish_cycles = latency.BIAS + (value.width if self._divisor > 1 else 0)

    def tree(self, pipeline: Pipeline, values: Sequence[Value]) -> Value:
        return pipeline.tree(values, add, "sum")

    def accumulate(self, m: Module, running: Value, value: Value, *, valid: Value, first: Value) -> None:
        with m.If(valid):
            m.d.sync += running.eq(add_to(value, Mux(first, 0, running), width=len(running)))

    def merge(self, pipeline: Pipeline, row: Value, above: Value, *, first: Value) -> Value:
        earlier = pipeline.register(Mux(first, 0, above), "above", shape=self.running)
        return pipeline.register(pipeline.register(row, "along") + earlier, "sum", shape=self.running)

    def finish(self, pipeline: Pipeline, running: Value) -> Value:
        # The divider is unsigned, so a signed mean is found in offset binary. Inverting its top bit at the
        # end takes the offset off again.
        offset = self.value.signed << self.value.width - 1
        biased = running + (self.count * offset + self.count // 2)
        dividend = pipeline.register(biased, "dividend", shape=unsigned(self.running.width))[self._shift :]
        mean = self._divided(pipeline, dividend) if self._divisor > 1 else dividend
        return mean ^ offset

    def _divided(self, pipeline: Pipeline, dividend: Value) -> Value:
        """Each stage shifts a bit of the dividend out of the top of `low`, and a quotient bit in below."""
        low, remainder = dividend[: self.value.width], dividend[self.value.width :]
        for _ in range(self.value.width):
            trial = Cat(low[-1], remainder)
            difference = trial - self._divisor
            fits = ~difference[-1]
            remainder = pipeline.register(Mux(fits, difference, trial), "remainder", shape=len(remainder))
            low = pipeline.register(Cat(fits, low[:-1]), "quotient")
        return low


class WindowPool(Pipe):
    """Pools any windows, overlapping or not, with a line buffer and a pipelined tree for each channel.

    `source` is the shape of the input map, `window` gives the kernel, the stride and the pixels in a beat,
    and `reduction` is the kind of pooling. `i` takes the steps of `window`, as `LineBuffer` does. Each beat
    of `o` has `window.windows` pixels.

    Latency: `latency.window_tree(window.kernel)` + the reduction's `finish_cycles`, from the step that
    completes a window. Throughput: one step a cycle.
    """

    def __init__(self, source: MapShape, window: SlidingWindow, reduction: type[Reduction]) -> None:
        self._window, self._pixel = window, pixel_layout(source)
        self._reduction = reduction(shape_of(source.format), window.kernel)
        self.latency = latency.window_tree(window.kernel) + self._reduction.finish_cycles
        super().__init__(array(self._pixel, window.pixels), array(self._pixel, window.windows))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        windows = chain(m, self.i, [("window", LineBuffer(self._window, pixel=self._pixel))])
        pipeline, reduction = Pipeline(m), self._reduction
        results = [
            reduction.finish(pipeline, reduction.tree(pipeline, channel))
            for window in windows.payload
            for channel in zip(*(pixel for row in window for pixel in row), strict=True)
        ]
        m.d.comb += [
            bits(self.o.payload).eq(Cat(results)),
            self.o.valid.eq(pipeline.valid(windows.valid, cycles=self.latency - latency.WINDOW)),
        ]
        return m


class TilePool(Pipe):
    """Pools windows that tile the map, with no line buffer. It needs `window.tiled` to hold.

    `source` is the shape of the input map, `window` gives the size of a tile, and `reduction` is the kind of
    pooling. `i` takes one pixel a beat, in raster order. An accumulator reduces each row of a tile, and the
    result is merged with that of the tile's earlier rows, which a small RAM keeps for each tile across the
    map. Pixels beyond the last whole tile are dropped.

    Latency: `latency.TILE_POOL` + the reduction's `finish_cycles`, from a tile's last pixel. Throughput: one
    pixel a cycle.
    """

    def __init__(self, source: MapShape, window: SlidingWindow, reduction: type[Reduction]) -> None:
        self._window, self._reduction = window, reduction(shape_of(source.format), window.kernel)
        self._running = array(self._reduction.running, source.channels)
        self.latency = latency.TILE_POOL + self._reduction.finish_cycles
        super().__init__(pixel_layout(source), pixel_layout(source))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pipeline, window, reduction = Pipeline(m), self._window, self._reduction
        column = Counter(m, window.size, self.i.valid, name="column")
        row = Counter(m, window.size, column, name="row")
        # These say on which edges of its tile the pixel on `i` lies.
        left, top = (each.flag(range(0, window.size, window.kernel), "opens") for each in (column, row))
        right, bottom = (each.flag(window.emitting_rows, "closes") for each in (column, row))

        along = signal_of(self._running, reset_less=True)
        for value, running in zip(self.i.payload, along, strict=True):
            reduction.accumulate(m, running, value, valid=self.i.valid, first=left)

        count, ends_row = len(window.emitting_rows), self.i.valid & right
        m.submodules.tiles = tiles = Ram(
            width=self._running.size, depth=count, block=False, latency=latency.LUT_RAM
        )
        tile, opens = Counter(m, count, ends_row, name="tile").value, pipeline.register(top, "opens")
        merged = [
            reduction.merge(pipeline, running, above, first=opens)
            for running, above in zip(along, self._running(tiles.read.data), strict=True)
        ]
        m.d.comb += [
            tiles.read.addr.eq(tile),
            tiles.write.addr.eq(pipeline.flip_flops(tile, "written", latency.TILE_POOL)),
            tiles.write.en.eq(pipeline.valid(ends_row, cycles=latency.TILE_POOL)),
            tiles.write.data.eq(Cat(merged)),
            bits(self.o.payload).eq(Cat(reduction.finish(pipeline, each) for each in merged)),
            self.o.valid.eq(pipeline.valid(ends_row & bottom, cycles=self.latency)),
        ]
        return m


def _pool(reduction: type[Reduction], stage: PlannedPool) -> Parts:
    component = TilePool if stage.window.tiled else WindowPool
    yield reduction.ROLE, component(stage.source, stage.window, reduction)


BUILDERS: Builders = {
    layers.MaxPool: partial(_pool, Maximum),
    layers.AvgPool: partial(_pool, Average),
}
