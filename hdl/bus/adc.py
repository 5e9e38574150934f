"""Between a converter, which cannot wait, and a core whose reader may."""

from amaranth import Cat, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ..arith.store import LOAD
from ..classifier.core import Classifier
from ..frontend.formats import CODES, REGISTERS
from ..stream.fifo import Fifo
from ..stream.ports import Stream, bits, fires, join


class AdcAdapter(wiring.Component):
    """Keeps `core` running whatever the reader does. Up to `packets` wait for it.

    A packet that finds no room is dropped whole and counted in `dropped`; sequence numbers show the gap.
    `overruns` counts samples that came closer together than the core can take, and were lost.
    """

    i: Stream
    o: Stream
    registers: Stream
    load: Stream
    dropped: Signal
    overruns: Signal

    def __init__(self, core: Classifier, *, packets: int = 2) -> None:
        self._core, self._words, self._packets = core, core.packet_words, packets
        super().__init__(
            {
                "i": In(stream.Signature(CODES, always_ready=True)),
                "o": Out(stream.Signature(core.o.payload.shape())),
                "registers": In(REGISTERS),
                "load": In(LOAD),
                "dropped": Out(32),
                "overruns": Out(32),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.core = core = self._core
        m.submodules.waiting = waiting = Fifo(
            width=len(bits(self.o.payload)), depth=self._packets * self._words
        )
        join(m, waiting.o, self.o)
        wiring.connect(m, wiring.flipped(self.load), core.load)
        m.d.comb += core.registers.eq(self.registers)

        held, keeping, within = Signal(range(self._packets + 1)), Signal(), Signal()
        begins = core.o.valid & ~within
        with m.If(core.o.valid):
            m.d.sync += within.eq(~core.o.payload.last)
        kept = begins & (held < self._packets)
        with m.If(begins):
            m.d.sync += [keeping.eq(kept), self.dropped.eq(self.dropped + ~kept)]
        m.d.sync += [
            held.eq(held + kept - (fires(self.o) & self.o.payload.last)),
            self.overruns.eq(self.overruns + (self.i.valid & ~core.i.ready)),
        ]
        m.d.comb += [
            bits(core.i.payload).eq(Cat(self.i.payload, 0)),
            core.i.valid.eq(self.i.valid),
            core.o.ready.eq(1),
            waiting.i.valid.eq(kept | core.o.valid & ~begins & keeping),
            waiting.i.payload.eq(core.o.payload),
        ]
        return m
