"""LayerNorm."""

from operator import add

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In

from ...golden.transformer import formats
from ...golden.transformer.formats import (
    INVERSE,
    INVERSE_FRACTION,
    LEAST_LENGTH,
    MEAN_FRACTION,
    NORM_FRACTION,
)
from ...golden.transformer.parameters import WIDE_BYTES
from ..arith.divide import Divide
from ..arith.multiply import multiply
from ..arith.root import SerialRoot
from ..arith.saturate import saturated
from ..arith.store import LOAD, Store
from ..stream.pipeline import Pipeline
from ..stream.ports import Counter, Stage, Stream, array, bits, fires
from ..stream.rows import Chain, Fold, Map, WithStatistic
from .values import WIDE


def normaliser(width: int) -> Stage:
    """Centres each row of `width` values, and divides it by its length.

    Latency: `width` + `length_bits` + 37 cycles from a row's last value to its first.
    Throughput: one value a cycle, and a row in no fewer than 26.
    """
    total, root_bits = signed(WIDE.width + (width - 1).bit_length()), formats.length_bits(width)

    def mean(pipeline: Pipeline, summed: Value) -> Value:
        return pipeline.register(
            summed * round(2**MEAN_FRACTION / width) >> MEAN_FRACTION, "mean", shape=signed(WIDE.width + 1)
        )

    def centre(pipeline: Pipeline, beat: Stream) -> Value:
        difference = pipeline.register(beat.value - beat.statistic, "difference")
        return pipeline.register(saturated(difference, formats.WIDE), "centred")

    def square(pipeline: Pipeline, value: Value) -> Value:
        value = pipeline.register(value, "centred")
        return pipeline.register(value * value, "square")

    def over(_: Pipeline, length: Value) -> Value:
        divisor = Mux(length < LEAST_LENGTH, LEAST_LENGTH, length)
        return Cat(Const(1 << INVERSE_FRACTION, root_bits + INVERSE.bits), divisor)

    def scale(pipeline: Pipeline, beat: Stream) -> Value:
        inverse, value = (
            pipeline.register(beat.statistic, "inverse"),
            pipeline.register(beat.value, "centred"),
        )
        return (
            multiply(pipeline, Cat(inverse, Const(0, 1)).as_signed(), value)
            >> INVERSE_FRACTION - NORM_FRACTION
        )

    means = Chain(
        sum=Fold(WIDE, total, add, row=width), mean=Map(total, signed(WIDE.width + 1), mean, cycles=1)
    )
    divide = Divide(divisor_bits=root_bits, quotient_bits=INVERSE.bits)
    inverses = Chain(
        square=Map(WIDE, 2 * WIDE.width - 1, square, cycles=2),
        sum=Fold(2 * WIDE.width - 1, 2 * root_bits, add, row=width),
        length=SerialRoot(root_bits=root_bits),
        operands=Map(root_bits, divide.i.payload.shape(), over, cycles=0),
        inverse=divide,
    )
    with_mean = WithStatistic(means, row=width, latency=2)
    with_inverse = WithStatistic(inverses, row=width, latency=root_bits + INVERSE.bits + 5)
    return Chain(
        with_mean=with_mean,
        centre=Map(with_mean.o.payload.shape(), WIDE, centre, cycles=2),
        with_inverse=with_inverse,
        scale=Map(with_inverse.o.payload.shape(), WIDE, scale, cycles=3),
    )


class Affine(Stage):
    """Each channel's gain and offset, from record `first` on.

    Latency: 6 cycles. Throughput: one beat a cycle.
    """

    load: Stream
    first: Signal

    def __init__(self, norms: bytes, *, width: int, vectors: int) -> None:
        self._store, self._width = Store(norms, banks=1, word_bytes=2 * WIDE_BYTES, run=1), width
        super().__init__(
            array(WIDE, vectors), array(WIDE, vectors), load=In(LOAD), first=In(range(self._store.depth))
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.store = store = self._store
        wiring.connect(m, wiring.flipped(self.load), store.load)
        pipeline = Pipeline(m, self.o)
        gain, offset = (
            store.words[0].word_select(n, 8 * WIDE_BYTES)[: WIDE.width].as_signed() for n in range(2)
        )
        gain, offset = pipeline.register(gain, "gain"), pipeline.register(offset, "offset", cycles=3)
        results = []
        for unit in self.i.payload:
            product = multiply(pipeline, pipeline.register(unit, "unit", cycles=2), gain)
            total = pipeline.register(
                (product >> NORM_FRACTION) + offset, "total", shape=signed(WIDE.width + 3)
            )
            results.append(pipeline.register(saturated(total, formats.WIDE), "saturated"))
        m.d.comb += [
            store.address.eq(self.first + Counter(m, self._width, fires(self.i), name="channel").value),
            store.read.eq(pipeline.advance),
            self.i.ready.eq(pipeline.advance),
            self.o.valid.eq(pipeline.valid(self.i.valid, cycles=6)),
            bits(self.o.payload).eq(Cat(results)),
        ]
        return m
