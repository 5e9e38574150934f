"""Requantises the matrix engine's sums to 18 bits."""

from amaranth import Cat, Module, Mux, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In

from ...golden.arith.requantise import SCALING_BYTES, SHIFTS, accumulator, biased
from ...golden.plan.latency import BIAS, MULTIPLY
from ...golden.plan.transformer import latency
from ...golden.plan.transformer.instructions import Scaling
from ...golden.plan.transformer.program import Program
from ...golden.transformer import formats
from ..arith.multiply import multiply
from ..arith.parameter_ram import LOAD, LoadPort, ParameterRam
from ..arith.requantise import SCALING, shift_and_saturate
from ..stream.counter import Counter
from ..stream.memory import Ram
from ..stream.pipeline import Pipeline
from ..stream.ports import AlwaysReadyStream, Pipe, always_ready
from ..stream.values import View, array, bits, shape_of
from .loops import LoopNest
from .sequencer import instructions
from .values import RECIPROCAL, WIDE

_RECIPROCAL_SHIFT = SHIFTS.index(formats.RECIPROCAL_FRACTION - formats.OPERAND_SHIFT)


class Scaler(Pipe):
    """Computes (sum + bias) × multiplier >> shift for each sum on `i`, and saturates it to 18 bits.

    `scaling` holds records of bias, multiplier and shift, and `load` replaces it. The `instruction` says
    which factor applies. A dense layer has a record for each channel. Attention scores have one for each
    head, with no bias, and come `scores_per_beat` channels to a beat. Attention's weighted sums are
    multiplied by their token's softmax reciprocal instead. Those arrive beforehand on `reciprocals`, one
    group a beat, and wait in a small RAM. `program` sets the sizes.

    Latency: `latency.SCALE`. Throughput: one beat a cycle.
    """

    instruction: AlwaysReadyStream
    reciprocals: AlwaysReadyStream
    load: LoadPort
    latency = latency.SCALE

    def __init__(self, program: Program, scaling: bytes) -> None:
        self._program, vectors = program, program.plan.vectors
        self._ram = ParameterRam(scaling, banks=1, word_bytes=SCALING_BYTES, kept_bits=program.record_bits)
        super().__init__(
            array(
                shape_of(accumulator(formats.OPERAND, program.longest_sum)), program.scores_per_beat, vectors
            ),
            array(WIDE, program.scores_per_beat, vectors),
            instruction=In(instructions(program)),
            reciprocals=In(always_ready(array(RECIPROCAL, vectors))),
            load=In(LOAD),
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        program, pipeline, (record, reciprocals) = self._program, Pipeline(m), self._look_up(m)
        by_reciprocal = pipeline.register(
            self.instruction.payload.scaling == Scaling.RECIPROCAL, "by_reciprocal"
        )
        sum_bits = biased(formats.OPERAND, program.longest_sum).bits
        score_bits = accumulator(formats.OPERAND, program.network.shape.head_width).bits
        # The bias may lose its top bits, because the total is known to fit `sum_bits`.
        bias = pipeline.register(Mux(by_reciprocal, 0, record.bias[:sum_bits].as_signed()), "bias")
        multiplier = pipeline.register(record.multiplier, "multiplier")
        shift = pipeline.flip_flops(
            Mux(by_reciprocal, _RECIPROCAL_SHIFT, record.shift), "shift", 1 + BIAS + MULTIPLY
        )
        factors = [
            pipeline.register(
                Mux(by_reciprocal, pipeline.register(reciprocal, "reciprocal"), multiplier), "multiplier"
            )
            for reciprocal in reciprocals
        ]

        first, *others = self.i.payload
        totals = [
            pipeline.register(value + bias, "biased", shape=signed(sum_bits))
            for value in (pipeline.register(each, "sum", cycles=latency.RECORD) for each in first)
        ]
        totals += [
            pipeline.register(each, "score", cycles=latency.RECORD + BIAS, shape=signed(score_bits))
            for channel in others
            for each in channel
        ]
        results = [
            shift_and_saturate(pipeline, multiply(pipeline, total, factor), shift, formats.WIDE)
            for total, factor in zip(totals, factors * program.scores_per_beat, strict=True)
        ]
        m.d.comb += [
            self.o.valid.eq(pipeline.valid(self.i.valid, cycles=self.latency)),
            bits(self.o.payload).eq(Cat(results)),
        ]
        return m

    def _look_up(self, m: Module) -> tuple[View, list[Value]]:
        """The record and the reciprocals that belong to a sum, `latency.RECORD` − 1 cycles after it."""
        program, fields, pipeline = self._program, self.instruction.payload, Pipeline(m)
        m.submodules.records = ram = self._ram
        m.submodules.reciprocals = reciprocals = Ram(
            width=len(bits(self.reciprocals.payload)), depth=program.groups, block=False
        )
        wiring.connect(m, wiring.flipped(self.load), ram.load)
        column = Counter(m, program.tile_size, self.i.valid, name="column")
        loops = LoopNest(m, self.instruction, column.wraps)
        channel = Cat(column.value, loops.panel.offset(1, bits=len(fields.panels)))
        record = fields.parameters + Mux(fields.scaling == Scaling.CHANNEL, channel, 0)
        group = loops.group.offset(1, bits=len(reciprocals.read.addr), origin=fields.parameters)
        m.d.comb += [
            reciprocals.write.addr.eq(Counter(m, program.groups, self.reciprocals.valid, name="row").value),
            reciprocals.write.data.eq(self.reciprocals.payload),
            reciprocals.write.en.eq(self.reciprocals.valid),
            reciprocals.read.addr.eq(pipeline.register(group, "group")),
            ram.address.eq(pipeline.register(record, "record")),
        ]
        return View(SCALING, ram.words[0]), list(self.reciprocals.payload.shape()(reciprocals.read.data))
