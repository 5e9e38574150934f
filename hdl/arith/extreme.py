"""A running maximum or minimum."""

from amaranth import Module, Signal, Value


def extreme(m: Module, value: Value, *, highest: bool, valid: Value, first: Value, name: str) -> Signal:
    """A register with the maximum, if `highest`, or else the minimum of each `value` that is `valid`.

    A value that is marked `first` starts afresh. Latency: 1 cycle.
    """
    best = Signal.like(value, name=name, reset_less=True)
    with m.If(valid & (first | (value > best if highest else value < best))):
        m.d.sync += best.eq(value)
    return best
