"""Sums over the mean period: single DFT bins for its harmonics, its sums of squares, and its peak."""

from amaranth import Cat, Const, Module, Mux, Signal, signed
from amaranth.lib.memory import Memory

from ...golden.frontend.settings import POINTS
from ...golden.meter.harmonics import HARMONICS, PART_SHIFT, SINE, SINE_FORMAT
from ...golden.plan.classifier.latency import CARRY, PASS_FACTORS, PERIOD_SUMS, REGISTER, WIDE_SUM
from ...golden.plan.latency import MULTIPLY, RAM
from ..arith.extreme import extreme
from ..arith.multiply import multiply, negated_if
from ..arith.wide import LOW_BITS, running_sum
from ..frontend.formats import LEVELS
from ..frontend.polarity import ENERGY_BITS
from ..frontend.totals import TOTAL_BITS
from ..stream.counter import Counter
from ..stream.pipeline import Pipeline
from ..stream.ports import Pipe, chain
from ..stream.replay import Repeat
from ..stream.values import select, shape_of

# For each pass: the channel that it reads, and the order of its harmonic, or 0 for a square.
_PASSES = [*(harmonic for harmonic in HARMONICS for _ in ("cos", "sin")), ("v", 0), ("i", 0)]
_COSINE = POINTS // 4  # the index in the sine table at which a cosine begins


class PeriodSums(Pipe):
    """Takes the mean period's POINTS pairs, and gives a value for each of `golden.meter.harmonics.NAMES`.

    Those are the cosine and sine components of each of HARMONICS, Σv², Σi², and the current's largest
    magnitude. The period is buffered and replayed through one multiplier, once for each sum.

    Latency: `PERIOD_SUMS` from the last point. Throughput: a sum every POINTS cycles, and the peak a cycle
    after the last sum. The next period may come once that is out.
    """

    latency = PERIOD_SUMS

    def __init__(self) -> None:
        super().__init__(LEVELS, signed(TOTAL_BITS))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pipeline = Pipeline(m)
        points = chain(m, self.i, [("points", Repeat(LEVELS, count=POINTS, beats=len(_PASSES) * POINTS))])
        point = Counter(m, POINTS, points.valid, name="point")
        number = Counter(m, len(_PASSES), point.wraps, name="number")
        is_current = number.flag(
            [n for n, (channel, _) in enumerate(_PASSES) if channel == "i"], "is_current"
        )
        squares = number.flag([n for n, (_, order) in enumerate(_PASSES) if not order], "squares")

        angle = Signal(range(POINTS), init=_COSINE)
        with m.If(point.wraps):
            m.d.sync += angle.eq(Mux(number.value[0], _COSINE, 0))  # cosines and sines take turns
        with m.Elif(points.valid):
            m.d.sync += angle.eq(angle + select([Const(order) for _, order in _PASSES], number.value))
        m.submodules.sine = table = Memory(shape=shape_of(SINE_FORMAT), depth=POINTS, init=SINE.tolist())
        read = table.read_port()
        m.d.comb += read.addr.eq(angle)
        sine = pipeline.register(read.data, "sine")

        level = Mux(is_current, points.payload.current, points.payload.voltage)
        level, squaring = (
            pipeline.flip_flops(level, "level", RAM),
            pipeline.register(squares, "squares", cycles=RAM),
        )
        factors = [pipeline.register(value, "factor") for value in (level, Mux(squaring, level, sine))]
        adding, first, last = (
            pipeline.valid(flag, cycles=PASS_FACTORS + MULTIPLY)
            for flag in (points.valid, point.first, point.wraps)
        )
        product = multiply(pipeline, *factors)
        running = running_sum(m, product, width=ENERGY_BITS, valid=adding, first=first, name="total")
        # The next pass follows at once, so the low half has to wait for the high one.
        total = Cat(
            pipeline.register(running[:LOW_BITS], "low", cycles=CARRY), running[LOW_BITS:]
        ).as_signed()
        summed = pipeline.valid(last, cycles=WIDE_SUM)
        is_square = pipeline.register(squaring, "is_square", cycles=REGISTER + MULTIPLY + WIDE_SUM)
        is_peak = pipeline.valid(Counter(m, len(_PASSES), summed, name="summed").wraps, cycles=1)
        m.d.comb += [
            self.o.valid.eq(summed | is_peak),
            self.o.payload.eq(Mux(is_peak, self._peak(m), Mux(is_square, total, total >> PART_SHIFT))),
        ]
        return m

    def _peak(self, m: Module) -> Signal:
        """The current's largest magnitude, found as the points come in."""
        pipeline, current = Pipeline(m), self.i.payload.current
        magnitude = pipeline.register(negated_if(current[-1], current), "magnitude")
        valid = pipeline.valid(self.i.valid, cycles=REGISTER)
        first = Counter(m, POINTS, valid, name="taken").first
        return extreme(m, magnitude, highest=True, valid=valid, first=first, name="peak")
