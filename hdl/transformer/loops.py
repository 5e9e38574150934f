"""Nested loops whose counts come from an instruction."""

from amaranth import Cat, Module, Mux, Signal, Value

from ..stream.pipeline import Pipeline
from ..stream.ports import AlwaysReadyStream


class Loop:
    """Counts to `count`, round and round, in the cycles where `step` is high. `start` rewinds it.

    `first` and `last` are flip-flops, and `wraps` is high in the cycle of the step from the last index.
    Where `step` is another loop, this one steps as that wraps. One flip-flop then says that all those loops
    are at their last, so no `wraps` waits for another. It lags by a cycle, so the innermost loop must not
    step in the cycle after a step or a start.
    """

    def __init__(
        self, m: Module, count: Value | int, step: "Value | Loop", *, start: Value, name: str
    ) -> None:
        self.first, self.last = (Signal(name=f"{name}_{end}", reset_less=True) for end in ("first", "last"))
        if isinstance(step, Loop):
            self._tick, self._lasts, step = step._tick, [*step._lasts, self.last], step.wraps
            ends = Pipeline(m).register(Cat(self._lasts).all(), f"{name}_ends")
        else:
            self._tick, self._lasts, ends = step, [self.last], self.last
        self.wraps: Value = self._tick & ends
        self._m, self._name, self._moves, self._rewinds = m, name, start | step, start | self.last
        count = Value.cast(count)
        left = Signal(len(count), name=f"{name}_left", reset_less=True)
        with m.If(self._moves):
            m.d.sync += [
                left.eq(Mux(self._rewinds, count, left - 1)),
                self.first.eq(self._rewinds),
                self.last.eq(Mux(self._rewinds, count == 1, left == 2)),
            ]

    def times(self, stride: Value | int, *, bits: int, origin: Value | int = 0) -> Signal:
        """A register of `bits` bits that holds `origin` + the loop's index × `stride`."""
        offset = Signal(bits, name=f"{self._name}_offset", reset_less=True)
        with self._m.If(self._moves):
            self._m.d.sync += offset.eq(Mux(self._rewinds, origin, offset + stride))
        return offset


class Walk:
    """Follows the order of an `instruction`'s results, with a `step` for each band of a group.

    Where a beat has only one token, as the embedding's have, each group takes `turns` for its vectors.
    """

    def __init__(
        self, m: Module, instruction: AlwaysReadyStream, step: Value | Loop, *, turns: Value | None = None
    ) -> None:
        fields, start = instruction.payload, instruction.valid
        self._fields = fields
        self.band = Loop(m, fields.bands, step, start=start, name="band")
        self.turn = self.band if turns is None else Loop(m, turns, self.band, start=start, name="turn")
        self.group = Loop(m, fields.groups, self.turn, start=start, name="group")
        self.tile = Loop(m, fields.tiles, self.group, start=start, name="tile")

    def row(self, bits: int) -> Value:
        """Where the group's results begin."""
        return self.group.times(self._fields.target_stride, bits=bits, origin=self._fields.target)

    def grains(self) -> Value:
        """Of channels, before this band. An instruction has several tiles or several bands, never both."""
        return self.tile.times(1, bits=len(self._fields.tiles)) | self.band.times(
            1, bits=len(self._fields.bands)
        )
