"""Pipelined multiplication on one DSP or two, and conditional negation."""

from amaranth import Cat, Mux, Shape, Value

from ...golden.plan.products import NARROW_BITS, WIDE_BITS
from ..stream.pipeline import Pipeline


def multiply(pipeline: Pipeline, wide: Value, narrow: Value) -> Value:
    """`wide` × `narrow`, after `latency.MULTIPLY` cycles. It takes two DSPs if the factors do not fit one.

    A factor that synthesis may find to be constant must come from a `ParameterRam`, or through `full_width`.
    """
    shape = Shape(len(wide) + len(narrow), signed=wide.shape().signed or narrow.shape().signed)
    if _signed_bits(wide) <= WIDE_BITS and _signed_bits(narrow) <= NARROW_BITS:
        product = pipeline.register(wide, "factor") * pipeline.register(narrow, "factor")
        return pipeline.register(product, "product", cycles=2, shape=shape)
    # The low half runs a cycle ahead, so that the high half's DSP can add it from a register.
    cut = NARROW_BITS - 1
    low = pipeline.register(wide[:cut] * narrow, "low_product", cycles=2)
    high = pipeline.register(wide.shift_right(cut), "factor") * pipeline.register(narrow, "factor")
    top = pipeline.register(
        pipeline.register(high, "high_product") + low.shift_right(cut), "product", shape=shape.width - cut
    )
    product = Cat(pipeline.register(low[:cut], "product"), top)
    return product.as_signed() if shape.signed else product


def _signed_bits(value: Value) -> int:
    return len(value) + (not value.shape().signed)


def full_width(factor: Value, valid: Value) -> Value:
    """`factor` while `valid` is high. Otherwise its top bit is inverted, so synthesis cannot narrow it.

    Yosys narrows a product whose factor turns out to be constant, and then leaves the sign bits of the
    product's register undriven when it packs that register into a DSP48E1.
    """
    guarded = Cat(factor[:-1], factor[-1] ^ ~valid)
    return guarded.as_signed() if factor.shape().signed else guarded


def negated_if(condition: Value, value: Value) -> Value:
    """−`value` if `condition` is high, and else `value`, on one carry chain. It has the width of `value`."""
    return (Mux(condition, ~value, value) + condition)[: len(value)]
