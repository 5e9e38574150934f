"""The two memories of 8-bit values. Each has a bank for each vector, and is read a grain at a time."""

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...golden.plan.latency import RAM
from ...golden.plan.transformer import latency
from ...golden.plan.transformer.instructions import TO_OPERANDS, Finish
from ...golden.plan.transformer.program import Program
from ..stream.memory import Ram
from ..stream.pipeline import Pipeline
from ..stream.ports import Port, always_ready
from ..stream.values import View, among, array, bits
from .loops import Walk
from .sequencer import instructions
from .values import OPERAND


def operand_request(program: Program) -> data.StructLayout:
    """Which grain each vector gets: that at `address` of the `scratch` memory, or of LayerNorm's results.

    With `earlier`, it gets the token before its own. The token before a group's first is the last of the
    group before, so the last vector's bank has a `last_address` of its own. A `blank` vector gets zeros.
    """
    address = range(max(program.scratch_words, program.normalised_words))
    return data.StructLayout(
        {
            "address": address,
            "last_address": address,
            "scratch": 1,
            "earlier": 1,
            "blank": program.plan.vectors,
        }
    )


def operand_writer(program: Program, span: int) -> wiring.Signature:
    """The `values` of an `instruction`, and a flag as the last is stored.

    A beat has `span` values for each vector. They are those of as many channels if the instruction
    exponentiates, and otherwise copies of one.
    """
    values = always_ready(array(OPERAND, span, program.plan.vectors))
    return wiring.Signature({"instruction": Out(instructions(program)), "values": Out(values), "done": In(1)})


class Operands(wiring.Component):
    """Holds what the matrix engine multiplies, and gives the `words` that `request` asks for.

    LayerNorm writes one memory through `normalised`, and multiplications write the other through `scratch`,
    so the two never compete for a port.

    Latency: `latency.OPERAND_WRITE` from the last value to `done`, and `latency.REGISTERED_READ` to `words`.
    """

    normalised: Port
    scratch: Port
    request: View
    words: View

    def __init__(self, program: Program) -> None:
        self._program = program
        super().__init__(
            {
                "normalised": In(operand_writer(program, 1)),
                "scratch": In(operand_writer(program, program.span)),
                "request": In(operand_request(program)),
                "words": Out(array(OPERAND, program.plan.vectors, program.grain)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        program, request, pipeline = self._program, self.request, Pipeline(m)
        normalised = self._memory(m, "normalised", self.normalised, program.normalised_words)
        scratch = self._memory(m, "scratch", self.scratch, program.scratch_words)
        m.d.comb += [bank.read.addr.eq(request.address) for bank in (*scratch, *normalised[:-1])]
        m.d.comb += normalised[-1].read.addr.eq(request.last_address)

        from_scratch, earlier, blank = (
            pipeline.flip_flops(request[field], field, RAM) for field in ("scratch", "earlier", "blank")
        )
        words = []
        for vector, (own, other) in enumerate(zip(normalised, scratch, strict=True)):
            token = Mux(earlier, normalised[vector - 1].read.data, own.read.data)
            words.append(Mux(blank[vector], 0, Mux(from_scratch, other.read.data, token)))
        m.d.comb += bits(self.words).eq(pipeline.register(Cat(words), "words"))
        return m

    def _memory(self, m: Module, name: str, writer: Port, depth: int) -> list[Ram]:
        """Banks that store the values of `writer` where its instruction says, unless they are for weights."""
        grain, values, pipeline = self._program.grain, writer.values, Pipeline(m)
        span, columns = len(values.payload), Signal(grain, reset_less=True)
        finish = writer.instruction.payload.finish
        wide = finish == Finish.EXPONENTIATE if span > 1 else Const(0)
        with m.If(writer.instruction.valid):
            m.d.sync += columns.eq(Mux(wide, 2**span - 1, among(finish, TO_OPERANDS)))
        with m.Elif(values.valid):
            m.d.sync += columns.eq(Mux(wide, columns.rotate_left(span), columns.rotate_left(1)))
        walk, address_bits = Walk(m, writer.instruction, values.valid & columns[-1]), (depth - 1).bit_length()
        address = pipeline.register(walk.row(address_bits) + walk.grains(), "address", shape=address_bits)
        enables = pipeline.valid(Mux(values.valid, columns, 0), cycles=latency.OPERAND_WRITE)
        m.d.comb += writer.done.eq(pipeline.valid(walk.tile.wraps, cycles=latency.OPERAND_WRITE))

        banks = []
        for vector in range(self._program.plan.vectors):
            m.submodules[f"{name}{vector}"] = bank = Ram(
                width=8 * grain, depth=depth, block=True, by_byte=True
            )
            value = pipeline.register(Cat(column[vector] for column in values.payload), "value")
            m.d.comb += [
                bank.write.addr.eq(address),
                bank.write.en.eq(enables),
                bank.write.data.eq(value.replicate(grain // span)),
            ]
            banks.append(bank)
        return banks
