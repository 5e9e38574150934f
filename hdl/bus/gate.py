"""Closing a core's input at a safe point."""

from amaranth import Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from ..stream.frames import framed
from ..stream.ports import Stage, fires


class InputGate(Stage):
    """Passes framed beats of `width` bits while `open` is high, and stalls the source while it is low.

    `open` follows `allow` one cycle later, and is low after a reset. It never falls while a beat is on offer,
    since that would break the handshake. With `whole_frames`, it also stays high to the end of a frame that
    has begun.

    Latency: 0. Throughput: one beat a cycle.
    """

    allow: Signal
    open: Signal

    def __init__(self, *, width: int, whole_frames: bool) -> None:
        self._whole_frames = whole_frames
        self.owing = Signal()  # high while an offered beat, or the rest of a frame, has still to pass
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
