"""Frames of the right length in, whatever the sender does, and packets out."""

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.hdl import Assert
from amaranth.lib import data, stream
from amaranth.lib.wiring import In, Out

from ...golden.packets import WORD_BYTES, Flags, PacketType, packet_words
from ..stream.ports import Counter, Stage, Stream, bits, fires
from ..stream.width import Split

FLAG_BITS = 8


def framed(width: int) -> data.StructLayout:
    return data.StructLayout({"data": width, "last": 1})


class FixLength(Stage):
    """Makes every frame `beats` long: a short one is filled with zeros, and a long one loses its tail.

    Each frame's flags leave on `flags` with its last beat. The core stops taking input while they cannot.
    `busy` is high while a frame is under way on either side.
    Latency: none. Throughput: one beat a cycle.
    """

    flags: Stream
    busy: Signal

    def __init__(self, *, width: int, beats: int) -> None:
        self._beats = beats
        super().__init__(framed(width), width, flags=Out(stream.Signature(FLAG_BITS)), busy=Out(1))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        begun, filling, dropping = Signal(), Signal(), Signal()
        beat = Counter(m, self._beats, fires(self.o), name="beat")
        room = self.flags.ready | ~beat.last
        m.d.comb += [
            self.o.payload.eq(Mux(filling, 0, self.i.payload.data)),
            self.o.valid.eq((filling | self.i.valid & ~dropping) & room),
            self.i.ready.eq(dropping | self.o.ready & room & ~filling),
            self.busy.eq(begun | dropping),
            self.flags.valid.eq(beat.wraps),
            self.flags.payload.eq(
                Mux(filling, int(Flags.SHORT_FRAME), Mux(self.i.payload.last, 0, int(Flags.LONG_FRAME)))
            ),
        ]
        with m.If(fires(self.o)):
            m.d.sync += begun.eq(~beat.last)
        with m.If(beat.wraps):
            m.d.sync += [filling.eq(0), dropping.eq(~filling & ~self.i.payload.last)]
        with m.Elif(fires(self.i) & self.i.payload.last):
            m.d.sync += [filling.eq(~dropping), dropping.eq(0)]
        if platform == "formal":
            m.d.comb += Assert(~(filling & dropping), "a frame is both short and long")
        return m


class Packetise(Stage):
    """Sends each body of `body_bytes` as a packet, with the next beat of `flags` in its header.

    Latency: 1 cycle to the first word. Throughput: one word a cycle.
    """

    flags: Stream

    def __init__(self, kind: PacketType, *, body_bytes: int) -> None:
        self._kind, self._body_bytes = kind, body_bytes
        super().__init__(8 * body_bytes, framed(8 * WORD_BYTES), flags=In(stream.Signature(FLAG_BITS)))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.words = words = Split(width=8 * WORD_BYTES, parts=packet_words(self._body_bytes))
        sequence = Signal(32)
        with m.If(fires(words.i)):
            m.d.sync += sequence.eq(sequence + 1)
        header = Cat(Const(int(self._kind), 8), self.flags.payload, Const(self._body_bytes, 16), sequence)
        m.d.comb += [
            bits(words.i.payload).eq(Cat(header, self.i.payload)),
            words.i.valid.eq(self.i.valid & self.flags.valid),
            self.i.ready.eq(fires(words.i)),
            self.flags.ready.eq(fires(words.i)),
            self.o.payload.data.eq(words.o.payload),
            self.o.payload.last.eq(words.last),
            self.o.valid.eq(words.o.valid),
            words.o.ready.eq(self.o.ready),
        ]
        return m


class Shorten(Stage):
    """While `brief`, which must not change within a packet, makes each one a `kind` with only `body_bytes`.

    Latency: none. The words that are cut off take a cycle each.
    """

    brief: Signal

    def __init__(self, kind: PacketType, *, body_bytes: int) -> None:
        self._kind, self._body_bytes = kind, body_bytes
        super().__init__(framed(8 * WORD_BYTES), framed(8 * WORD_BYTES), brief=In(1))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        word, words = self.i.payload.data, packet_words(self._body_bytes)
        index = Signal(range(words + 1))  # stops at `words`
        ends, dropping = self.brief & (index == words - 1), self.brief & (index == words)
        with m.If(fires(self.i)):
            m.d.sync += index.eq(Mux(self.i.payload.last, 0, index + (index != words)))
        header = Cat(Const(int(self._kind), 8), word.word_select(1, FLAG_BITS), Const(self._body_bytes, 16))
        padded = word[: 8 * (self._body_bytes % WORD_BYTES or WORD_BYTES)]
        m.d.comb += [
            self.i.ready.eq(self.o.ready | dropping),
            self.o.valid.eq(self.i.valid & ~dropping),
            self.o.payload.data.eq(Mux(self.brief & (index == 0), header, Mux(ends, padded, word))),
            self.o.payload.last.eq(self.i.payload.last | ends),
        ]
        return m
