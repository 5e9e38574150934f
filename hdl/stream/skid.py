"""A register slice for a stream."""

from typing import Any

from amaranth import Module, Mux, Signal

from ...golden.plan import latency
from .ports import Stage, has_room
from .values import bits


class SkidBuffer(Stage):
    """A register slice for beats of `shape`: `i.ready`, `o.valid` and `o.payload` all come from flip-flops.

    A stall therefore reaches the source a cycle late, and a second register catches the beat that was already
    on its way.

    Latency: `latency.SKID`. Throughput: one beat a cycle.
    """

    latency = latency.SKID

    def __init__(self, shape: Any) -> None:
        super().__init__(shape, shape)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        caught, offered = (
            Signal(len(bits(self.i.payload)), name=name, reset_less=True) for name in ("caught", "offered")
        )
        empty = Signal(init=1)
        m.d.comb += [self.i.ready.eq(empty), bits(self.o.payload).eq(offered)]
        m.d.sync += empty.eq(has_room(self.o) | empty & ~self.i.valid)
        with m.If(empty):
            m.d.sync += caught.eq(self.i.payload)
        with m.If(has_room(self.o)):
            m.d.sync += [
                offered.eq(Mux(empty, self.i.payload, caught)),
                self.o.valid.eq(self.i.valid | ~empty),
            ]
        return m
