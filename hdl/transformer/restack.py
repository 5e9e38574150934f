"""Copies a head's keys or values from the operands' memory to the weights'."""

from amaranth import Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...golden.plan.transformer.program import Program
from ..stream.pipeline import Pipeline
from ..stream.ports import Counter, Stream, array, bits, select
from .loops import Loop, running
from .operands import operand_request
from .sequencer import instruction_layout
from .values import OPERAND
from .weights import weight_write


class Restack(wiring.Component):
    """A key becomes a row of weights, a grain a cycle. A value becomes a column, a term of each lane a cycle.

    Latency: 6 cycles from `start` to the first write. `done` comes with the last.
    """

    instruction: Stream
    start: Signal
    done: Signal
    request: Stream
    operands: Stream
    o: Stream

    def __init__(self, program: Program) -> None:
        self._program = program
        super().__init__(
            {
                "instruction": In(instruction_layout(program)),
                "start": In(1),
                "done": Out(1),
                "request": Out(operand_request(program)),
                "operands": In(array(OPERAND, program.plan.vectors, program.grain)),
                "o": Out(stream.Signature(weight_write(program))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        program, instruction, pipeline, write = self._program, self.instruction, Pipeline(m), self.o.payload
        shape, lanes, down = program.network.shape, program.plan.lanes, self.instruction.transposed
        parts, beats, squares = (
            program.grain // lanes,
            shape.head_width // program.grain,
            shape.tokens // program.grain,
        )
        busy, ends = running(m, self.start)
        part = Loop(m, Mux(down, parts, 1), busy, name="part")
        beat = Loop(m, beats, part.wraps, name="beat")
        # The token, as the operands' memory counts it and as the weights' does.
        vector = Counter(m, program.plan.vectors, beat.wraps, name="vector")
        group = Loop(m, program.groups, vector.wraps, name="group")
        token = Counter(m, program.grain, beat.wraps, name="token")
        square = Loop(m, squares, token.wraps, name="square")

        source = (
            instruction.source
            + group.times(instruction.source_stride, like=self.request.address)
            + beat.index
        )
        across = beat.times(Mux(down, squares * parts, parts), like=write.address)
        along = square.times(Mux(down, parts, beats * parts), like=write.address)
        lane_bits = (lanes - 1).bit_length()
        address = program.matrix_words + across + along + Mux(down, part.index, token.value[lane_bits:])
        place = pipeline.register(token.value, "token", cycles=4)

        word = pipeline.register(
            select(list(self.operands), pipeline.register(vector.value, "vector", cycles=3)), "word"
        )
        slices = [word.word_select(each, 8 * lanes) for each in range(parts)]
        m.d.sync += [
            self.request.address.eq(source),
            write.address.eq(pipeline.register(address, "address", cycles=4)),
            write.lanes.eq(Mux(down, -1, 1 << place[:lane_bits])),
            write.terms.eq(Mux(down, 1 << place, -1)),
            write.down.eq(down),
            bits(write.data).eq(word),
            bits(write.data)[: 8 * lanes].eq(select(slices, pipeline.register(part.index, "part", cycles=4))),
        ]
        m.d.comb += [
            ends.eq(group.wraps),
            self.o.valid.eq(pipeline.valid(busy, cycles=5)),
            self.done.eq(pipeline.valid(ends, cycles=5)),
        ]
        return m
