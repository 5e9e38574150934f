"""Sends a window's outputs as one packet."""

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...golden.packets import WORD_BYTES, PacketType
from ...golden.plan.transformer.program import Program
from ...golden.transformer.formats import ANSWER
from ..arith.saturate import saturated
from ..arith.store import LOAD, Store
from ..bus.frames import FLAG_BITS, framed
from ..stream.pipeline import Pipeline
from ..stream.ports import Counter, Stream, array, bits, fires, select
from ..stream.width import Gather
from .loops import running
from .values import WIDE


class Emitter(wiring.Component):
    """Reads the outputs in the order of the readings, from `start` on. If `void`, all are 0 W and off.

    Latency: 1 cycle to the header, and 7 to the first answer. Throughput: an answer in 2 cycles.
    """

    start: Signal
    flags: Signal
    void: Signal
    address: Signal
    read: Signal
    values: Stream
    load: Stream
    o: Stream

    def __init__(self, program: Program, limits: bytes) -> None:
        self._program, self._limits = program, Store(limits, banks=1, word_bytes=ANSWER.bits // 8, run=1)
        super().__init__(
            {
                "start": In(1),
                "flags": In(FLAG_BITS),
                "void": In(1),
                "address": Out(range(program.residual_words)),
                "read": Out(1),
                "values": In(array(WIDE, program.plan.vectors)),
                "load": In(LOAD),
                "o": Out(stream.Signature(framed(8 * WORD_BYTES))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.words = words = Gather(width=ANSWER.bits, parts=2)
        self._answer(m, words.i)

        count = self._program.network.shape.window * self._program.network.appliances
        heading, sequence = Signal(2), Signal(32)  # a bit for each word of the header that is still to go
        word = Counter(m, count, fires(words.o), name="word")
        header = Cat(Const(int(PacketType.DISAGGREGATION), 8), self.flags, Const(count * WORD_BYTES, 16))
        m.d.sync += heading.eq(Mux(self.start, 0b11, Mux(self.o.ready, heading >> 1, heading)))
        with m.If(word.wraps):
            m.d.sync += sequence.eq(sequence + 1)
        m.d.comb += [
            self.o.valid.eq(heading[0] | words.o.valid),
            self.o.payload.data.eq(Mux(heading[0], Mux(heading[1], header, sequence), words.o.payload)),
            self.o.payload.last.eq(word.last & ~heading[0]),
            words.o.ready.eq(self.o.ready & ~heading[0]),
        ]
        return m

    def _answer(self, m: Module, o: Stream) -> None:
        program, pipeline = self._program, Pipeline(m, o)
        m.submodules.limits = limits = self._limits
        wiring.connect(m, wiring.flipped(self.load), limits.load)
        busy, ends = running(m, self.start)
        output = Counter(m, 2 * program.network.appliances, busy & pipeline.advance, name="output")
        reading = Counter(m, program.network.shape.window, output.wraps, name="reading")
        # A token holds readings 2t − 1 and 2t, so the first reading is the second half of one.
        second, vector, row = (
            ~reading.value[0],
            Signal(range(program.plan.vectors)),
            Signal.like(self.address),
        )
        with m.If(self.start):
            m.d.sync += [vector.eq(0), row.eq(0)]
        with m.Elif(output.wraps & second):
            m.d.sync += vector.eq(vector + 1)
            with m.If(vector == program.plan.vectors - 1):
                m.d.sync += [vector.eq(0), row.eq(row + program.residual_stride)]

        value = pipeline.register(
            select(list(self.values), pipeline.register(vector, "vector", cycles=2)), "value"
        )
        index, limit = pipeline.register(output.value, "output", cycles=2), limits.words[0]
        watts = Mux(value[-1] | self.void, 0, Mux(value > limit, limit, value))
        margin = Mux(self.void, ANSWER.min, saturated(value.as_signed(), ANSWER))
        m.d.comb += [
            ends.eq(reading.wraps),
            self.address.eq(
                pipeline.register(row + Mux(second, program.output_stride, 0) + output.value, "address")
            ),
            self.read.eq(pipeline.advance),
            limits.address.eq(index >> 1),
            limits.read.eq(pipeline.advance),
            o.valid.eq(pipeline.valid(busy, cycles=4)),
            bits(o.payload).eq(
                pipeline.register(
                    Mux(pipeline.register(index[0], "is_margin"), margin, watts), "answer", shape=ANSWER.bits
                )
            ),
        ]
