"""Narrowing a value without letting it wrap."""

from amaranth import Cat, Mux, Value

from ...golden.integers import Format


def saturated(value: Value, result: Format) -> Value:
    """Both are signed."""
    kept, sign = result.bits - 1, value[-1]
    spills = (value[kept:] ^ sign.replicate(len(value) - kept)).any()
    return Cat(Mux(spills, (~sign).replicate(kept), value[:kept]), sign).as_signed()
