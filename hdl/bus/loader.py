"""Replacing a core's model, so that no result comes from half of each."""

from amaranth import Cat, Module, Mux, ResetSignal, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..arith.parameter_ram import LOAD, LoadPort
from ..stream.values import View
from .lite import COMMAND

_RESETTING = 2  # cycles from a rewind until the core shows that it is no longer `full`


class ModelLoader(wiring.Component):
    """A write of `shape` to `start` lowers `allow`. Once the core is `idle`, `rewind` resets it, and the
    bytes of `data` go to `load` until that is `full`. Bytes at any other time are dropped.

    A write of another shape ends any load, and sets `refused`. `whole` is low from the rewind until the
    last byte is stored. No reset changes it, as none restores the core's memories.
    """

    start: View
    data: View
    load: LoadPort
    idle: Signal
    allow: Signal
    rewind: Signal
    whole: Signal
    draining: Signal
    loading: Signal
    refused: Signal

    def __init__(self, *, shape: int) -> None:
        self._shape = shape
        flags = {name: Out(1) for name in ("allow", "rewind", "whole", "draining", "loading", "refused")}
        super().__init__(
            {"start": In(COMMAND), "data": In(COMMAND), "load": Out(LOAD), "idle": In(1), **flags}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        asked, matches = Signal(), Signal(reset_less=True)
        m.d.sync += [asked.eq(self.start.word_valid), matches.eq(self.start.word == self._shape)]

        waiting, rewinding, taking = Signal(), Signal(_RESETTING), Signal()
        whole = Signal(init=1, reset_less=True)
        drained, filled = waiting & self.idle, taking & self.load.full
        m.d.sync += [
            waiting.eq(waiting & ~drained),
            rewinding.eq(Cat(drained, rewinding)),
            taking.eq(rewinding[-1] | taking & ~filled),
            # A simulator's undefined values during the first reset would otherwise stay for good.
            whole.eq(Mux(ResetSignal(), whole, (whole | filled) & ~drained)),
        ]
        with m.If(asked):
            m.d.sync += [waiting.eq(matches), self.refused.eq(~matches), rewinding.eq(0), taking.eq(0)]
        m.d.comb += [
            self.load.data.eq(self.data.byte),
            self.load.valid.eq(self.data.byte_valid & taking),
            self.allow.eq(whole & ~waiting),
            self.whole.eq(whole),
            self.draining.eq(waiting | rewinding.any()),
            self.loading.eq(taking),
            self.rewind.eq(rewinding[0]),
        ]
        return m
