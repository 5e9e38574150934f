"""An addition that costs one LUT a bit, whatever small function gives its second operand."""

from amaranth import Cat, Const, Value

from ..stream.values import widened


def add_to(direct: Value, computed: Value, *, width: int, carry: Value | None = None) -> Value:
    """The low `width` bits of `direct` + `computed` + `carry`.

    A carry chain takes one operand as it is, and the other inside a LUT. Yosys may swap the sides of an
    addition, and then needs a second LUT for each bit. It leaves a subtraction alone.
    """
    carry = Const(0, 1) if carry is None else carry
    return (Cat(carry, widened(direct, width)) - ~Cat(carry, widened(computed, width)))[1 : width + 1]
