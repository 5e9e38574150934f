"""Between a converter, which cannot wait, and a core whose reader may."""

from amaranth import Cat, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ..arith.parameter_ram import LOAD, LoadPort
from ..classifier.core import Classifier
from ..frontend.formats import CODES, REGISTERS
from ..stream.credits import Credits
from ..stream.fifo import Buffer
from ..stream.pipeline import Pipeline
from ..stream.ports import AlwaysReadyStream, Stream, always_ready, fires, join
from ..stream.values import View, bits


class AdcAdapter(wiring.Component):
    """Keeps `core` running whatever the reader does. Up to `packets` wait for it.

    A packet that finds no room is dropped whole and counted in `dropped`; sequence numbers show the gap.
    `overruns` counts samples that came closer together than the core can take, and were lost.
    Latency: the core's + `latency.BUFFER`.
    """

    i: AlwaysReadyStream
    o: Stream
    registers: View
    load: LoadPort
    dropped: Signal
    overruns: Signal

    def __init__(self, core: Classifier, *, packets: int = 2) -> None:
        self._core, self._words, self._packets = core, core.packet_words, packets
        super().__init__(
            {
                "i": In(always_ready(CODES)),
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
        m.submodules.waiting = waiting = Buffer(self.o.payload.shape(), depth=self._packets * self._words)
        join(m, waiting.o, self.o)
        wiring.connect(m, wiring.flipped(self.load), core.load)
        m.d.comb += core.registers.eq(self.registers)

        kept, keeping, within = Signal(), Signal(), Signal()
        left = fires(self.o) & self.o.payload.last
        room = Credits(m, most=self._packets, initial=self._packets, spent=kept, returned=left, name="room")
        begins = core.o.valid & ~within
        with m.If(core.o.valid):
            m.d.sync += within.eq(~core.o.payload.last)
        with m.If(begins):
            m.d.sync += keeping.eq(room.available)
        losses = ((self.dropped, begins & ~room.available), (self.overruns, self.i.valid & ~core.i.ready))
        for count, event in losses:
            lost = Pipeline(m).valid(event, cycles=1)
            with m.If(lost):
                m.d.sync += count.eq(count + 1)
        m.d.comb += [
            kept.eq(begins & room.available),
            bits(core.i.payload).eq(Cat(self.i.payload, 0)),
            core.i.valid.eq(self.i.valid),
            core.o.ready.eq(1),
            waiting.i.valid.eq(kept | core.o.valid & within & keeping),
            waiting.i.payload.eq(core.o.payload),
        ]
        return m
