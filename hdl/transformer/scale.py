"""The requantiser of the matrix engine's sums."""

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
from .loops import Walk
from .sequencer import instructions
from .values import SHARE, WIDE

_SHARE_SHIFT = SHIFTS.index(formats.SHARE_FRACTION - formats.OPERAND_SHIFT)


class Scaler(Pipe):
    """saturate((sum + bias) × multiplier >> shift), for the sums of each `instruction`.

    The instruction chooses between a channel's or a head's record in `scaling`, which `load` replaces, and a
    token's share. `shares` brings those for one group after another. Only scores have several channels in a
    beat, and they have no bias.

    Latency: `latency.SCALE`. Throughput: one beat a cycle.
    """

    instruction: AlwaysReadyStream
    shares: AlwaysReadyStream
    load: LoadPort
    latency = latency.SCALE

    def __init__(self, program: Program, scaling: bytes) -> None:
        self._program, vectors = program, program.plan.vectors
        self._store = ParameterRam(scaling, banks=1, word_bytes=SCALING_BYTES, kept_bits=program.record_bits)
        super().__init__(
            array(shape_of(accumulator(formats.OPERAND, program.longest_sum)), program.span, vectors),
            array(WIDE, program.span, vectors),
            instruction=In(instructions(program)),
            shares=In(always_ready(array(SHARE, vectors))),
            load=In(LOAD),
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        program, pipeline, (record, shares) = self._program, Pipeline(m), self._look_up(m)
        by_share = pipeline.register(self.instruction.payload.scaling == Scaling.SHARE, "by_share")
        sum_bits = biased(formats.OPERAND, program.longest_sum).bits
        score_bits = accumulator(formats.OPERAND, program.network.shape.head_width).bits
        # The stored bias may wrap, for the total is known to fit.
        bias = pipeline.register(Mux(by_share, 0, record.bias[:sum_bits].as_signed()), "bias")
        multiplier = pipeline.register(record.multiplier, "multiplier")
        shift = pipeline.flip_flops(Mux(by_share, _SHARE_SHIFT, record.shift), "shift", 1 + BIAS + MULTIPLY)
        factors = [
            pipeline.register(Mux(by_share, pipeline.register(share, "share"), multiplier), "multiplier")
            for share in shares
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
            for total, factor in zip(totals, factors * program.span, strict=True)
        ]
        m.d.comb += [
            self.o.valid.eq(pipeline.valid(self.i.valid, cycles=self.latency)),
            bits(self.o.payload).eq(Cat(results)),
        ]
        return m

    def _look_up(self, m: Module) -> tuple[View, list[Value]]:
        """A sum's record and shares, a cycle short of `latency.RECORD` after it."""
        program, fields, pipeline = self._program, self.instruction.payload, Pipeline(m)
        m.submodules.records = store = self._store
        m.submodules.shares = shares = Ram(
            width=len(bits(self.shares.payload)), depth=program.groups, block=False
        )
        wiring.connect(m, wiring.flipped(self.load), store.load)
        column = Counter(m, program.grain, self.i.valid, name="column")
        walk = Walk(m, self.instruction, column.wraps)
        channel = Cat(column.value, walk.tile.times(1, bits=len(fields.tiles)))
        record = fields.parameters + Mux(fields.scaling == Scaling.CHANNEL, channel, 0)
        group = walk.group.times(1, bits=len(shares.read.addr), origin=fields.parameters)
        m.d.comb += [
            shares.write.addr.eq(Counter(m, program.groups, self.shares.valid, name="row").value),
            shares.write.data.eq(self.shares.payload),
            shares.write.en.eq(self.shares.valid),
            shares.read.addr.eq(pipeline.register(group, "group")),
            store.address.eq(pipeline.register(record, "record")),
        ]
        return View(SCALING, store.words[0]), list(self.shares.payload.shape()(shares.read.data))
