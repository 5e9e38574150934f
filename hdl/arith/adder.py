"""An addition that costs one LUT a bit, whatever small function gives its second operand."""

from amaranth import Cat, Const, Value

from ..stream.values import widened


def add_to(direct: Value, computed: Value, *, width: int, carry: Value | None = None) -> Value:
    """The low `width` bits of `direct` + `computed` + `carry`. `computed` is the one that needs logic.

    A carry chain takes one operand straight from its wires and the other through a LUT, which has room for
    that logic. Yosys may swap the operands of an addition, and then needs a second LUT for each bit. It never
    swaps those of a subtraction, so this is written as one.
    """
    carry = Const(0, 1) if carry is None else carry
    return (Cat(carry, widened(direct, width)) - ~Cat(carry, widened(computed, width)))[1 : width + 1]
