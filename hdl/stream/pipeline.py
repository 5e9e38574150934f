"""The registers of a pipeline that moves in every cycle."""

from collections.abc import Callable, Sequence
from typing import Any

from amaranth import Module, Signal, Value

from .values import select


class Pipeline:
    """Delays values by whole cycles. No register has an enable, so no stall signal has to reach them all.

    Call its methods outside any `If` or `FSM`.
    """

    def __init__(self, m: Module) -> None:
        self._m = m

    def register(self, value: Any, name: str, *, cycles: int = 1, shape: Any = None) -> Any:
        """`value`, `cycles` later. `shape` narrows it where its range is known to be smaller.

        These registers have no reset, so that DSPs, block RAMs and shift-register LUTs can absorb them.
        """
        return self._delay(value, name, cycles, shape, reset_less=True)

    def flip_flops(self, value: Any, name: str, cycles: int) -> Any:
        """A delay that stays out of shift-register LUTs, which are scarcer than flip-flops, and slower.

        Three registers in a row would become one, and a reset prevents that.
        """
        return self._delay(value, name, cycles, None, reset_less=False)

    def valid(self, valid: Value, *, cycles: int) -> Value:
        """A flag, `cycles` later. A reset clears it all along the way."""
        return self._delay(valid, "valid", cycles, None, reset_less=False)

    def tree(self, values: Sequence[Value], combine: Callable[[Value, Value], Value], name: str) -> Value:
        """Combines pairs, one level a cycle: ⌈log₂ n⌉ cycles."""
        while len(values) > 1:
            pairs = [combine(left, right) for left, right in zip(values[::2], values[1::2], strict=False)]
            values = [self.register(value, name) for value in [*pairs, *values[2 * len(pairs) :]]]
        return values[0]

    def select(self, choices: Sequence[Any], index: Value, name: str, *, cycles: int) -> Value:
        """The choice that `index` numbers, `cycles` later. The cycles share the index's bits evenly."""
        step = -(-len(index) // cycles)
        size = 1 << step
        for _ in range(cycles - 1):
            groups = [choices[first : first + size] for first in range(0, len(choices), size)]
            choices = [self.register(select(group, index[:step]), name) for group in groups]
            index = self.register(index[step:], f"{name}_index")
        return self.register(select(choices, index), name)

    def _delay(self, value: Any, name: str, cycles: int, shape: Any, *, reset_less: bool) -> Any:
        for _ in range(cycles):
            later = Signal(value.shape() if shape is None else shape, name=name, reset_less=reset_less)
            self._m.d.sync += later.eq(value)
            value = later
        return value
