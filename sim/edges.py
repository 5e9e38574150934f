"""Timing the edges on a converter's pins, for the models of its data sheet."""

import math

from amaranth import Module, Mux, Signal, Value


class EdgeTimer:
    """Adds its counters to `m`. The pins change only on edges of a clock of `clock_hz`, so they are exact.

    No limit is longer than `longest_ns`. `wire_ns` is added to every access time.
    """

    def __init__(self, m: Module, *, clock_hz: int, longest_ns: int, wire_ns: float) -> None:
        self._m, self._clock_hz, self._wire_ns = m, clock_hz, wire_ns
        self._oldest = self.cycles(2 * longest_ns)

    def cycles(self, nanoseconds: float) -> int:
        """The fewest clock cycles that last at least this long."""
        return math.ceil(nanoseconds * self._clock_hz / 10**9)

    def edges(self, pin: Signal) -> tuple[Value, Value]:
        """Whether the pin has just risen, and whether it has just fallen."""
        before = Signal.like(pin)
        self._m.d.sync += before.eq(pin)
        return ~before & pin, before & ~pin

    def age(self, edge: Value) -> Signal:
        """Counts the cycles since `edge` was last high, and saturates above the longest limit."""
        age = Signal(range(self._oldest + 1), init=self._oldest)
        self._m.d.sync += age.eq(Mux(edge, 1, age + (age < self._oldest)))
        return age

    def over(self, edge: Value, age: Value, nanoseconds: int) -> Value:
        """Whether the time has passed by the end of this cycle, when the controller samples the line."""
        return Mux(edge, 0, age) + 1 >= self.cycles(nanoseconds + self._wire_ns)
