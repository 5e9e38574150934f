"""Saturation: narrowing a signed value so that it sticks at its limits and does not wrap."""

from amaranth import Cat, Mux, Value

from ...golden.integers import Format


def saturated(value: Value, result: Format) -> Value:
    """The signed `value`, limited to the range of the signed format `result`. It is combinational."""
    sign, kept = value[-1], result.bits - 1
    return limited(value[:kept], sign=sign, overflow=overflows(value[kept:], sign=sign))


def overflows(dropped: Value, *, sign: Value) -> Value:
    """The first half of `saturated`: whether any of the `dropped` high bits differs from the `sign`."""
    return (dropped ^ sign.replicate(len(dropped))).any()


def limited(kept: Value, *, sign: Value, overflow: Value) -> Value:
    """The second half: the `kept` low bits under the `sign`, or on `overflow` the limit with that sign."""
    return Cat(Mux(overflow, (~sign).replicate(len(kept)), kept), sign).as_signed()
