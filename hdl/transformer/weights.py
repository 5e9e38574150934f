"""The memory of weights, whose words are a grain of terms for each lane, and its filling in order."""

import numpy as np
from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...golden.plan.transformer.program import Program
from ..stream.counter import Counter
from ..stream.memory import Ram
from ..stream.pipeline import Pipeline
from ..stream.ports import AlwaysReadyStream, Stage, Stream, always_ready, fires
from ..stream.values import View, array, bits
from .values import OPERAND, merge


def weight_write(program: Program) -> data.StructLayout:
    """Writes the chosen `terms` of the chosen `lanes`.

    Each term gets its own byte of `data`. If the write goes `down` a column, each lane does instead.
    """
    lanes, grain = program.plan.lanes, program.grain
    return data.StructLayout(
        {
            "data": array(8, grain),
            "address": range(program.weight_words),
            "lanes": lanes,
            "terms": grain,
            "down": 1,
        }
    )


class Weights(wiring.Component):
    """Starts with `matrices`, and gives the `word` at `address`.

    The odd lanes of `word` have paid the borrow that `Mac` asks for. `transposed` writes keys and values, and
    `filled` writes matrices in the cycles that it leaves free.

    Latency: `latency.REGISTERED_READ`. A write is made `latency.MERGE` cycles after its beat.
    """

    transposed: AlwaysReadyStream
    filled: Stream
    address: Signal
    word: View

    def __init__(self, program: Program, matrices: bytes) -> None:
        self._program, self._matrices = program, matrices
        super().__init__(
            {
                "transposed": In(always_ready(weight_write(program))),
                "filled": In(stream.Signature(weight_write(program))),
                "address": In(range(program.weight_words)),
                "word": Out(array(OPERAND, program.plan.lanes, program.grain)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        program, written = self._program, merge(m, [self.transposed, self.filled])
        write = View(weight_write(program), written.payload)
        content = np.frombuffer(self._matrices, np.uint8).reshape(-1, program.plan.lanes, program.grain)
        rows = []
        for lane in range(program.plan.lanes):
            m.submodules[f"lane{lane}"] = memory = Ram(
                width=8 * program.grain,
                depth=program.weight_words,
                init=[int.from_bytes(row.tobytes(), "little") for row in content[:, lane]],
                block=True,
                by_byte=True,
            )
            m.d.comb += [
                memory.write.addr.eq(write.address),
                memory.write.en.eq(Mux(written.valid & write.lanes[lane], write.terms, 0)),
                memory.write.data.eq(Mux(write.down, write.data[lane].replicate(program.grain), write.data)),
                memory.read.addr.eq(self.address),
            ]
            rows.append([memory.read.data.word_select(term, 8) for term in range(program.grain)])
        for even, odd in zip(rows[::2], rows[1::2], strict=True):
            odd[:] = [(weight - before[-1])[:8] for weight, before in zip(odd, even, strict=True)]
        m.d.comb += [
            self.filled.ready.eq(~self.transposed.valid),
            bits(self.word).eq(Pipeline(m).register(Cat(rows), "word")),
        ]
        return m


class Fill(Stage):
    """Turns the matrices' bytes, `width` at a time, into writes that go round their part of the memory.

    `last` says that the next beat fills that part. Latency: none. Throughput: one beat a cycle.
    """

    last: Signal

    def __init__(self, program: Program, *, width: int) -> None:
        self._program, self._width = program, width
        super().__init__(8 * width, weight_write(program), last=Out(1))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        program, parts = self._program, self._program.grain // self._width
        part = Counter(m, parts, fires(self.i), name="part")
        lane = Counter(m, program.plan.lanes, part, name="lane")
        word = Counter(m, program.matrix_words, lane, name="word")
        m.d.comb += [
            self.i.ready.eq(self.o.ready),
            self.o.valid.eq(self.i.valid),
            self.last.eq(word.ends),
            self.o.payload.address.eq(word.value),
            self.o.payload.lanes.eq(1 << lane.value),
            self.o.payload.terms.eq(
                Cat((part.value == each).replicate(self._width) for each in range(parts))
            ),
            bits(self.o.payload.data).eq(self.i.payload.replicate(parts)),
        ]
        return m
