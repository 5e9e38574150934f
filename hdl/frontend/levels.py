"""From a window's areas to its mean period, free of offset."""

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib.wiring import In

from ...golden.frontend.settings import LEVEL, LEVEL_BITS, POINTS, SAMPLE_BITS
from ...golden.plan.classifier.latency import CENTRE, EDGES, LEVEL_PACE, LEVELS, REGISTER, SIGN, WIDE_SUM
from ..arith.divide import Divide
from ..arith.multiply import negated_if
from ..arith.wide import running_sum, split_add
from ..stream.counter import Counter
from ..stream.pipeline import Pipeline
from ..stream.ports import Pipe
from ..stream.replay import play, record
from ..stream.values import shape_of
from .formats import AREA_BITS, DURATION_BITS, POINT_BITS


class Level(Pipe):
    """Takes the voltage's areas and then the current's. Gives each less its channel's mean, over `duration`.

    `duration` must stay as it is meanwhile, and a cycle must lie between the channels, as `Resample` leaves.
    Latency: `LEVELS` from the voltage's last area. The levels are `LEVEL_PACE` cycles apart, and one beat is
    left out between the channels. The next window may come once they are all out.
    """

    duration: Signal
    latency = LEVELS

    def __init__(self) -> None:
        super().__init__(signed(AREA_BITS), shape_of(LEVEL), duration=In(DURATION_BITS))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.divide = divide = Divide(divisor_bits=DURATION_BITS, quotient_bits=LEVEL.bits - 1)
        pipeline = Pipeline(m)
        areas, recorded = record(m, self.i, count=2 * POINTS, name="areas")
        first, halfway = recorded.flag({0, POINTS}, "first"), recorded.flag({POINTS - 1}, "halfway")
        gathered = running_sum(
            m, self.i.payload, width=AREA_BITS + POINT_BITS, valid=self.i.valid, first=first, name="gathered"
        )

        # The current's sum waits in `gathered` until the beat between the channels.
        start, total = (
            pipeline.valid(self.i.valid & halfway, cycles=WIDE_SUM),
            Signal.like(gathered, reset_less=True),
        )
        playback = play(m, start, beats=EDGES + POINTS, pace=LEVEL_PACE)
        between = playback.beat.flag({POINTS}, "between")
        with m.If(start | between):
            m.d.sync += total.eq(gathered)
        signing = pipeline.valid(playback.begins & ~between, cycles=SIGN)
        dividing = pipeline.valid(signing, cycles=CENTRE - SIGN)

        # One adder finds the sign and then the magnitude, which for a negative x is ~(x − 1).
        negative, was_negative = Signal(), Signal(reset_less=True)
        area = areas.data.as_signed() << POINT_BITS
        centred = split_add(m, area, ~total, width=len(total) + 1, carry=~negative)
        with m.If(signing):
            m.d.sync += negative.eq(centred[-1])
        with m.If(dividing):
            m.d.sync += [negative.eq(0), was_negative.eq(negative)]
        magnitude = Mux(negative, ~centred, centred)
        m.d.comb += [
            areas.addr.eq(Counter(m, 2 * POINTS, dividing, name="point").value),
            divide.i.valid.eq(dividing),
            divide.i.payload.dividend.eq(magnitude[POINT_BITS + SAMPLE_BITS - LEVEL_BITS :]),
            divide.i.payload.divisor.eq(self.duration),
            self.o.valid.eq(pipeline.valid(divide.o.valid, cycles=REGISTER)),
            self.o.payload.eq(pipeline.register(negated_if(was_negative, Cat(divide.o.payload, 0)), "level")),
        ]
        return m
