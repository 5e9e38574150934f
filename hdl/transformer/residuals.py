"""The memory of wide values: the residual path, and at the end the outputs."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...golden.plan.transformer import latency
from ...golden.plan.transformer.instructions import Finish, Unit
from ...golden.plan.transformer.program import Program
from ...golden.transformer import formats
from ..arith.saturate import saturated
from ..stream.counter import Counter
from ..stream.memory import Ram
from ..stream.pipeline import Pipeline
from ..stream.ports import AlwaysReadyStream, Pipe, Port, always_ready
from ..stream.values import View, array, bits
from .loops import Walk
from .sequencer import instructions
from .values import WIDE, merge


def residual_reader(program: Program) -> wiring.Signature:
    """The `values` at each `address` follow it by `latency.RESIDUAL_READ` cycles."""
    values = array(WIDE, program.plan.vectors)
    return wiring.Signature(
        {"address": Out(always_ready(range(program.residual_words))), "values": In(values)}
    )


def residual_write(program: Program) -> data.StructLayout:
    """Each of the chosen `banks` stores its own of the `values`."""
    vectors = program.plan.vectors
    return data.StructLayout(
        {"values": array(WIDE, vectors), "address": range(program.residual_words), "banks": vectors}
    )


class Residuals(wiring.Component):
    """A bank for each vector, shared by several `readers` and `writers`, whom the program keeps apart.

    Latency: `latency.RESIDUAL_READ`. A write is made `latency.MERGE` cycles after its beat.
    """

    readers: list[Port]
    writers: list[AlwaysReadyStream]

    def __init__(self, program: Program, *, readers: int, writers: int) -> None:
        self._program = program
        super().__init__(
            {
                "readers": In(residual_reader(program)).array(readers),
                "writers": In(always_ready(residual_write(program))).array(writers),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        address, written = merge(m, [each.address for each in self.readers]).payload, merge(m, self.writers)
        write = View(residual_write(self._program), written.payload)
        words = []
        for vector, value in enumerate(write["values"]):
            m.submodules[f"bank{vector}"] = bank = Ram(
                width=WIDE.width, depth=self._program.residual_words, block=True
            )
            m.d.comb += [
                bank.write.addr.eq(write.address),
                bank.write.en.eq(written.valid & write.banks[vector]),
                bank.write.data.eq(value),
                bank.read.addr.eq(address),
            ]
            words.append(bank.read.data)
        values = Pipeline(m).register(Cat(words), "values")
        m.d.comb += [bits(reader.values).eq(values) for reader in self.readers]
        return m


class ResidualAdder(Pipe):
    """Turns an `instruction`'s results into writes of residuals, adding what `reader` finds there if told to.

    The embedding's beats have one token, the same in every vector, and go to one bank after another.
    `done` comes with the last write. Latency: `latency.ADD_RESIDUAL`. Throughput: one beat a cycle.
    """

    instruction: AlwaysReadyStream
    reader: Port
    done: Signal
    latency = latency.ADD_RESIDUAL

    def __init__(self, program: Program) -> None:
        self._program = program
        super().__init__(
            array(WIDE, program.plan.vectors),
            residual_write(program),
            instruction=In(instructions(program)),
            reader=Out(residual_reader(program)),
            done=Out(1),
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        vectors, fields, pipeline = self._program.plan.vectors, self.instruction.payload, Pipeline(m)
        embedding = fields.unit == Unit.EMBED
        adding = pipeline.register(fields.finish == Finish.ADD, "adding")
        column = Counter(m, self._program.grain, self.i.valid, name="column")
        walk = Walk(m, self.instruction, column.wraps, turns=Mux(embedding, vectors, 1))
        banks = Signal(vectors, reset_less=True)
        with m.If(self.instruction.valid):
            m.d.sync += banks.eq(Mux(embedding, 1, -1))
        with m.Elif(walk.band.wraps):
            m.d.sync += banks.eq(banks.rotate_left(1))
        address_bits = len(self.o.payload.address)
        address = walk.row(address_bits) + Cat(column.value, walk.grains())
        address = pipeline.register(address, "address", shape=address_bits)

        stored = []
        for change, residual in zip(self.i.payload, self.reader.values, strict=True):
            change = pipeline.register(change, "change", cycles=self.latency - latency.SATURATED_SUM)
            total = pipeline.register(change + Mux(adding, residual, 0), "total")
            stored.append(pipeline.register(saturated(total, formats.WIDE), "stored"))
        address_later = pipeline.register(address, "address", cycles=self.latency - 1)
        m.d.comb += [
            self.reader.address.valid.eq(pipeline.valid(self.i.valid, cycles=1)),
            self.reader.address.payload.eq(address),
            self.o.valid.eq(pipeline.valid(self.i.valid, cycles=self.latency)),
            bits(self.o.payload).eq(
                Cat(stored, address_later, pipeline.register(banks, "banks", cycles=self.latency))
            ),
            self.done.eq(pipeline.valid(walk.tile.wraps, cycles=self.latency)),
        ]
        return m
