"""The memory of weights, whose words are a grain of terms for each lane, and its filling in order."""

import numpy as np
from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ...golden.plan.transformer.program import Program
from ..stream.pipeline import Pipeline
from ..stream.ports import Counter, Stage, Stream, array, bits, fires
from ..stream.replay import BLOCK_RAM
from .values import OPERAND


def weight_write(program: Program) -> data.StructLayout:
    """`data` goes along each of the chosen `lanes`, or else down each of the chosen `terms`."""
    lanes, grain = program.plan.lanes, program.grain
    return data.StructLayout(
        {
            "address": range(program.weight_words),
            "lanes": lanes,
            "terms": grain,
            "down": 1,
            "data": array(8, grain),
        }
    )


class Weights(wiring.Component):
    """`restacked` is never kept waiting, and `filled` gives way to it. A write lands 2 cycles later.

    Latency: 2 cycles from `address` to `word`, whose odd lanes have paid the borrow that `Mac` asks for.
    """

    restacked: Stream
    filled: Stream
    address: Signal
    word: Stream

    def __init__(self, program: Program, matrices: bytes) -> None:
        self._program, self._matrices, write = program, matrices, stream.Signature(weight_write(program))
        super().__init__(
            {
                "restacked": In(write),
                "filled": In(write),
                "address": In(range(program.weight_words)),
                "word": Out(array(OPERAND, program.plan.lanes, program.grain)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        program, pipeline = self._program, Pipeline(m)
        chosen: Stream = weight_write(program)(
            Mux(self.restacked.valid, self.restacked.payload, self.filled.payload)
        )
        beat = pipeline.register(chosen, "write")
        terms = pipeline.flip_flops(
            Mux(bits(self.restacked.valid) | self.filled.valid, chosen.terms, 0), "terms", 1
        )
        content, rows = (
            np.frombuffer(self._matrices, np.uint8).reshape(-1, program.plan.lanes, program.grain),
            [],
        )
        for lane in range(program.plan.lanes):
            m.submodules[f"lane{lane}"] = memory = Memory(
                shape=8 * program.grain,
                depth=program.weight_words,
                init=[int.from_bytes(row.tobytes(), "little") for row in content[:, lane]],
                attrs=BLOCK_RAM,
            )
            write, read = memory.write_port(granularity=8), memory.read_port()
            m.d.comb += [
                write.addr.eq(beat.address),
                write.en.eq(Mux(beat.lanes[lane], terms, 0)),
                write.data.eq(Mux(beat.down, beat.data[lane].replicate(program.grain), beat.data)),
                read.addr.eq(self.address),
            ]
            rows.append([read.data.word_select(term, 8) for term in range(program.grain)])
        for even, odd in zip(rows[::2], rows[1::2], strict=True):
            odd[:] = [(weight - before[-1])[:8] for weight, before in zip(odd, even, strict=True)]
        m.d.comb += [
            self.restacked.ready.eq(1),
            self.filled.ready.eq(~self.restacked.valid),
            bits(self.word).eq(pipeline.register(Cat(rows), "word")),
        ]
        return m


class Fill(Stage):
    """Turns the matrices' bytes, `width` at a time, into writes. `wraps` marks the last that has room.

    Latency: none.
    """

    wraps: Signal

    def __init__(self, program: Program, *, width: int) -> None:
        self._program, self._width = program, width
        super().__init__(8 * width, weight_write(program), wraps=Out(1))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        program, parts, write = self._program, self._program.grain // self._width, self.o.payload
        part = Counter(m, parts, fires(self.i), name="part")
        lane = Counter(m, program.plan.lanes, part.wraps, name="lane")
        word = Counter(m, program.matrix_words, lane.wraps, name="word")
        terms: Value = Cat((part.value == each).replicate(self._width) for each in range(parts))
        m.d.comb += [
            self.i.ready.eq(self.o.ready),
            self.o.valid.eq(self.i.valid),
            self.wraps.eq(word.wraps),
            write.address.eq(word.value),
            write.lanes.eq(1 << lane.value),
            write.terms.eq(terms),
            bits(write.data).eq(self.i.payload.replicate(parts)),
        ]
        return m
