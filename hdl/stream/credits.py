"""Credit-based flow control, by which back-pressure crosses a pipeline that cannot stall."""

from typing import Any

from amaranth import Module, Mux, Signal


class Credits:
    """An up/down counter of up to `most` credits, starting at `initial`. A credit is a free place or a beat.

    One is taken in each cycle in which `spent` is high, which is allowed only while `available` is. One is
    added in each cycle in which `returned` is high, and can be spent `latency.CREDIT` cycles later.
    `available` is a flip-flop. The logic is added to `m`, in a register that is called `name`.
    """

    def __init__(self, m: Module, *, most: int, initial: int, spent: Any, returned: Any, name: str) -> None:
        # The count is stored with an offset, so that its top bit is `available` and needs no comparator.
        bits = (most - 1).bit_length()
        self._offset = (1 << bits) - 1
        self._count = Signal(bits + 1, init=initial + self._offset, name=name)
        self.available = self._count[-1]
        with m.If(spent != returned):
            m.d.sync += self._count.eq(self._count + Mux(returned, 1, -1))

    @property
    def count(self) -> Any:
        """The number of credits, for assertions. It costs an adder, unlike `available`."""
        return self._count - self._offset

    def holds(self, count: int) -> Any:
        """Whether there are exactly `count` credits."""
        return self._count == count + self._offset
