"""The RAM of 18-bit values, which holds the residual path and at the end the outputs, and its adder."""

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
from ..stream.values import array, bits
from .loops import LoopNest
from .sequencer import instructions
from .values import WIDE, merge


def residual_reader(program: Program) -> wiring.Signature:
    """A read port: `values` has every bank's word at `address`, after `latency.RESIDUAL_READ` cycles."""
    values = array(WIDE, program.plan.vectors)
    return wiring.Signature(
        {"address": Out(always_ready(range(program.residual_words))), "values": In(values)}
    )


def residual_write(program: Program) -> data.StructLayout:
    """A write at `address`. Each bank whose bit of `banks` is set stores its own element of `values`."""
    vectors = program.plan.vectors
    return data.StructLayout(
        {"values": array(WIDE, vectors), "address": range(program.residual_words), "banks": vectors}
    )


class ResidualRam(wiring.Component):
    """The residual RAM, with a bank for each vector, and as deep as `program` needs.

    It has `readers` read ports and `writers` write ports, multiplexed onto one of each. There is no arbiter:
    the program never uses two readers, or two writers, in one cycle.

    Latency: `latency.RESIDUAL_READ`. A write is made `latency.MERGE` cycles after its beat.
    Throughput: one read and one write a cycle.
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
        write = written.payload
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
    """The residual connection. It turns each of an `instruction`'s results into a write of the residual RAM.

    If `finish` is `ADD`, it reads the old value through `reader` and adds the result to it, with saturation.
    Otherwise it stores the result as it is. The embedding gives one token at a time, copied to every vector,
    so its tokens go to one bank after another. `done` is high with the last write. `program` sets the sizes.

    Latency: `latency.ADD_RESIDUAL`. Throughput: one beat a cycle.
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
        column = Counter(m, self._program.tile_size, self.i.valid, name="column")
        loops = LoopNest(m, self.instruction, column.wraps, turns=Mux(embedding, vectors, 1))
        banks = Signal(vectors, reset_less=True)
        with m.If(self.instruction.valid):
            m.d.sync += banks.eq(Mux(embedding, 1, -1))
        with m.Elif(loops.band.wraps):
            m.d.sync += banks.eq(banks.rotate_left(1))
        address_bits = len(self.o.payload.address)
        address = loops.row(address_bits) + Cat(column.value, loops.channel_block())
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
            self.done.eq(pipeline.valid(loops.panel.wraps, cycles=self.latency)),
        ]
        return m
