"""The highest or lowest value of a flow."""

from amaranth import Module, Signal, Value


def extreme(m: Module, value: Value, *, highest: bool, valid: Value, first: Value, name: str) -> Signal:
    """The `highest` or else the lowest of the values that are `valid`, since one that was `first`."""
    best = Signal.like(value, name=name, reset_less=True)
    with m.If(valid & (first | (value > best if highest else value < best))):
        m.d.sync += best.eq(value)
    return best
