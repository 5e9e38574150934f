"""Evaluates the meter's formulas in the logarithmic domain."""

from collections.abc import Iterator

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from ...golden.arith.logarithm import LOG, LOG_FRACTION, POWER_CURVE
from ...golden.meter.formulas import FEATURE, FEATURES, FORMULA_FRACTION, GAINS, MOMENTS, QUANTITIES, READINGS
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
    """The sequencer's program: for each term of each formula, its operand's name and its `_TERM`."""
    rows = [(QUANTITIES[feature.quantity] / feature.unit, feature.steps, False) for feature in FEATURES]
    for formula, steps, reading in rows + [(formula, 0, True) for formula in READINGS.values()]:
        kind = {"reading": reading, "logarithmic": steps > 0, "signed": formula.signed}
        terms, constant = (scaled := formula ** (steps or 1)).halves, scaled.constant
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


class EvaluateFormulas(Pipe):
    """Works out the meter's features and readings from the logarithms of a window's sums of products.

    `i` brings log₂ of each of those sums, which are listed in MOMENTS of `golden.meter.formulas`. `o` then
    gives each of that module's FEATURES in turn, and after them `readings` gives each of its READINGS.

    Each formula is a product of powers, so one multiply-accumulate unit forms its logarithm as a weighted
    sum. A reading is 2 to that sum, as a 32-bit float whose exponent is the sum's whole part. A feature is a
    saturated signed byte: either the whole part itself, or 2 to the sum.

    `gains` has the calibration registers that GAINS names, which are logarithms too. `leading` says that the
    current leads the voltage, which makes the signed results negative. Both must be stable until the last
    reading is out.

    Latency: the first term is fetched `latency.SCRIPT` after the last logarithm, and the others follow
    `latency.TERM_PACE` cycles apart. A result leaves `latency.FEATURE` or `latency.READING` after its last
    term. The next logarithms may come once all are out.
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
        fraction = interpolate(m, POWER_CURVE, total[FORMULA_FRACTION - LOG_FRACTION : FORMULA_FRACTION])
        is_reading, is_feature = (
            pipeline.valid(adding & tag.last & chosen, cycles=latency.READING - latency.PRODUCT)
            for chosen in (tag.kind.reading, ~tag.kind.reading)
        )
        whole = total.shift_right(FORMULA_FRACTION)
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
    """⌊(1 + `fraction`) × 2^`exponent`⌋, saturated, a cycle later. `exponent` must come a cycle early."""
    size = FEATURE.bits - 1
    too_small, too_large = (
        pipeline.register(flag, "out_of_range") for flag in (exponent < 0, exponent > size - 1)
    )
    shifted = (Cat(fraction[1 - size :], 1) << exponent[: size.bit_length()])[size - 1 :][:size]
    return Cat(
        pipeline.register(Mux(too_small, 0, Mux(too_large, FEATURE.max, shifted)), "integer", shape=size), 0
    )
