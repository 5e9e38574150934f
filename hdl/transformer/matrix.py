"""The matrix engine: the CNN's MAC, fed from the two memories, and the scaling of its sums."""

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib import stream, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ...golden.arith.requantise import SCALING_BYTES, SHIFTS, accumulator, biased
from ...golden.plan.products import Products
from ...golden.plan.transformer.instructions import Scaling
from ...golden.plan.transformer.program import Program
from ...golden.transformer import formats
from ..arith.mac import Mac
from ..arith.multiply import multiply
from ..arith.requantise import SCALING, shift_and_saturate
from ..arith.store import LOAD, Store
from ..stream.pipeline import Pipeline
from ..stream.ports import Counter, Stage, Stream, array, bits, join, shape_of
from ..stream.width import Split
from .loops import Loop, running
from .operands import operand_request
from .sequencer import Walk, instruction_layout
from .values import OPERAND, SHARE, WIDE, feed


class Multiplier(wiring.Component):
    """Runs a multiplication from `start` on, and gives each channel's sums for a group of tokens.

    Before each tile of streamed weights it waits for its `claim` of the tile's squares to be taken.
    Latency: the MAC's + 4 cycles from a sum's last beat. `o` must not stall.
    """

    instruction: Stream
    start: Signal
    claim: Stream
    request: Stream
    operands: Stream
    address: Signal
    weights: Stream
    o: Stream

    def __init__(self, program: Program) -> None:
        self._program, layout = program, instruction_layout(program)
        vectors, lanes = program.plan.vectors, program.plan.lanes
        products = Products(formats.OPERAND, program.grain, 0)
        self._mac = Mac(products, vectors=vectors, lanes=lanes, length=program.longest_sum)
        super().__init__(
            {
                "instruction": In(layout),
                "start": In(1),
                "claim": Out(stream.Signature(layout["beats"].shape)),
                "request": Out(operand_request(program)),
                "operands": In(array(OPERAND, vectors, program.grain)),
                "address": Out(range(program.weight_words)),
                "weights": In(array(OPERAND, lanes, program.grain)),
                "o": Out(stream.Signature(array(shape_of(self._mac.sum), vectors))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        program, instruction, pipeline = self._program, self.instruction, Pipeline(m)
        parts, step, opens_tile, resting = (
            program.grain // program.plan.lanes,
            Signal(),
            Signal(init=1),
            Signal(),
        )
        busy, ends = running(m, self.start)
        beat = Loop(m, instruction.period, step, name="beat")
        part = Counter(m, parts, beat.wraps, name="part")
        band = Loop(m, instruction.bands, part.wraps, name="band")
        group = Loop(m, instruction.groups, band.wraps, name="group")
        tile = Loop(m, instruction.tiles, group.wraps, name="tile")
        last_beat = beat.index + 1 == instruction.beats
        m.d.comb += [
            self.claim.valid.eq(busy & opens_tile & instruction.streamed),
            self.claim.payload.eq(instruction.beats),
            step.eq(busy & (~self.claim.valid | self.claim.ready)),
            ends.eq(tile.wraps),
        ]
        with m.If(step):
            m.d.sync += [opens_tile.eq(group.wraps), resting.eq((resting | last_beat) & ~beat.last)]

        bands = band.times(instruction.beats, like=self.address) | tile.times(
            instruction.beats, like=self.address
        )
        address = instruction.weights + Cat(part.value, bands + beat.index)
        in_ring = address[: (program.matrix_words - 1).bit_length()]
        half = program.network.shape.width // program.grain
        earlier = instruction.paired & (beat.index < half)
        row = instruction.source + group.times(instruction.source_stride, like=self.request.address)
        m.d.sync += [
            self.address.eq(Mux(instruction.streamed, in_ring, address)),
            self.request.address.eq(row + Mux(instruction.paired & ~earlier, beat.index - half, beat.index)),
            self.request.earlier.eq(earlier),
            self.request.opening.eq(group.first),
            self.request.blank.eq(instruction.paired & group.last),
        ]

        m.submodules.mac = mac = self._mac
        m.submodules.lanes = lanes = Split(width=len(bits(self.o.payload)), parts=program.plan.lanes)
        first, last = (pipeline.register(flag, "flag", cycles=3) for flag in (beat.first, last_beat))
        m.d.comb += [
            mac.i.valid.eq(pipeline.valid(step & ~resting, cycles=3)),
            bits(mac.i.payload).eq(Cat(self.operands, self.weights, first, last)),
            mac.o.ready.eq(1),
        ]
        feed(m, mac.o, lanes.i)
        join(m, lanes.o, self.o)
        return m


class Scaler(Stage):
    """Requantises each sum by its channel's or its head's record, or by its token's latest `shares`.

    Latency: 8 cycles. Nothing stalls.
    """

    instruction: Stream
    shares: Stream
    load: Stream

    def __init__(self, program: Program, scaling: bytes) -> None:
        self._program, vectors = program, program.plan.vectors
        self._store = Store(scaling, banks=1, word_bytes=SCALING_BYTES, run=1)
        super().__init__(
            array(shape_of(accumulator(formats.OPERAND, program.longest_sum)), vectors),
            array(WIDE, vectors),
            instruction=In(instruction_layout(program)),
            shares=In(stream.Signature(array(SHARE, vectors))),
            load=In(LOAD),
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        program, instruction, pipeline = self._program, self.instruction, Pipeline(m)
        m.submodules.store = store = self._store
        m.submodules.shares = shares = Memory(
            shape=self.shares.payload.shape(), depth=program.groups, init=[]
        )
        wiring.connect(m, wiring.flipped(self.load), store.load)
        write, read = shares.write_port(), shares.read_port()
        walk = Walk.of(m, instruction, self.i.valid, grain=program.grain)
        channel = Mux(instruction.scaling == Scaling.CHANNEL, Cat(walk.column.value, walk.grains), 0)
        m.d.comb += [
            write.addr.eq(Counter(m, program.groups, self.shares.valid, name="row").value),
            write.data.eq(self.shares.payload),
            write.en.eq(self.shares.valid),
            read.addr.eq(pipeline.register(walk.group.index, "group")),
            store.address.eq(pipeline.register(instruction.parameters + channel, "record")),
            store.read.eq(1),
        ]

        record: Stream = SCALING(store.words[0])
        by_share, width = (
            instruction.scaling == Scaling.SHARE,
            biased(formats.OPERAND, program.longest_sum).bits,
        )
        bias = pipeline.register(Mux(by_share, 0, record.bias[:width].as_signed()), "bias")
        share_shift = SHIFTS.index(formats.SHARE_FRACTION - formats.OPERAND_SHIFT)
        shift = pipeline.register(Mux(by_share, share_shift, record.shift), "shift", cycles=4)
        results = []
        for value, share in zip(self.i.payload, read.data, strict=True):
            factor = pipeline.register(Mux(by_share, share, record.multiplier), "multiplier", cycles=2)
            total = pipeline.register(
                pipeline.register(value, "sum", cycles=3) + bias, "biased", shape=signed(width)
            )
            results.append(
                shift_and_saturate(pipeline, multiply(pipeline, total, factor), shift, formats.WIDE)
            )
        m.d.comb += [
            self.i.ready.eq(1),
            self.shares.ready.eq(1),
            self.o.valid.eq(pipeline.valid(self.i.valid, cycles=8)),
            bits(self.o.payload).eq(Cat(results)),
        ]
        return m
