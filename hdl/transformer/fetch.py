"""Keeps a ring of the weights' memory filled from outside, ahead of the matrix engine."""

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...golden.plan.latency import RAM
from ...golden.plan.transformer.plan import BUS_BYTES
from ...golden.plan.transformer.program import Program
from ...golden.transformer.parameters import TAG_BYTES, burst_bytes
from ..arith.parameter_ram import LOAD, LoadPort, ParameterRam
from ..bus.reader import FETCHED, OFFSET_BITS
from ..stream.counter import Counter
from ..stream.pipeline import Pipeline
from ..stream.ports import Stream, chain, fires
from ..stream.skid import SkidBuffer
from .loops import Loop
from .rom import read_rom
from .sequencer import instruction_layout


class Fetcher(wiring.Component):
    """From `start` on, asks on `requests` for the program's bursts, each as soon as the ring has room for it.

    Their beats come on `i`. The first burst holds a tag, and the rest pass to `o`. A `claim` of a tile's
    squares is taken once they have all come, and frees the tile before. Its payload must stand for two cycles
    before it is offered, and claims must be four cycles apart. `failed` tells of a bus error since `start`,
    or of a tag other than `tag`, which `load` replaces.

    Throughput: one beat a cycle, and a request in four.
    """

    start: Signal
    claim: Stream
    requests: Stream
    i: Stream
    o: Stream
    failed: Signal
    load: LoadPort

    def __init__(self, program: Program, tag: bytes) -> None:
        self._program, self._tag = program, ParameterRam(tag, banks=1, word_bytes=TAG_BYTES)
        self._burst, self._square = burst_bytes(program.network), program.grain**2
        self._ring = program.matrix_words * program.word_bytes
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
        self._receive(m)
        self._grant(m)
        self._request(m)
        return m

    def _receive(self, m: Module) -> None:
        m.submodules.tag = tag = self._tag
        wiring.connect(m, wiring.flipped(self.load), tag.load)
        pipeline, fetched, tagged = Pipeline(m), chain(m, self.i, [("skid", SkidBuffer(FETCHED))]), Signal()
        beat = Counter(m, self._burst // BUS_BYTES, fetched.valid & ~tagged, name="tag_beat")
        difference = fetched.payload.data[: 8 * TAG_BYTES] ^ tag.words[0]
        differs = Cat(difference.word_select(byte, 8).any() for byte in range(TAG_BYTES))
        differs = pipeline.register(pipeline.register(differs, "differs").any(), "differs")
        foreign = differs & pipeline.valid(fetched.valid & ~tagged & beat.first, cycles=2)
        m.d.comb += [
            self.o.valid.eq(fetched.valid & tagged),
            self.o.payload.eq(fetched.payload.data),
            fetched.ready.eq(self.o.ready | ~tagged),
        ]
        m.d.sync += [
            tagged.eq(~self.start & (tagged | beat.wraps)),
            self.failed.eq(~self.start & (self.failed | fetched.valid & fetched.payload.error | foreign)),
        ]

    def _grant(self, m: Module) -> None:
        """Two counts of squares run on and wrap. Their difference is what has come and is not yet claimed."""
        pipeline, shape = Pipeline(m), range(self._ring // self._square + 1)
        arrived, claimed = Signal(shape), Signal(shape)
        beat = Counter(m, self._square // BUS_BYTES, fires(self.o), name="beat")
        with m.If(pipeline.valid(beat.wraps, cycles=1)):
            m.d.sync += arrived.eq(arrived + 1)
        with m.If(fires(self.claim)):
            m.d.sync += claimed.eq(claimed + self.claim.payload)
        stock = pipeline.register(arrived - claimed, "stock", shape=shape)
        m.d.sync += self.claim.ready.eq(stock >= self.claim.payload)

    def _has_room(self, m: Module, asks: Value) -> Value:
        """Likewise for bursts: those that the ring has had room for, with the tag's, and those asked for."""
        bursts = self._ring // self._burst + 1
        allowed, asked = (Signal(range(bursts + 1), name=name) for name in ("allowed", "asked"))
        in_use = Signal.like(self.claim.payload)
        with m.If(asks):
            m.d.sync += asked.eq(asked + 1)
        with m.If(fires(self.claim)):
            freed = in_use.shift_left((self._square // self._burst - 1).bit_length())
            m.d.sync += [allowed.eq(allowed + freed), in_use.eq(self.claim.payload)]
        with m.If(self.start):
            m.d.sync += [allowed.eq(bursts), asked.eq(0), in_use.eq(0)]
        return Pipeline(m).register(allowed != asked, "has_room")

    def _request(self, m: Module) -> None:
        fetches, asked, begins = self._program.fetches, Signal(), Signal()
        size = max(first + count for first, count in fetches).bit_length()
        words, number = [first | count << size for first, count in fetches], Signal(range(len(fetches)))
        word = read_rom(m, words, number, width=2 * size, name="fetches")
        burst = Loop(m, word[size:], asked, start=begins, name="burst")
        fetch = Counter(m, len(fetches), burst.wraps, name="fetch")
        offset = burst.times(1, bits=size, origin=word[:size]).shift_left((self._burst - 1).bit_length())
        m.d.comb += [
            number.eq(fetch.value),
            begins.eq(Pipeline(m).valid(self.start | burst.wraps & ~fetch.last, cycles=1 + RAM)),
            self.requests.payload.eq(offset),
        ]
        m.d.sync += asked.eq(fires(self.requests))
        has_room = self._has_room(m, asked)
        with m.FSM():
            with m.State("LOOK_UP"), m.If(begins):
                m.next = "WAIT"
            with m.State("WAIT"), m.If(has_room):
                m.d.sync += self.requests.valid.eq(1)
                m.next = "ASK"
            with m.State("ASK"), m.If(self.requests.ready):
                m.d.sync += self.requests.valid.eq(0)
                m.next = "COUNT"
            with m.State("COUNT"):
                m.next = "RECOUNT"
                with m.If(burst.last):
                    m.next = "LOOK_UP"
            with m.State("RECOUNT"):  # `has_room` still knows nothing of the latest request
                m.next = "WAIT"
