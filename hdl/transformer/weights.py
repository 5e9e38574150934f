"""The weight RAM and its sequential writer. A word has `lanes` rows of a tile, of `tile_size` bytes each."""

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
    """A write at `address`, of the bytes that the masks `lanes` and `terms` both select.

    Term n gets byte n of `data`. With `as_column`, lane n gets byte n instead.
    """
    lanes, tile_size = program.plan.lanes, program.tile_size
    return data.StructLayout(
        {
            "data": array(8, tile_size),
            "address": range(program.weight_words),
            "lanes": lanes,
            "terms": tile_size,
            "as_column": 1,
        }
    )


class WeightRam(wiring.Component):
    """The RAM of the matrix engine's weights. `word` gives the `lanes` × `tile_size` weights at `address`.

    `matrices` is its initial contents, and `program` sets its size. It has two write ports: `transposed`
    writes keys and values, and has priority, and `filled` writes loaded or fetched matrices.

    `Mac` packs two lanes into one DSP, where a negative weight in the even lane borrows 1 from the odd one.
    The RAM holds the true weights, and subtracts that 1 as it reads them.

    Latency: `latency.REGISTERED_READ`. A write is made `latency.MERGE` cycles after its beat.
    Throughput: one read and one write a cycle.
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
                "word": Out(array(OPERAND, program.plan.lanes, program.tile_size)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        program, written = self._program, merge(m, [self.transposed, self.filled])
        write = written.payload
        content = np.frombuffer(self._matrices, np.uint8).reshape(-1, program.plan.lanes, program.tile_size)
        rows = []
        for lane in range(program.plan.lanes):
            m.submodules[f"lane{lane}"] = memory = Ram(
                width=8 * program.tile_size,
                depth=program.weight_words,
                init=[int.from_bytes(row.tobytes(), "little") for row in content[:, lane]],
                block=True,
                by_byte=True,
            )
            m.d.comb += [
                memory.write.addr.eq(write.address),
                memory.write.en.eq(Mux(written.valid & write.lanes[lane], write.terms, 0)),
                memory.write.data.eq(
                    Mux(write.as_column, write.data[lane].replicate(program.tile_size), write.data)
                ),
                memory.read.addr.eq(self.address),
            ]
            rows.append([memory.read.data.word_select(term, 8) for term in range(program.tile_size)])
        for even, odd in zip(rows[::2], rows[1::2], strict=True):
            odd[:] = [(weight - before[-1])[:8] for weight, before in zip(odd, even, strict=True)]
        m.d.comb += [
            self.filled.ready.eq(~self.transposed.valid),
            bits(self.word).eq(Pipeline(m).register(Cat(rows), "word")),
        ]
        return m


class WeightWriter(Stage):
    """Turns the matrices' bytes, `width` to a beat, into consecutive writes of the weight RAM.

    After `program.matrix_words` words it wraps to address 0, which makes the ring buffer of a streamed plan.
    `last` is high while the next beat is the last before that.

    Latency: none. Throughput: one beat a cycle.
    """

    last: Signal

    def __init__(self, program: Program, *, width: int) -> None:
        self._program, self._width = program, width
        super().__init__(8 * width, weight_write(program), last=Out(1))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        program, segments = self._program, self._program.tile_size // self._width
        segment = Counter(m, segments, fires(self.i), name="segment")
        lane = Counter(m, program.plan.lanes, segment, name="lane")
        word = Counter(m, program.matrix_words, lane, name="word")
        m.d.comb += [
            self.i.ready.eq(self.o.ready),
            self.o.valid.eq(self.i.valid),
            self.last.eq(word.ends),
            self.o.payload.address.eq(word.value),
            self.o.payload.lanes.eq(1 << lane.value),
            self.o.payload.terms.eq(
                Cat((segment.value == each).replicate(self._width) for each in range(segments))
            ),
            bits(self.o.payload.data).eq(self.i.payload.replicate(segments)),
        ]
        return m
