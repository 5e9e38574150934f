"""Sums that are too wide for one carry chain. A flip-flop passes the carry from the low half to the high."""

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed

from ...golden.plan.classifier.latency import CARRY
from ..stream.pipeline import Pipeline
from ..stream.values import widened
from .adder import add_to

LOW_BITS = 34  # the width of the low half, and so of the longest carry chain


def split_add(m: Module, direct: Value, computed: Value, *, width: int, carry: Value | None = None) -> Value:
    """As `add_to`, but the high half gets the carry of `CARRY` cycles ago.

    So the sum is right once its operands have been stable for that long, or if their high halves are delayed
    by as much. Call this outside any `If`.
    """
    if width <= LOW_BITS:
        return add_to(direct, computed, width=width, carry=carry)
    if width > 2 * LOW_BITS:
        raise ValueError(f"two carry chains cannot add {width} bits")
    direct, computed = widened(direct, width), widened(computed, width)
    low = add_to(direct[:LOW_BITS], computed[:LOW_BITS], width=LOW_BITS + 1, carry=carry)
    carried = Pipeline(m).register(low[-1], "carry", cycles=CARRY)
    high = add_to(direct[LOW_BITS:], computed[LOW_BITS:], width=width - LOW_BITS, carry=carried)
    return Cat(low[:-1], high)


def split_magnitude(m: Module, value: Value) -> Value:
    """The absolute value of a signed `value`. It is right once `value` has been stable for `CARRY` cycles."""
    sign = value[-1]
    return split_add(m, Const(0), Mux(sign, ~value, value), width=len(value), carry=sign)


def running_sum(m: Module, term: Value, *, width: int, valid: Value, first: Value, name: str) -> Signal:
    """An accumulator of each `term` that is `valid`. A term that is marked `first` starts afresh.

    It takes a term in every cycle. The sum's `LOW_BITS` include a term `ACCUMULATE` cycles later, and its
    high bits `WIDE_SUM` cycles later. Call this outside any `If`.
    """
    pipeline, total = Pipeline(m), Signal(signed(width), name=name, reset_less=True)
    low, high, term = total[:LOW_BITS], total[LOW_BITS:], widened(term, width)
    late_term, late_first = (
        pipeline.register(value, f"{name}_late", cycles=CARRY) for value in (term[LOW_BITS:], first)
    )
    kept = Cat(Mux(first, 0, low)[: len(low)], Mux(late_first, 0, high)[: len(high)])
    following = split_add(m, Cat(term[:LOW_BITS], late_term), kept, width=width)
    late_valid = pipeline.valid(valid, cycles=CARRY)
    with m.If(valid):
        m.d.sync += low.eq(following[:LOW_BITS])
    with m.If(late_valid):
        m.d.sync += high.eq(following[LOW_BITS:])
    return total
