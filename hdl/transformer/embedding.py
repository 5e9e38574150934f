"""From a window of readings to its tokens: encoding, convolution, L2 pooling and positions."""

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In

from ...golden.arith.requantise import accumulator as sum_format
from ...golden.arith.requantise import biased
from ...golden.plan.products import LUT_ROWS
from ...golden.transformer import formats
from ...golden.transformer.appliances import NOISE_WATTS, PAPER_CEILING
from ...golden.transformer.graph import ROOT
from ...golden.transformer.parameters import Parameters
from ...golden.transformer.shape import TAPS, Shape
from ..arith.booth import booth_dot
from ..arith.requantise import Requantise
from ..arith.root import square_root
from ..arith.saturate import saturated
from ..arith.store import LOAD, Store, load_in_turn
from ..stream.pipeline import Pipeline
from ..stream.ports import Counter, Stage, Stream, array, bits, chain, fires, has_room, join, shape_of
from ..stream.rows import Chain, Fold, Map, WithStatistic
from .values import LEVEL, READING, WIDE

_SUM = sum_format(formats.LEVEL, TAPS)
_SPAN = TAPS + 1  # levels under a token's two features


def encoder(encoding: str, window: int) -> Stage:
    """Readings to levels. It takes a whole window at once, and so frees the bus.

    Latency: 3 cycles from the last reading to the first level, and 15 more for the root.
    """

    def clip(pipeline: Pipeline, beat: Stream) -> Value:
        level = Mux(beat.value < NOISE_WATTS, 0, Mux(beat.value > PAPER_CEILING, PAPER_CEILING, beat.value))
        return pipeline.register(level, "level", shape=LEVEL)

    def root(pipeline: Pipeline, beat: Stream) -> Value:
        above = pipeline.register(beat.value - beat.statistic, "above", shape=READING.width)
        return square_root(pipeline, above.shift_left(2 * formats.ROOT_FRACTION))

    lowest = Fold(READING, READING, lambda left, right: Mux(left < right, left, right), row=window)
    readings = WithStatistic(lowest, row=window, latency=1)
    function, cycles = (root, 1 + formats.ROOT_BITS) if encoding == ROOT else (clip, 1)
    return Chain(readings=readings, levels=Map(readings.o.payload.shape(), LEVEL, function, cycles=cycles))


