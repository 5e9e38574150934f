"""A modulo counter whose flags come straight from flip-flops."""

from collections.abc import Collection
from typing import Any

from amaranth import Const, Module, Signal, Value

from .values import among


class Counter:
    """Counts from 0 to `count` − 1 and wraps, advancing in the cycles in which `step` is high.

    `value` is the count. `first` and `last` are flip-flops that mark 0 and `count` − 1, and `wraps` is high
    in the cycle that steps from the last value. The logic is added to `m`, in signals that are called `name`.

    If `step` is another `Counter`, this one advances when that wraps, as in nested loops. `ends` is a
    flip-flop that is high while this counter and all those inside it are at their last values. So `wraps` is
    one AND gate, however deep the nest.

    For a count that changes at run time, see `Loop` in hdl/transformer/loops.py.
    """

    def __init__(self, m: Module, count: int, step: Any, *, name: str) -> None:
        inner = step if isinstance(step, Counter) else None
        self._m, self._count = m, count
        self._step: Any = inner.wraps if inner else step
        self._tick: Any = inner._tick if inner else step  # the step of the innermost counter
        self.value = Signal(range(count), name=name)
        self.first = Signal(init=1, name=f"{name}_first")
        self.last = Signal(init=count == 1, name=f"{name}_last")
        if count > 1:
            with m.If(self._step):
                m.d.sync += [self.first.eq(self.last), self.last.eq(self.value == count - 2)]
                m.d.sync += self.value.eq(self.value + 1)
                if count & count - 1:
                    with m.If(self.last):
                        m.d.sync += self.value.eq(0)

        self.ends: Value = self.last
        # `ends` is computed one tick ahead, in `_nearly`. That is None where `ends` is always high.
        self._nearly: Value | None = None
        if inner and inner._nearly is not None:
            self._nearly, self.ends = inner._nearly & self.last, Signal(name=f"{name}_ends")
            with m.If(self._tick):
                m.d.sync += self.ends.eq(self._nearly)
        elif count > 1:
            self._nearly = Signal(init=count == 2, name=f"{name}_nearly")
            with m.If(self._tick):
                m.d.sync += self._nearly.eq(self.value == (count - 3) % count)
        self.wraps: Value = self.ends & self._tick

    def flag(self, members: Collection[int], name: str) -> Value:
        """A flip-flop that is high while the value is among `members`. Call this outside any `If`."""
        before = [value for value in range(self._count) if (value + 1) % self._count in members]
        if len(before) in (0, self._count):
            return Const(bool(before))
        flag = Signal(init=0 in members, name=name)
        with self._m.If(self._step):
            self._m.d.sync += flag.eq(among(self.value, before))
        return flag
