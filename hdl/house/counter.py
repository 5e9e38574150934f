"""A house's energy, and its mean power every 6 s."""

from amaranth import Cat, Const, Module, Mux, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...golden.frontend.settings import REGISTER_FORMATS, TIME_BITS
from ...golden.house.settings import ELAPSED, ENERGY, ENERGY_SHIFT, POWER, READING_COUNT
from ..arith.divide import Divide
from ..arith.multiply import SumOfProducts, negated_if
from ..frontend.formats import DURATION_BITS
from ..stream.pipeline import Pipeline
from ..stream.ports import bits, shape_of


class CountEnergy(wiring.Component):
    """`start` counts a window, whose `power` and `duration` must then stay as they are.

    Latency: 30 cycles to the counters, and 62 to a reading.
    """

    start: Signal
    power: Signal
    duration: Signal
    reading_samples: Signal
    imported: Signal
    exported: Signal
    reading: Signal
    readings: Signal

    def __init__(self) -> None:
        super().__init__(
            {
                "start": In(1),
                "power": In(shape_of(POWER)),
                "duration": In(DURATION_BITS),
                "reading_samples": In(REGISTER_FORMATS["reading_samples"].bits),
                **{name: Out(ENERGY.bits) for name in ("imported", "exported")},
                "reading": Out(shape_of(POWER)),
                "readings": Out(READING_COUNT.bits),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pipeline, exports = Pipeline(m), self.power[-1]
        m.submodules.product = product = SumOfProducts(
            first_bits=POWER.bits, second_bits=DURATION_BITS + 1, sum_bits=POWER.bits + DURATION_BITS
        )
        m.submodules.mean = mean = Divide(divisor_bits=ELAPSED.bits, quotient_bits=POWER.bits - 1)
        second = pipeline.valid(self.start, cycles=1)
        m.d.comb += [
            product.i.valid.eq(self.start | second),
            product.i.payload.value.eq(Mux(second, self.duration, self.power)),
            bits(product.i.payload.tag).eq(Cat(second, exports, second)),  # which makes it a magnitude
            product.o.ready.eq(1),
        ]

        energy, duration = Signal(signed(POWER.bits + ELAPSED.bits)), Signal(ELAPSED.bits)
        elapsed, joules = Signal(ELAPSED.bits), product.o.payload.as_unsigned()
        with m.If(product.o.valid):
            m.d.sync += [
                energy.eq(energy + Mux(exports, ~joules.as_signed(), joules.as_signed()) + exports),
                duration.eq(duration + self.duration),
                elapsed.eq(elapsed + self.duration),
            ]
            for counter, chosen in ((self.imported, ~exports), (self.exported, exports)):
                with m.If(chosen):
                    m.d.sync += counter.eq(counter + joules[ENERGY_SHIFT:])

        beyond = pipeline.register(elapsed - Cat(Const(0, TIME_BITS), self.reading_samples), "beyond")
        full, negative = pipeline.valid(product.o.valid, cycles=2) & ~beyond[-1], Signal(reset_less=True)
        m.d.comb += [
            mean.i.valid.eq(full),
            mean.i.payload.dividend.eq(negated_if(energy[-1], energy)),
            mean.i.payload.divisor.eq(duration),
            mean.o.ready.eq(1),
        ]
        with m.If(full):
            m.d.sync += [negative.eq(energy[-1]), energy.eq(0), duration.eq(0), elapsed.eq(beyond)]
        with m.If(mean.o.valid):
            m.d.sync += self.reading.eq(negated_if(negative, Cat(mean.o.payload, Const(0, 1))))
            m.d.sync += self.readings.eq(self.readings + 1)
        return m
