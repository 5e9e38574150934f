"""Polarity correction, which makes the result independent of which way round the clamp and plug are."""

from amaranth import Cat, Module, Signal
from amaranth.lib.wiring import In, Out

from ...golden.frontend.settings import LEVEL, LEVEL_BITS, POINTS
from ...golden.plan.classifier.latency import POLARISE, REGISTER
from ...golden.plan.latency import MULTIPLY
from ..arith.multiply import multiply, negated_if
from ..arith.wide import running_sum, split_magnitude
from ..stream.counter import Counter
from ..stream.pipeline import Pipeline
from ..stream.ports import Pipe, chain
from ..stream.replay import Repeat
from ..stream.values import View, bits
from .formats import LEVELS, POINT_BITS, REGISTERS

ENERGY_BITS = 2 * LEVEL.bits - 1 + POINT_BITS  # of a signed sum of products over a period


class CorrectPolarity(Pipe):
    """Buffers a period's POINTS pairs, and passes them on with the current negated if Σ v × i is negative.

    If `registers.orient` is 1, `registers.least_step` is 0 and the first voltage is negative, both channels
    are negated as well.

    `no_load` says that the magnitude of that sum, in whole codes × codes, is below `registers.no_load`. It is
    valid from the last point out until the next period comes in. No level may be `LEVEL.min`, whose
    negative does not fit. For timing, `i` must be driven from flip-flops.

    Latency: `POLARISE` from the last point in. Throughput: one point a cycle, and one period at a time.
    """

    registers: View
    no_load: Signal
    latency = POLARISE

    def __init__(self) -> None:
        super().__init__(LEVELS, LEVELS, registers=In(REGISTERS), no_load=Out(1))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pipeline = Pipeline(m)
        product = multiply(pipeline, self.i.payload.voltage, self.i.payload.current)
        adding = pipeline.valid(self.i.valid, cycles=MULTIPLY)
        first = Counter(m, POINTS, adding, name="point").first
        power = running_sum(m, product, width=ENERGY_BITS, valid=adding, first=first, name="power")
        magnitude = pipeline.register(split_magnitude(m, power)[2 * LEVEL_BITS :], "magnitude")
        m.d.sync += self.no_load.eq(magnitude < self.registers.no_load)

        repeat = Repeat(LEVELS, count=POINTS, beats=POINTS, latency=POLARISE - REGISTER)
        points = chain(m, self.i, [("points", repeat)])
        orienting = pipeline.register(self.registers.orient & (self.registers.least_step == 0), "orienting")
        begins_below = Signal(reset_less=True)
        with m.If(self.i.valid & Counter(m, POINTS, self.i.valid, name="taken").first):
            m.d.sync += begins_below.eq(self.i.payload.voltage[-1])
        turned = pipeline.register(orienting & begins_below, "turned")
        corrected = Cat(
            negated_if(turned, points.payload.voltage), negated_if(power[-1] ^ turned, points.payload.current)
        )
        m.d.comb += [
            self.o.valid.eq(pipeline.valid(points.valid, cycles=REGISTER)),
            bits(self.o.payload).eq(pipeline.register(corrected, "corrected")),
        ]
        return m