class Neighbours(Stage):
    """For each pair of a window's levels, those with two on either side. The edges are repeated.

    Latency: 1 cycle from the fourth level. Throughput: one level a cycle.
    """

    def __init__(self, window: int) -> None:
        self._window = window
        super().__init__(LEVEL, array(LEVEL, _SPAN))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        held, shifting, beyond = Signal(LEVEL.width * _SPAN, reset_less=True), Signal(), Signal()
        shifts = Counter(m, self._window + TAPS // 2, shifting, name="shifts")
        m.d.comb += [
            self.i.ready.eq(has_room(self.o) & ~beyond),
            shifting.eq(has_room(self.o) & (self.i.valid | beyond)),
            bits(self.o.payload).eq(held),
        ]
        with m.If(has_room(self.o)):
            m.d.sync += self.o.valid.eq(shifting & shifts.value[0] & (shifts.value != 1))
        with m.If(shifting):
            level = Mux(beyond, held[-LEVEL.width :], self.i.payload.as_unsigned())
            m.d.sync += held.eq(Mux(shifts.first, level.replicate(_SPAN), Cat(held[LEVEL.width :], level)))
            m.d.sync += beyond.eq((shifts.value >= self._window - 1) & ~shifts.last)
        return m


class Convolve(Stage):
    """Both of a token's sums for one channel after another, in LUTs.

    Latency: 7 cycles. Throughput: one channel a cycle.
    """

    load: Stream

    def __init__(self, taps: bytes) -> None:
        self._taps = Store(taps, banks=1, word_bytes=TAPS, run=1)
        super().__init__(array(LEVEL, _SPAN), array(shape_of(_SUM), 2), load=In(LOAD))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.taps = taps = self._taps
        wiring.connect(m, wiring.flipped(self.load), taps.load)
        pipeline = Pipeline(m, self.o)
        channel = Counter(m, taps.depth, self.i.valid & pipeline.advance, name="channel")

        def skewed(values: list[Value], name: str, cycles: int) -> list[Value]:
            return [
                pipeline.flip_flops(value, name, cycles + n // LUT_ROWS) for n, value in enumerate(values)
            ]

        weights = skewed([taps.words[0].word_select(n, 8).as_signed() for n in range(TAPS)], "tap", 1)
        levels = list(self.i.payload)
        sums = [booth_dot(pipeline, weights, skewed(levels[at : at + TAPS], "level", 2)) for at in range(2)]
        m.d.comb += [
            taps.address.eq(channel.value),
            taps.read.eq(pipeline.advance),
            self.i.ready.eq(pipeline.advance & channel.last),
            self.o.valid.eq(pipeline.valid(self.i.valid, cycles=7)),
            *(result.eq(each) for result, each in zip(self.o.payload, sums, strict=True)),
        ]
        return m


def pooler() -> Stage:
    """√(a² + b²). Latency: 21 cycles. Throughput: one pair a cycle."""

    def pool(pipeline: Pipeline, pair: Stream) -> Value:
        left, right = (
            pipeline.register(each * each, "square")
            for each in (pipeline.register(v, "feature") for v in pair)
        )
        return square_root(pipeline, pipeline.register(left + right, "squares", shape=2 * WIDE.width))

    return Map(array(WIDE, 2), WIDE.width, pool, cycles=3 + WIDE.width)


class Place(Stage):
    """Adds each token's learned position. Latency: 6 cycles. Throughput: one value a cycle."""

    load: Stream

    def __init__(self, positions: bytes, multipliers: bytes) -> None:
        self._positions = Store(positions, banks=1, word_bytes=1, run=1)
        self._multipliers = Store(multipliers, banks=1, word_bytes=2, run=1)
        super().__init__(WIDE.width, WIDE, load=In(LOAD))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.positions, m.submodules.multipliers = stores = [self._positions, self._multipliers]
        load_in_turn(m, self.load, [store.load for store in stores])
        pipeline = Pipeline(m, self.o)
        for store in stores:
            address = Counter(m, store.depth, fires(self.i), name="address").value
            m.d.comb += [store.address.eq(address), store.read.eq(pipeline.advance)]
        weight, multiplier = (pipeline.register(store.words[0], "factor") for store in stores)
        position = booth_dot(pipeline, [weight.as_signed()], [Cat(multiplier, Const(0, 1)).as_signed()])
        total = pipeline.register(self.i.payload, "pooled", cycles=5) + (position >> formats.POSITION_SHIFT)
        m.d.comb += [
            self.i.ready.eq(pipeline.advance),
            self.o.valid.eq(pipeline.valid(self.i.valid, cycles=6)),
            self.o.payload.eq(
                pipeline.register(saturated(total, formats.WIDE), "placed", shape=signed(WIDE.width))
            ),
        ]
        return m


class Embedding(Stage):
    """Readings in, and each token's channels out. Throughput: a token in `width` + 1 cycles."""

    load: Stream

    def __init__(self, shape: Shape, encoding: str, parameters: Parameters) -> None:
        self._convolve, self._place = (
            Convolve(parameters.taps),
            Place(parameters.positions, parameters.position_multipliers),
        )
        self._scale = Requantise(
            parameters.tap_scaling,
            source=_SUM,
            biased=biased(formats.LEVEL, TAPS),
            result=formats.WIDE,
            lanes=1,
            vectors=2,
        )
        self._stages = {
            "levels": encoder(encoding, shape.window),
            "neighbours": Neighbours(shape.window),
            "sums": self._convolve,
            "features": self._scale,
            "pooled": pooler(),
            "placed": self._place,
        }
        self.taps = {name: self._stages[name].o for name in ("levels", "features", "pooled")}
        super().__init__(READING, WIDE, load=In(LOAD))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        join(m, chain(m, self.i, self._stages.items()), self.o)
        load_in_turn(m, self.load, [each.load for each in (self._convolve, self._scale, self._place)])
        return m
