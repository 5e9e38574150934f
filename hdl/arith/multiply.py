"""Products that are too wide for one DSP, and sums of very wide ones."""

from amaranth import Cat, Module, Mux, Shape, Signal, Value, signed
from amaranth.lib import data

from ...golden.plan.products import NARROW_BITS, WIDE_BITS
from ..stream.pipeline import Pipeline
from ..stream.ports import Counter, Stage, fires


def multiply(pipeline: Pipeline, wide: Value, narrow: Value) -> Value:
    """`wide` × `narrow`, after `latency.MULTIPLY` cycles, on one DSP or on two if it must.

    A factor that synthesis may find to be constant must come from a `Store`, or through `full_width`.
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


FACTOR_TAG = data.StructLayout({"second": 1, "subtract": 1, "last": 1})


class SumOfProducts(Stage):
    """Σ ± first × second, by shifting and adding. A second factor's tag gives the sign, and ends the sum.

    Latency: `second_bits` + 1 cycles from a second factor. It takes the next factor when it is done.
    """

    def __init__(self, *, first_bits: int, second_bits: int, sum_bits: int) -> None:
        self._second_bits = second_bits
        super().__init__(
            data.StructLayout({"value": signed(first_bits), "tag": FACTOR_TAG}), signed(sum_bits)
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        total, factor = self.o.payload, self.i.payload
        first, second = Signal(len(total), reset_less=True), Signal(self._second_bits, reset_less=True)
        tag, running = Signal(FACTOR_TAG, reset_less=True), Signal()
        bit = Counter(m, self._second_bits, running, name="bit")
        m.d.comb += self.i.ready.eq(~running & ~self.o.valid)

        with m.If(running):
            m.d.sync += [first.eq(first << 1), second.eq(second >> 1), running.eq(~bit.last)]
            m.d.sync += self.o.valid.eq(bit.last & tag.last)
            with m.If(second[0]):
                subtract = tag.subtract ^ bit.last  # the sign bit weighs negative
                m.d.sync += total.eq(total + Mux(subtract, ~first, first) + subtract)
        with m.Elif(fires(self.i) & factor.tag.second):
            m.d.sync += [second.eq(factor.value), tag.eq(factor.tag), running.eq(1)]
        with m.Elif(fires(self.i)):
            m.d.sync += first.eq(factor.value)
        with m.If(fires(self.o)):
            m.d.sync += [self.o.valid.eq(0), total.eq(0)]
        return m


def negated_if(condition: Value, value: Value) -> Value:
    """As wide as `value`, on one carry chain."""
    return (Mux(condition, ~value, value) + condition)[: len(value)]
