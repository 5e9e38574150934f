"""The matrix engine: the CNN's MAC, and the loops that feed it from the memories."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...golden.plan.products import Products
from ...golden.plan.transformer import latency
from ...golden.plan.transformer.instructions import Finish
from ...golden.plan.transformer.program import Program
from ...golden.transformer import formats
from ..arith.mac import Mac
from ..stream.pipeline import Pipeline
from ..stream.ports import AlwaysReadyStream, Stream, always_ready
from ..stream.values import View, array, bits, shape_of, signal_of
from .loops import Loop, Walk
from .operands import operand_request
from .sequencer import instruction_layout, instructions
from .values import OPERAND


class Multiplier(wiring.Component):
    """Runs each `instruction`, and gives each channel's sums for a group of tokens on `o`.

    A beat of `o` has room for `program.span` channels. Only scores use more than the first.
    `request` and `address` ask the memories for `operands` and `weights`. Before each tile of streamed
    weights, it waits until its `claim` of the tile's squares is taken; nothing else ever holds it up.

    Latency, from the step for a sum's last beat: `latency.ADDRESS` + `latency.REGISTERED_READ` + the MAC's +
    `latency.UNLOAD`. Throughput: `lanes` channels in the instruction's `period`.
    """

    instruction: AlwaysReadyStream
    claim: Stream
    request: View
    operands: View
    address: Signal
    weights: View
    o: AlwaysReadyStream

    def __init__(self, program: Program) -> None:
        self._program, vectors, lanes = program, program.plan.vectors, program.plan.lanes
        products = Products(formats.OPERAND, program.grain, 0)
        self._mac = Mac(products, vectors=vectors, lanes=lanes, length=program.longest_sum)
        super().__init__(
            {
                "instruction": In(instructions(program)),
                "claim": Out(stream.Signature(instruction_layout(program)["beats"].shape)),
                "request": Out(operand_request(program)),
                "operands": In(array(OPERAND, vectors, program.grain)),
                "address": Out(range(program.weight_words)),
                "weights": In(array(OPERAND, lanes, program.grain)),
                "o": Out(always_ready(array(shape_of(self._mac.sum), program.span, vectors))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        program, pipeline = self._program, Pipeline(m)
        fields, start, running, summing = self.instruction.payload, self.instruction.valid, Signal(), Signal()
        # A sum takes its beats at the beginning of its period, and rests for what is left.
        cycle = Loop(m, fields.period, running, start=start, name="cycle")
        beat = Loop(m, fields.beats, running & summing, start=start, name="beat")
        m.d.sync += summing.eq(start | cycle.last | summing & ~beat.wraps)
        # The engine only ever stands in a period's first cycle, which is never its last.
        part = Loop(m, program.grain // program.plan.lanes, cycle.last, start=start, name="part")
        walk = Walk(m, self.instruction, part)

        with m.FSM():
            with m.State("IDLE"):
                with m.If(start & fields.streamed):
                    m.next = "CLAIM"
                with m.Elif(start):
                    m.d.sync += running.eq(1)
                    m.next = "RUN"
            with m.State("CLAIM"):
                m.d.comb += self.claim.valid.eq(1)
                with m.If(self.claim.ready):
                    m.d.sync += running.eq(1)
                    m.next = "RUN"
            with m.State("RUN"):
                with m.If(walk.tile.wraps):
                    m.d.sync += running.eq(0)
                    m.next = "IDLE"
                with m.Elif(walk.group.wraps & fields.streamed):
                    m.d.sync += running.eq(0)
                    m.next = "CLAIM"

        self._address_weights(m, walk, part, beat)
        self._address_operands(m, walk, beat)
        m.submodules.mac = mac = self._mac
        delay = latency.ADDRESS + latency.REGISTERED_READ
        first, last = (pipeline.flip_flops(flag, "flag", delay) for flag in (beat.first, beat.last))
        m.d.comb += [
            self.claim.payload.eq(fields.beats),
            mac.i.valid.eq(pipeline.valid(running & summing, cycles=delay)),
            bits(mac.i.payload).eq(Cat(self.operands, self.weights, first, last)),
        ]
        self._unload(m, mac.o)
        return m

    def _address_weights(self, m: Module, walk: Walk, part: Loop, beat: Loop) -> None:
        """A square has a word for each `part` of its rows."""
        program, fields, pipeline = self._program, self.instruction.payload, Pipeline(m)
        word = part.times(1, bits=(program.grain // program.plan.lanes - 1).bit_length())
        width = len(self.address) - len(word)
        tile = walk.tile.times(fields.beats, bits=width, origin=fields.weights)
        within = beat.times(fields.weight_stride, bits=width) + walk.band.times(1, bits=len(fields.bands))
        square = pipeline.register(tile, "tile") + pipeline.register(within, "within", shape=width)
        in_ring = square[: (program.head_square - 1).bit_length()]
        address = Cat(pipeline.register(word, "word"), Mux(fields.streamed, in_ring, square))
        m.d.comb += self.address.eq(pipeline.register(address, "address", shape=len(self.address)))

    def _address_operands(self, m: Module, walk: Walk, beat: Loop) -> None:
        """The two halves of a pair are read from one row, the first with each vector's `earlier` token."""
        program, fields, pipeline = self._program, self.instruction.payload, Pipeline(m)
        half, width = program.network.shape.width // program.grain, len(self.request.address)
        column = beat.times(1, bits=len(fields.beats))
        row = walk.group.times(fields.source_stride, bits=width, origin=fields.source)
        address = pipeline.register(row + column, "address", shape=width)
        earlier, later, opening, closing = (
            pipeline.register(flag, "pairing")
            for flag in (
                fields.paired & (column < half),
                fields.paired & (column >= half),
                fields.opens & walk.group.first,
                fields.closes & walk.group.last,
            )
        )
        request = signal_of(self.request.shape(), reset_less=True)
        m.d.sync += [
            request.address.eq(address - Mux(later, half, 0)),
            request.last_address.eq(address - Mux(fields.paired, half, 0)),
            request.scratch.eq(fields.from_scratch),
            request.earlier.eq(earlier),
            request.blank.eq(Mux(earlier, opening, closing.replicate(program.plan.vectors))),
        ]
        m.d.comb += self.request.eq(request)

    def _unload(self, m: Module, sums: AlwaysReadyStream) -> None:
        """Shifts the MAC's lanes out, one or `span` at a time."""
        span, lanes = self._program.span, self._program.plan.lanes
        held, waiting = Signal(len(bits(sums.payload)), reset_less=True), Signal(lanes)
        scores = self.instruction.payload.finish == Finish.EXPONENTIATE
        wide = Pipeline(m).register(scores, "wide") if span > 1 else Const(0)

        def shifted(value: Value) -> Value:
            lane = len(value) // lanes
            return Mux(wide, value[span * lane :], value[lane:])

        m.d.sync += [
            held.eq(Mux(sums.valid, sums.payload, shifted(held))),
            waiting.eq(Mux(sums.valid, -1, shifted(waiting))),
        ]
        m.d.comb += [self.o.valid.eq(waiting[0]), bits(self.o.payload).eq(held)]
