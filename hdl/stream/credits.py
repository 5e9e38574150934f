"""Credit-based flow control: the one way in which back-pressure crosses a pipeline."""

from typing import Any

from amaranth import Module, Mux, Signal


class Credits:
    """Counts up to `most` tokens, starting from `initial`. A token is a free place, or a waiting beat.

    One is used in each cycle where `spent` is high, which needs `available`. One is added in each cycle where
    `returned` is high, and is available `latency.CREDIT` cycles later. Either may be driven after this is
    made.
    """

    def __init__(self, m: Module, *, most: int, initial: int, spent: Any, returned: Any, name: str) -> None:
        # The count is kept less 1, with its sign bit inverted. That bit is `available`, with no comparison.
        bits = (most - 1).bit_length()
        self._offset = (1 << bits) - 1
        self._count = Signal(bits + 1, init=initial + self._offset, name=name)
        self.available = self._count[-1]
        with m.If(spent != returned):
            m.d.sync += self._count.eq(self._count + Mux(returned, 1, -1))

    @property
    def count(self) -> Any:
        """For a status flag or an assertion. It takes an adder, unlike `available`."""
        return self._count - self._offset

    def holds(self, count: int) -> Any:
        return self._count == count + self._offset
