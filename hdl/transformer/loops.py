"""Nested loops whose counts come from an instruction."""

from amaranth import Module, Mux, Signal, Value


class Loop:
    """Counts to `count` in the cycles where `step` is high. An outer loop steps as an inner one `wraps`."""

    def __init__(self, m: Module, count: Value | int, step: Value, *, name: str) -> None:
        self._m, self._step, self._name = m, step, name
        self.index = Signal(len(Value.cast(count)), name=name)
        self.first = self.index == 0
        self.last = self.index + 1 == count
        self.wraps = Signal(name=f"{name}_wraps")
        m.d.comb += self.wraps.eq(self.last & step)
        with m.If(step):
            m.d.sync += self.index.eq(Mux(self.last, 0, self.index + 1))

    def times(self, stride: Value | int, *, like: Value) -> Signal:
        """The index × `stride`, by adding, in the bits of `like`."""
        offset = Signal(len(like), name=f"{self._name}_offset")
        with self._m.If(self._step):
            self._m.d.sync += offset.eq(Mux(self.last, 0, offset + stride))
        return offset


def running(m: Module, start: Value) -> tuple[Signal, Signal]:
    """A flag that is high from the cycle after `start`, and a signal to drive in its last cycle."""
    flag, ends = Signal(name="running"), Signal(name="ends")
    m.d.sync += flag.eq(start | flag & ~ends)
    return flag, ends
