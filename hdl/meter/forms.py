"""From logarithms to features and readings."""

from collections.abc import Iterator

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from ...golden.arith.logarithm import LOG, LOG_FRACTION, POWER_CURVE
from ...golden.meter.formulas import FEATURE, FEATURES, FORM_FRACTION, GAINS, MOMENTS, QUANTITIES, READINGS
from ...golden.plan.classifier import latency
from ..arith.adder import add_to
from ..arith.logarithm import interpolate
from ..arith.multiply import negated_if
from ..arith.saturate import saturated
from ..stream.pipeline import Pipeline
from ..stream.ports import AlwaysReadyStream, Pipe, always_ready, chain
from ..stream.replay import OperandSequencer
from ..stream.values import View, array, shape_of, signal_of

FLOAT_BITS = 32
_FLOAT_FRACTION, _FLOAT_BIAS = 23, 127
_SUM = signed(LOG.bits + 9)
_KIND = data.StructLayout({"reading": 1, "logarithmic": 1, "signed": 1})
_TERM = data.StructLayout({"times": signed(9), "constant": _SUM, "first": 1, "last": 1, "kind": _KIND})


def _lines() -> Iterator[tuple[str, dict]]:
    rows = [(QUANTITIES[feature.quantity] / feature.unit, feature.steps, False) for feature in FEATURES]
    for form, steps, reading in rows + [(form, 0, True) for form in READINGS.values()]:
        kind = {"reading": reading, "logarithmic": steps > 0, "signed": form.signed}
        terms, constant = (scaled := form ** (steps or 1)).halves, scaled.constant
        for number, (name, times) in enumerate(terms, 1):
            yield (
                name,
                {
                    "times": times,
                    "constant": constant,
                    "first": number == 1,
                    "last": number == len(terms),
                    "kind": kind,
                },
            )


class Forms(Pipe):
    """Takes the logarithms of MOMENTS. Gives each of FEATURES on `o`, then each of READINGS on `readings`.

    A feature is a byte, and a reading is a float. `gains`, and `leading`, which is the sign of the signed
    moment, must stay as they are meanwhile.

    A script gives the terms of the forms, `latency.TERM_PACE` cycles apart. A result follows its last term by
    `latency.FEATURE` or `latency.READING`. The next logarithms may come once all are out.
    """

    gains: View
    leading: Signal
    readings: AlwaysReadyStream

    def __init__(self) -> None:
        super().__init__(
            shape_of(LOG),
            shape_of(FEATURE),
            readings=Out(always_ready(FLOAT_BITS)),
            gains=In(array(shape_of(LOG), len(GAINS))),
            leading=In(1),
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pipeline = Pipeline(m)
        script = OperandSequencer(
            shape_of(LOG),
            streamed=list(MOMENTS),
            held=GAINS,
            tag=_TERM,
            lines=list(_lines()),
            pace=latency.TERM_PACE,
        )
        terms = chain(m, self.i, [("script", script)])
        tag = terms.payload.tag
        product = pipeline.register(terms.payload.value * tag.times, "product", cycles=latency.PRODUCT)
        adding = pipeline.valid(terms.valid, cycles=latency.PRODUCT)
        total = Signal(_SUM, reset_less=True)
        kind = signal_of(_KIND, reset_less=True)
        with m.If(adding):
            m.d.sync += total.eq(add_to(product, Mux(tag.first, tag.constant, total), width=len(total)))
            m.d.sync += kind.eq(tag.kind)

        # The sum and its kind stay until the next term is added, so nothing here has to be delayed.
        fraction = interpolate(m, POWER_CURVE, total[FORM_FRACTION - LOG_FRACTION : FORM_FRACTION])
        is_reading, is_feature = (
            pipeline.valid(adding & tag.last & chosen, cycles=latency.READING - latency.PRODUCT)
            for chosen in (tag.kind.reading, ~tag.kind.reading)
        )
        whole = total.shift_right(FORM_FRACTION)
        negative = pipeline.register(kind.signed & self.leading, "negative")
        exponent = pipeline.register(whole + _FLOAT_BIAS, "exponent", shape=FLOAT_BITS - _FLOAT_FRACTION - 1)
        steps = pipeline.register(saturated(whole, FEATURE), "steps")
        ratio = negated_if(negative, _as_integer(pipeline, fraction, whole))
        m.d.comb += [
            script.held.eq(self.gains),
            self.readings.valid.eq(is_reading),
            self.readings.payload.eq(
                Cat(Const(0, _FLOAT_FRACTION - LOG_FRACTION), fraction, exponent, negative)
            ),
            self.o.valid.eq(pipeline.valid(is_feature, cycles=latency.ROUND_FEATURE)),
            self.o.payload.eq(
                pipeline.register(Mux(kind.logarithmic, steps, ratio), "feature", shape=FEATURE.bits)
            ),
        ]
        return m


def _as_integer(pipeline: Pipeline, fraction: Value, exponent: Value) -> Value:
    """(1 + `fraction`) × 2^`exponent`, up to the largest feature, in a cycle. `exponent` comes earlier."""
    size = FEATURE.bits - 1
    too_small, too_large = (
        pipeline.register(flag, "out_of_range") for flag in (exponent < 0, exponent > size - 1)
    )
    shifted = (Cat(fraction[1 - size :], 1) << exponent[: size.bit_length()])[size - 1 :][:size]
    return Cat(
        pipeline.register(Mux(too_small, 0, Mux(too_large, FEATURE.max, shifted)), "integer", shape=size), 0
    )
