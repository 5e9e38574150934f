"""From a window of readings to its tokens: encoding, convolution, L2 pooling and positions."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...golden.arith.requantise import accumulator as sum_format
from ...golden.arith.requantise import biased
from ...golden.plan.latency import RAM
from ...golden.plan.products import LUT_ROWS
from ...golden.plan.transformer import latency
from ...golden.transformer import formats
from ...golden.transformer.appliances import NOISE_WATTS, PAPER_CEILING
from ...golden.transformer.graph import ROOT
from ...golden.transformer.parameters import Parameters
from ...golden.transformer.shape import TAPS, Shape
from ..arith.booth import booth_dot
from ..arith.multiply import multiply
from ..arith.parameter_ram import LOAD, LoadPort, ParameterRam, load_in_turn
from ..arith.requantise import Requantise
from ..arith.root import square_root
from ..arith.rows import RowExtreme, WithStatistic
from ..arith.saturate import saturated
from ..stream.compose import Chain, Map
from ..stream.counter import Counter
from ..stream.pipeline import Pipeline
from ..stream.ports import AlwaysReadyStream, Pipe, always_ready, chain, join
from ..stream.values import View, array, bits, shape_of
from .values import LEVEL, READING, WIDE

_SUM = sum_format(formats.LEVEL, TAPS)
_SPAN = TAPS + 1  # levels under a token's two features


def encoder(encoding: str, window: int, *, pace: int) -> Pipe:
    """Turns readings into levels. It takes a whole `window` at once, and so frees the bus.

    Latency: `latency.encoder` from the last reading to the first level. Throughput: a level in `pace` cycles.
    """

    def clip(pipeline: Pipeline, beat: View) -> Value:
        low = pipeline.register(beat.value < NOISE_WATTS, "too_low")
        high = pipeline.register(beat.value > PAPER_CEILING, "too_high")
        level = Mux(low, 0, Mux(high, PAPER_CEILING, pipeline.register(beat.value, "reading")))
        return pipeline.register(level, "level", shape=LEVEL)

    def root(pipeline: Pipeline, beat: View) -> Value:
        above = pipeline.register(beat.value - beat.statistic, "above", shape=READING.width)
        return square_root(pipeline, above.shift_left(2 * formats.ROOT_FRACTION))

    replay = WithStatistic(RowExtreme(READING, row=window, largest=False), row=window, pace=pace)
    function = root if encoding == ROOT else clip
    return Chain(
        take=Map(
            READING,
            READING,
            lambda pipeline, each: pipeline.register(each, "reading"),
            cycles=latency.TAKE_READING,
        ),
        replay=replay,
        encode=Map(replay.o.payload.shape(), LEVEL, function, cycles=latency.encode(encoding)),
    )


class Neighbours(Pipe):
    """For each pair of a `window`'s levels, those with two more on either side. The edges are repeated.

    Levels must come `pace` cycles apart, and it keeps that pace as it repeats the last.
    Latency: `latency.NEIGHBOURS` from the last level of the six.
    """

    latency = latency.NEIGHBOURS

    def __init__(self, window: int, *, pace: int) -> None:
        self._window, self._pace = window, pace
        super().__init__(LEVEL, array(LEVEL, _SPAN))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        held, shifting = Signal(LEVEL.width * _SPAN, reset_less=True), Signal()
        count = self._window + TAPS // 2
        shifts = Counter(m, count, shifting, name="shifts")
        beyond = shifts.flag(range(self._window, count), "beyond")
        m.d.comb += [
            shifting.eq(self.i.valid | Counter(m, self._pace, beyond, name="pause").wraps),
            bits(self.o.payload).eq(held),
        ]
        m.d.sync += self.o.valid.eq(shifting & shifts.value[0] & ~shifts.flag([1], "too_few"))
        with m.If(shifting):
            level = Mux(beyond, held[-LEVEL.width :], self.i.payload.as_unsigned())
            m.d.sync += held.eq(Mux(shifts.first, level.replicate(_SPAN), Cat(held[LEVEL.width :], level)))
        return m


class Convolve(Pipe):
    """Both of a token's sums for one channel after another, in LUTs. `load` replaces the channels' `taps`.

    Latency: `latency.CONVOLVE` to the first channel. Throughput: one channel a cycle.
    """

    load: LoadPort
    latency = latency.CONVOLVE

    def __init__(self, taps: bytes) -> None:
        self._taps = ParameterRam(taps, banks=1, word_bytes=TAPS)
        super().__init__(array(LEVEL, _SPAN), array(shape_of(_SUM), 2), load=In(LOAD))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.taps = taps = self._taps
        wiring.connect(m, wiring.flipped(self.load), taps.load)
        pipeline, running, held = Pipeline(m), Signal(), Signal.like(self.i.payload, reset_less=True)
        channel = Counter(m, taps.depth, running, name="channel")
        m.d.sync += running.eq(self.i.valid | running & ~channel.last)
        with m.If(self.i.valid):
            m.d.sync += held.eq(self.i.payload)

        def skewed(values: list[Value], name: str, cycles: int) -> list[Value]:
            return [
                pipeline.flip_flops(value, name, cycles + n // LUT_ROWS) for n, value in enumerate(values)
            ]

        weights = skewed([taps.words[0].word_select(n, 8).as_signed() for n in range(TAPS)], "tap", 1)
        levels = list(pipeline.register(held, "levels", cycles=RAM))
        sums = [booth_dot(pipeline, weights, skewed(levels[at : at + TAPS], "level", 1)) for at in range(2)]
        m.d.comb += [
            taps.address.eq(channel.value),
            self.o.valid.eq(pipeline.valid(running, cycles=self.latency - latency.BEGIN)),
            *(result.eq(each) for result, each in zip(self.o.payload, sums, strict=True)),
        ]
        return m


def pooler() -> Pipe:
    """√(a² + b²). Latency: `latency.POOL`. Throughput: one pair a cycle."""

    def pool(pipeline: Pipeline, pair: View) -> Value:
        left, right = (multiply(pipeline, each, each) for each in pair)
        return square_root(pipeline, pipeline.register(left + right, "squares", shape=2 * WIDE.width))

    return Map(array(WIDE, 2), WIDE.width, pool, cycles=latency.POOL)


class Place(Pipe):
    """Adds each token's learned position: its byte of `positions` × its channel's word of `multipliers`.

    `load` replaces both. Latency: `latency.PLACE`. Throughput: one value a cycle.
    """

    load: LoadPort
    latency = latency.PLACE

    def __init__(self, positions: bytes, multipliers: bytes) -> None:
        self._positions = ParameterRam(positions, banks=1, word_bytes=1)
        self._multipliers = ParameterRam(multipliers, banks=1, word_bytes=2)
        super().__init__(WIDE.width, WIDE, load=In(LOAD))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.positions, m.submodules.multipliers = stores = [self._positions, self._multipliers]
        load_in_turn(m, self.load, [store.load for store in stores])
        pipeline = Pipeline(m)
        for store in stores:
            m.d.comb += store.address.eq(Counter(m, store.depth, self.i.valid, name="address").value)
        weight, multiplier = (pipeline.flip_flops(store.words[0], "factor", 1) for store in stores)
        position = booth_dot(pipeline, [weight.as_signed()], [Cat(multiplier, Const(0, 1)).as_signed()])
        pooled = pipeline.register(self.i.payload, "pooled", cycles=latency.POSITION)
        total = pipeline.register(pooled + position.shift_right(formats.POSITION_SHIFT), "total")
        m.d.comb += [
            self.o.valid.eq(pipeline.valid(self.i.valid, cycles=self.latency)),
            self.o.payload.eq(pipeline.register(saturated(total, formats.WIDE), "placed")),
        ]
        return m


class Embedding(wiring.Component):
    """Takes a window's readings on `i`, and gives each token's channels on `o`, one a cycle without a gap.

    It begins once it has the whole window, and the next window must wait until it has ended. `load` replaces
    the embedding's `parameters`. `taps` has the steps' results, for simulation.
    """

    i: AlwaysReadyStream
    o: AlwaysReadyStream
    load: LoadPort

    def __init__(self, shape: Shape, encoding: str, parameters: Parameters) -> None:
        self._convolve = Convolve(parameters.taps)
        self._scale = Requantise(
            parameters.tap_scaling,
            source=_SUM,
            biased=biased(formats.LEVEL, TAPS),
            result=formats.WIDE,
            lanes=1,
            vectors=2,
        )
        self._place = Place(parameters.positions, parameters.position_multipliers)
        pace = shape.width // 2  # two levels make a token, which takes a cycle for each channel
        self._pipes = {
            "levels": encoder(encoding, shape.window, pace=pace),
            "neighbours": Neighbours(shape.window, pace=pace),
            "sums": self._convolve,
            "features": self._scale,
            "pooled": pooler(),
            "placed": self._place,
        }
        self.taps = {name: self._pipes[name].o for name in ("levels", "features", "pooled", "placed")}
        super().__init__({"i": In(always_ready(READING)), "o": Out(always_ready(WIDE)), "load": In(LOAD)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        join(m, chain(m, self.i, self._pipes.items()), self.o)
        load_in_turn(m, self.load, [each.load for each in (self._convolve, self._scale, self._place)])
        return m
