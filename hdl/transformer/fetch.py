"""Keeps a ring of the weights' memory filled from outside, ahead of the matrix engine."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ...golden.plan.transformer.plan import BUS_BYTES
from ...golden.plan.transformer.program import Program
from ...golden.transformer.parameters import TAG_BYTES, burst_bytes
from ..arith.store import LOAD, Store
from ..bus.reader import FETCHED, OFFSET_BITS
from ..stream.ports import Counter, Stream, fires
from .loops import Loop, running
from .sequencer import instruction_layout


class Fetcher(wiring.Component):
    """From `start` on, asks for the program's bursts in turn, each as soon as the ring has room for it.

    The first burst holds the tag, and the rest pass to `o`. `claim` is taken once its tile's squares have all
    come, and frees the tile before. `failed` tells of a bus error or another tag since `start`.
    """

    start: Signal
    claim: Stream
    requests: Stream
    i: Stream
    o: Stream
    failed: Signal
    load: Stream

    def __init__(self, program: Program, tag: bytes) -> None:
        self._program, self._tag = program, Store(tag, banks=1, word_bytes=TAG_BYTES, run=1)
        super().__init__(
            {
                "start": In(1),
                "claim": In(stream.Signature(instruction_layout(program)["beats"].shape)),
                "requests": Out(stream.Signature(OFFSET_BITS)),
                "i": In(stream.Signature(FETCHED)),
                "o": Out(stream.Signature(8 * BUS_BYTES)),
                "failed": Out(1),
                "load": In(LOAD),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        program, burst = self._program, burst_bytes(self._program.network)
        square, ring = program.grain**2, program.matrix_words * program.word_bytes
        m.submodules.tag = tag = self._tag
        wiring.connect(m, wiring.flipped(self.load), tag.load)

        tagged = Signal()
        tag_beat = Counter(m, burst // BUS_BYTES, fires(self.i) & ~tagged, name="tag_beat")
        beat = Counter(m, square // BUS_BYTES, fires(self.o), name="beat")
        foreign = ~tagged & tag_beat.first & (self.i.payload.data[: 8 * TAG_BYTES] != tag.words[0])
        m.d.comb += [
            tag.read.eq(1),
            self.o.valid.eq(self.i.valid & tagged),
            self.o.payload.eq(self.i.payload.data),
            self.i.ready.eq(self.o.ready | ~tagged),
        ]
        m.d.sync += [
            tagged.eq(tagged | tag_beat.wraps),
            self.failed.eq(self.failed | fires(self.i) & (self.i.payload.error | foreign)),
        ]

        stock, in_use = Signal(range(ring // square + 1)), Signal.like(self.claim.payload)  # squares
        room, claimed = Signal(range(ring // burst + 2)), fires(self.claim)  # bursts
        m.d.comb += self.claim.ready.eq(stock >= self.claim.payload)
        m.d.sync += [
            stock.eq(stock + beat.wraps - Mux(claimed, self.claim.payload, 0)),
            room.eq(room + Mux(claimed, in_use * (square // burst), 0) - fires(self.requests)),
        ]
        with m.If(claimed):
            m.d.sync += in_use.eq(self.claim.payload)
        with m.If(self.start):
            m.d.sync += [tagged.eq(0), self.failed.eq(0), in_use.eq(0), room.eq(ring // burst + 1)]
        self._request(m, room != 0, burst)
        return m

    def _request(self, m: Module, allowed: Stream, burst: int) -> None:
        fetches = self._program.fetches
        size = max(first + count for first, count in fetches).bit_length()
        layout = data.StructLayout({"first": size, "count": size})
        words: list[Any] = [{"first": first, "count": count} for first, count in fetches]
        m.submodules.fetches = rom = Memory(shape=layout, depth=len(words), init=words)
        read, (busy, ends), looking_up = rom.read_port(), running(m, self.start), Signal()
        within = Loop(m, read.data.count, fires(self.requests), name="burst")
        fetch = Counter(m, len(fetches), within.wraps, name="fetch")
        m.d.sync += looking_up.eq(within.wraps)
        m.d.comb += [
            read.addr.eq(fetch.value),
            ends.eq(fetch.wraps),
            self.requests.valid.eq(busy & allowed & ~looking_up),
            self.requests.payload.eq(
                Cat(read.data.first + within.index).shift_left((burst - 1).bit_length())
            ),
        ]
