"""Softmax in three passes over the classes: find the maximum, sum the exponentials, and divide by the sum."""

from amaranth import Module, Mux, Signal, Value
from amaranth.lib.wiring import Out

from ...golden.arith.exponential import ARGUMENT, MANTISSA_FRACTION
from ...golden.arith.softmax import (
    LOGIT,
    PROBABILITY,
    PROBABILITY_FRACTION,
    RECIPROCAL_FRACTION,
    TERM_FRACTION,
)
from ...golden.plan import latency
from ..stream.counter import Counter
from ..stream.memory import Ram
from ..stream.pipeline import Pipeline
from ..stream.ports import AlwaysReadyStream, AnyStream, Pipe, chain, join
from ..stream.values import array, shape_of
from ..stream.width import Gather, Serialise
from .divide import Divide
from .exponential import Exponential, FoldedExponential
from .multiply import multiply
from .saturate import saturated

_TERM_BITS = TERM_FRACTION + 1


class Softmax(Pipe):
    """Turns an array of `classes` logits into probabilities. `winner` is the index of the largest logit.

    Of equal logits, the first wins. `winner` is valid with the probabilities, and both stay until the next
    logits come. With `folded`, the exponential takes one DSP in place of five, and more cycles.

    Latency: `latency.softmax(classes, folded=folded)`. The next logits may come once the result has left.
    """

    winner: Signal

    def __init__(self, *, classes: int, folded: bool = False) -> None:
        self._classes, self._folded = classes, folded
        self.latency = latency.softmax(classes, folded=folded)
        super().__init__(
            array(shape_of(LOGIT), classes), array(shape_of(PROBABILITY), classes), winner=Out(range(classes))
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.exponential = exponential = FoldedExponential() if self._folded else Exponential()
        m.submodules.gather = gather = Gather(shape_of(PROBABILITY), parts=self._classes)
        logits = chain(m, self.i, [("serialise", Serialise(shape_of(LOGIT), parts=self._classes))])
        self._subtract_peak(m, logits, exponential.i)
        self._normalise(m, exponential.o, gather.i)
        join(m, gather.o, self.o)
        return m

    def _subtract_peak(self, m: Module, logits: AnyStream, o: AlwaysReadyStream) -> None:
        """Finds the largest logit, and subtracts it from each, so that no exponential exceeds 1."""
        pipeline = Pipeline(m)
        logit, valid = (
            pipeline.register(logits.payload, "logit"),
            pipeline.valid(logits.valid, cycles=latency.LARGEST_LOGIT),
        )
        index, peak = (
            Counter(m, self._classes, valid, name="logit_index"),
            Signal.like(logit, reset_less=True),
        )
        with m.If(valid & (index.first | (logit > peak))):
            m.d.sync += [peak.eq(logit), self.winner.eq(index.value)]

        spacing = latency.FOLDED_SPACING if self._folded else 1
        again, valid = self._replay(m, "logits", logit, valid, index, start=index.wraps, spacing=spacing)
        below = pipeline.register(again.as_signed() - peak, "below_peak")
        m.d.comb += [
            o.valid.eq(pipeline.valid(valid, cycles=latency.SUBTRACT_PEAK)),
            o.payload.eq(pipeline.register(saturated(below, ARGUMENT), "argument")),
        ]

    def _normalise(self, m: Module, powers: AlwaysReadyStream, o: AlwaysReadyStream) -> None:
        """Sums the exponentials in fixed point, and multiplies each by the sum's reciprocal."""
        pipeline, power = Pipeline(m), powers.payload
        places = pipeline.register(-power.exponent, "places", shape=len(power.exponent) - 1)
        mantissa = pipeline.register(power.mantissa, "mantissa") << TERM_FRACTION - MANTISSA_FRACTION
        coarse = pipeline.register(mantissa >> (places[2:] << 2), "coarse", shape=_TERM_BITS)
        term = pipeline.register(coarse >> pipeline.register(places[:2], "places"), "term")
        valid = pipeline.valid(powers.valid, cycles=latency.ALIGN_TERM)

        total = Signal(_TERM_BITS + (self._classes - 1).bit_length(), reset_less=True)
        index = Counter(m, self._classes, valid, name="term_index")
        with m.If(valid):
            m.d.sync += total.eq(term + Mux(index.first, 0, total))
        m.submodules.reciprocal = reciprocal = Divide(
            divisor_bits=len(total), quotient_bits=RECIPROCAL_FRACTION + 1
        )
        m.d.comb += [
            reciprocal.i.valid.eq(pipeline.valid(index.wraps, cycles=latency.ACCUMULATE)),
            reciprocal.i.payload.dividend.eq(1 << TERM_FRACTION + RECIPROCAL_FRACTION),
            reciprocal.i.payload.divisor.eq(total),
        ]

        again, valid = self._replay(m, "terms", term, valid, index, start=reciprocal.o.valid)
        product = multiply(pipeline, again, reciprocal.o.payload)
        m.d.comb += [
            o.valid.eq(pipeline.valid(valid, cycles=latency.MULTIPLY)),
            o.payload.eq(product >> TERM_FRACTION + RECIPROCAL_FRACTION - PROBABILITY_FRACTION),
        ]

    def _replay(
        self,
        m: Module,
        name: str,
        value: Value,
        valid: Value,
        index: Counter,
        *,
        start: Value,
        spacing: int = 1,
    ) -> tuple[Value, Value]:
        """Stores each `value` at its `index`, and sends them again from `REPLAY_CLASSES` after `start`."""
        m.submodules[name] = kept = Ram(
            width=len(value), depth=self._classes, block=False, latency=latency.LUT_RAM
        )
        playing = Signal(name=f"playing_{name}")
        pause = Counter(m, spacing, playing, name="pause")
        played = Counter(m, self._classes, pause, name="played")
        m.d.sync += playing.eq(start | playing & ~played.wraps)
        m.d.comb += [
            kept.write.addr.eq(index.value),
            kept.write.data.eq(value),
            kept.write.en.eq(valid),
            kept.read.addr.eq(played.value),
        ]
        return kept.read.data, Pipeline(m).valid(playing & pause.first, cycles=kept.latency)
