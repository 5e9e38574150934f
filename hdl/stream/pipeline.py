"""Pipeline registers, for a datapath that advances in every cycle."""

from collections.abc import Callable, Sequence
from typing import Any

from amaranth import Module, Signal, Value

from .values import select


class Pipeline:
    """Adds registers to `m`. None has an enable, so no stall signal has to fan out to them.

    Call its methods outside any `If` or `FSM`, which would give the registers an enable.
    """

    def __init__(self, m: Module) -> None:
        self._m = m

    def register(self, value: Any, name: str, *, cycles: int = 1, shape: Any = None) -> Any:
        """`value`, `cycles` later. `shape` narrows it where its range is known to be smaller.

        These registers have no reset, so that DSPs, block RAMs and shift-register LUTs can absorb them.
        """
        return self._delay(value, name, cycles, shape, reset_less=True)

    def flip_flops(self, value: Any, name: str, cycles: int) -> Any:
        """`value`, `cycles` later, in flip-flops and not shift-register LUTs, which are scarce and slow.

        Synthesis packs three registers in a row into such a LUT unless they have a reset, so these have one.
        """
        return self._delay(value, name, cycles, None, reset_less=False)

    def valid(self, valid: Value, *, cycles: int) -> Value:
        """A valid flag, `cycles` later. A reset clears every stage, which drops the beats in flight."""
        return self._delay(valid, "valid", cycles, None, reset_less=False)

    def tree(self, values: Sequence[Value], combine: Callable[[Value, Value], Value], name: str) -> Value:
        """Reduces n `values` with a binary tree of `combine`, one level a cycle. Latency: ⌈log₂ n⌉."""
        while len(values) > 1:
            pairs = [combine(left, right) for left, right in zip(values[::2], values[1::2], strict=False)]
            values = [self.register(value, name) for value in [*pairs, *values[2 * len(pairs) :]]]
        return values[0]

    def select(self, choices: Sequence[Any], index: Value, name: str, *, cycles: int) -> Value:
        """`choices[index]`, `cycles` later: a multiplexer whose stages share the index's bits evenly."""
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
