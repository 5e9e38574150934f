"""The memory of wide values: the residual path, and at the end the outputs."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ...golden.plan.transformer.instructions import Finish, Unit
from ...golden.plan.transformer.program import Program
from ...golden.transformer import formats
from ..arith.saturate import saturated
from ..stream.pipeline import Pipeline
from ..stream.ports import Stream, array, bits
from ..stream.replay import BLOCK_RAM
from .loops import Loop, running
from .sequencer import Walk, instruction_layout
from .values import WIDE


class Residuals(wiring.Component):
    """Keeps the beats of `i`, or adds them, where the instruction says. `o` shows the result 5 cycles later.

    While it is not adding, `values` are those at `address`, after 1 cycle in which `read` is high.
    `start` sends every row to `rows`, the first value 4 cycles later. Nothing stalls.
    """

    instruction: Stream
    i: Stream
    o: Stream
    done: Signal
    start: Signal
    rows: Stream
    address: Signal
    read: Signal
    values: Stream

    def __init__(self, program: Program) -> None:
        self._program, beat = program, array(WIDE, program.plan.vectors)
        super().__init__(
            {
                "instruction": In(instruction_layout(program)),
                "i": In(stream.Signature(beat)),
                "o": Out(stream.Signature(beat)),
                "done": Out(1),
                "start": In(1),
                "rows": Out(stream.Signature(beat)),
                "address": In(range(program.residual_words)),
                "read": In(1),
                "values": Out(beat),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        program, instruction, pipeline = self._program, self.instruction, Pipeline(m)
        embedding, adding = instruction.unit == Unit.EMBED, instruction.finish == Finish.ADD
        turns = Mux(embedding, program.plan.vectors, 1)
        walk = Walk.of(m, instruction, self.i.valid, grain=program.grain, turns=turns)
        place = instruction.residual + walk.group.times(program.residual_stride, like=self.address)
        target = pipeline.register(
            place + Cat(walk.column.value, walk.grains), "target", shape=len(self.address)
        )
        banks = Mux(self.i.valid, Mux(embedding, 1 << walk.turn.index, -1), 0)[: program.plan.vectors]
        banks, address = pipeline.flip_flops(banks, "banks", 5), pipeline.register(target, "target", cycles=4)

        emitting = instruction.unit == Unit.EMIT
        source = Mux(emitting, self.address, Mux(adding, target, self._scan(m, pipeline)))
        held, stored = pipeline.register(self.values, "held"), []
        for vector, change in enumerate(self.i.payload):
            m.submodules[f"bank{vector}"] = bank = Memory(
                shape=WIDE, depth=program.residual_words, init=[], attrs=BLOCK_RAM
            )
            write, read = bank.write_port(), bank.read_port()
            total = pipeline.register(
                pipeline.register(change, "change", cycles=3) + Mux(adding, held[vector], 0), "total"
            )
            stored.append(pipeline.register(saturated(total, formats.WIDE), "stored"))
            m.d.comb += [write.addr.eq(address), write.en.eq(banks[vector]), write.data.eq(stored[-1])]
            m.d.comb += [read.addr.eq(source), read.en.eq(self.read), self.values[vector].eq(read.data)]
        m.d.comb += [
            self.i.ready.eq(1),
            self.o.valid.eq(banks.any()),
            bits(self.o.payload).eq(Cat(stored)),
            self.rows.payload.eq(held),
            self.done.eq(pipeline.valid(walk.tile.wraps, cycles=5)),
        ]
        return m

    def _scan(self, m: Module, pipeline: Pipeline) -> Signal:
        """The addresses for `rows`."""
        program, (scanning, ends) = self._program, running(m, self.start)
        pause = Loop(m, self.instruction.period, scanning, name="pause")
        channel = Loop(m, program.network.shape.width, pause.wraps, name="channel")
        row = Loop(m, program.groups, channel.wraps, name="row")
        m.d.comb += [ends.eq(row.wraps), self.rows.valid.eq(pipeline.valid(scanning & pause.first, cycles=3))]
        address = row.times(program.residual_stride, like=self.address) + channel.index
        return pipeline.register(address, "scanned", shape=len(self.address))
