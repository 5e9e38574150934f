"""Closing a core's input at a safe point."""

from amaranth import Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from ..stream.frames import framed
from ..stream.ports import Stage, fires


class InputGate(Stage):
    """Passes beats while it is `open`, which follows `allow` a cycle later, and is low after a reset.

    It stays open for a beat that it has offered and, with `whole_frames`, to the end of a frame.
    Latency: none. Throughput: one beat a cycle.
    """

    allow: Signal
    open: Signal

    def __init__(self, *, width: int, whole_frames: bool) -> None:
        self._whole_frames = whole_frames
        self.owing = Signal()  # a beat, or the rest of a frame
        super().__init__(framed(width), framed(width), allow=In(1), open=Out(1))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.d.comb += [
            self.o.payload.eq(self.i.payload),
            self.o.valid.eq(self.i.valid & self.open),
            self.i.ready.eq(self.o.ready & self.open),
        ]
        finishes = fires(self.o) & (self.o.payload.last if self._whole_frames else 1)
        still_owing = Mux(self.o.valid, ~finishes, self.owing)
        m.d.sync += [self.owing.eq(still_owing), self.open.eq(self.allow | still_owing)]
        return m
