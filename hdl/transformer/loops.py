"""Loop counters and address generators whose bounds come from the current instruction."""

from amaranth import Cat, Module, Mux, Signal, Value

from ..stream.pipeline import Pipeline
from ..stream.ports import AlwaysReadyStream


class Loop:
    """Counts 0 … `count` − 1 over and over, in the cycles where `step` is high. `start` rewinds it.

    Use `Counter` where the count is a constant: it starts from a reset, and has its index as a value. Here
    the count may change with each `start`, so this counts down from it, has no reset, and is undefined before
    the first `start`. `offset` gives the index, or an address that follows it.

    `first` and `last` are flip-flops, and `wraps` is high during the step from the last index. If `step` is
    another loop, this one is the outer loop, and steps as that one wraps. One flip-flop then says that this
    and all inner loops are at their last index, which keeps `wraps` one gate deep. It lags by a cycle, so the
    innermost loop must not step in the cycle after a step or a start.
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

    def offset(self, stride: Value | int, *, bits: int, origin: Value | int = 0) -> Signal:
        """A register of `bits` bits that holds `origin` + the loop's index × `stride`."""
        offset = Signal(bits, name=f"{self._name}_offset", reset_less=True)
        with self._m.If(self._moves):
            self._m.d.sync += offset.eq(Mux(self._rewinds, origin, offset + stride))
        return offset


class LoopNest:
    """The loops that order an `instruction`'s results: by panel, then group, then band.

    A band is `tile_size` output channels, and `step` must be high once for each. The embedding gives one
    token at a time, and not a whole group, so `turns` adds a loop over the vectors between the group and the
    band.
    """

    def __init__(
        self, m: Module, instruction: AlwaysReadyStream, step: Value | Loop, *, turns: Value | None = None
    ) -> None:
        fields, start = instruction.payload, instruction.valid
        self._fields = fields
        self.band = Loop(m, fields.bands, step, start=start, name="band")
        self.turn = self.band if turns is None else Loop(m, turns, self.band, start=start, name="turn")
        self.group = Loop(m, fields.groups, self.turn, start=start, name="group")
        self.panel = Loop(m, fields.panels, self.group, start=start, name="panel")

    def row(self, bits: int) -> Value:
        """The address of the current group's first result, `bits` wide."""
        return self.group.offset(self._fields.target_stride, bits=bits, origin=self._fields.target)

    def channel_block(self) -> Value:
        """The current channel divided by the tile size. Panel or band is always 0, so an OR adds them."""
        return self.panel.offset(1, bits=len(self._fields.panels)) | self.band.offset(
            1, bits=len(self._fields.bands)
        )
