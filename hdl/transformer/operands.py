"""The memory of 8-bit values: a bank for each vector, read a grain at a time."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ...golden.plan.transformer.program import Program
from ..stream.pipeline import Pipeline
from ..stream.ports import Stream, array, bits
from ..stream.replay import BLOCK_RAM
from .sequencer import Walk, instruction_layout
from .values import OPERAND


def operand_request(program: Program) -> data.StructLayout:
    """With `earlier`, each vector gets the token before its own; the `opening` group's first gets 0."""
    return data.StructLayout(
        {"address": range(program.operand_words), "earlier": 1, "opening": 1, "blank": 1}
    )


class Operands(wiring.Component):
    """Stores the beats of `i` where the instruction says, and is `done` a cycle after its last.

    Latency: 2 cycles from `request` to `words`.
    """

    instruction: Stream
    i: Stream
    done: Signal
    request: Stream
    words: Stream

    def __init__(self, program: Program) -> None:
        self._program, vectors = program, program.plan.vectors
        super().__init__(
            {
                "instruction": In(instruction_layout(program)),
                "i": In(stream.Signature(array(OPERAND, vectors))),
                "done": Out(1),
                "request": In(operand_request(program)),
                "words": Out(array(OPERAND, vectors, program.grain)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        program, instruction, request, pipeline = self._program, self.instruction, self.request, Pipeline(m)
        walk = Walk.of(m, instruction, self.i.valid, grain=program.grain)
        row = walk.group.times(instruction.target_stride, like=request.address)
        address = pipeline.register(instruction.target + row + walk.grains, "address")
        columns = pipeline.flip_flops(self.i.valid << walk.column.value, "columns", 1)
        m.d.sync += self.done.eq(walk.tile.wraps)

        words, group_words = [], program.network.shape.width // program.grain
        for vector, value in enumerate(self.i.payload):
            m.submodules[f"bank{vector}"] = bank = Memory(
                shape=OPERAND.width * program.grain, depth=program.operand_words, init=[], attrs=BLOCK_RAM
            )
            write, read = bank.write_port(granularity=OPERAND.width), bank.read_port()
            # The token before a group's first is the last of the group before.
            behind = Mux(request.earlier, group_words, 0) if vector == program.plan.vectors - 1 else 0
            m.d.comb += [
                write.addr.eq(address),
                write.en.eq(columns),
                write.data.eq(pipeline.register(value, "value").replicate(program.grain)),
                read.addr.eq(request.address - behind),
            ]
            words.append(read.data)
        later = pipeline.register(request, "request")
        chosen = [
            Mux(
                Mux(later.earlier, later.opening & (vector == 0), later.blank),
                0,
                Mux(later.earlier, words[vector - 1], word),
            )
            for vector, word in enumerate(words)
        ]
        m.d.comb += [self.i.ready.eq(1), bits(self.words).eq(pipeline.register(Cat(chosen), "words"))]
        return m
