"""The meter: a window's sums in, features and readings out."""

from amaranth import Cat, Const, Module, Mux, Signal, signed
from amaranth.lib import stream
from amaranth.lib.wiring import In, Out

from ...golden.frontend.settings import SAMPLE
from ...golden.frontend.windows import Totals
from ...golden.meter.formulas import (
    AT_LEAST_PREVIOUS,
    CONSTANTS,
    FEATURE,
    FEATURES,
    GAINS,
    MOMENTS,
    READINGS,
    SIGNED,
)
from ...golden.meter.harmonics import NAMES
from ..arith.logarithm import Logarithm
from ..arith.multiply import FACTOR_TAG, SumOfProducts
from ..frontend.formats import COUNT_BITS, DURATION_BITS, LEVELS, REGISTERS
from ..frontend.totals import TOTAL_BITS
from ..stream.ports import Counter, Stage, Stream, array, bits, chain, fires, widened
from ..stream.replay import Script
from .forms import FLOAT_BITS, Forms
from .harmonics import PeriodSums

_FACTORS = [
    (name, {"second": second, "subtract": sign < 0, "last": number == len(terms)})
    for terms in MOMENTS.values()
    for number, (sign, *names) in enumerate(terms, 1)
    for second, name in enumerate(names)
]


class Meter(Stage):
    """Takes the mean period. Gives the features in one beat of `o`, and the readings in one of `readings`.

    `totals`, `duration` and `registers` must stay as they are meanwhile. One multiplier, one logarithm and
    one power serve every formula in turn; `golden.plan.classifier.timing` gives the latency.
    """

    registers: Stream
    totals: Stream
    duration: Signal
    readings: Stream

    def __init__(self) -> None:
        self._sums, self._forms = PeriodSums(), Forms()
        super().__init__(
            LEVELS,
            len(FEATURES) * FEATURE.bits,
            readings=Out(stream.Signature(len(READINGS) * FLOAT_BITS)),
            registers=In(REGISTERS),
            totals=In(array(signed(TOTAL_BITS), len(Totals._fields))),
            duration=In(DURATION_BITS),
        )
        self.taps = {
            "period_sums": self._sums.o,
            "logarithms": self._forms.i,
            "features": self.o,
            "readings": self.readings,
        }

    def elaborate(self, platform: object) -> Module:
        m = Module()
        held = [*Totals._fields, "duration", *CONSTANTS]
        script = Script(signed(TOTAL_BITS), streamed=NAMES, held=held, tag=FACTOR_TAG, lines=_FACTORS)
        values = [*self.totals, self.duration, *map(Const, CONSTANTS.values())]
        m.d.comb += bits(script.held).eq(Cat(widened(value, TOTAL_BITS) for value in values))
        moment_bits = TOTAL_BITS + COUNT_BITS
        stages = {
            "sums": self._sums,
            "script": script,
            "products": SumOfProducts(
                first_bits=TOTAL_BITS, second_bits=SAMPLE.bits + COUNT_BITS, sum_bits=moment_bits
            ),
            "logarithm": Logarithm(width=moment_bits),
        }
        logarithms = chain(m, self.i, stages.items())

        m.submodules.forms = forms = self._forms
        moment = Counter(m, len(MOMENTS), fires(logarithms), name="moment").value
        value, previous = logarithms.payload.value, Signal.like(logarithms.payload.value, reset_less=True)
        with m.If(fires(logarithms)):
            m.d.sync += previous.eq(value)
            with m.If(moment == list(MOMENTS).index(SIGNED)):
                m.d.sync += forms.leading.eq(logarithms.payload.negative)
        keeps_previous = (moment == list(MOMENTS).index(AT_LEAST_PREVIOUS)) & (previous > value)
        m.d.comb += [
            bits(forms.gains).eq(Cat(self.registers[name] for name in GAINS)),
            forms.i.payload.eq(Mux(keeps_previous, previous, value)),
            forms.i.valid.eq(logarithms.valid),
            logarithms.ready.eq(forms.i.ready),
        ]
        self._collect(m, forms.o)
        return m

    def _collect(self, m: Module, forms: Stream) -> None:
        """Unlike `Gather`, waits until a port is empty: its `ready` comes too late to stop a pipeline."""
        is_reading = Signal()
        m.d.comb += forms.ready.eq(~Mux(is_reading, self.readings.valid, self.o.valid))
        for port, width, chosen in (
            (self.o, FEATURE.bits, ~is_reading),
            (self.readings, FLOAT_BITS, is_reading),
        ):
            held, arrives = Signal.like(port.payload, name="held", reset_less=True), fires(forms) & chosen
            complete = Counter(m, len(held) // width, arrives, name="form").wraps
            with m.If(arrives):
                m.d.sync += held.eq(Cat(held[width:], forms.payload[:width]))
            with m.If(complete):
                m.d.sync += is_reading.eq(~is_reading)
            m.d.sync += port.valid.eq(complete | port.valid & ~port.ready)
            m.d.comb += port.payload.eq(held)
