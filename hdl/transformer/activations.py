"""From wide results to operands: rounding, GELU and tanh by table, and softmax."""

from operator import add

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In

from ...golden.arith.requantise import WEIGHT_LIMIT
from ...golden.transformer.formats import INDEX, OPERAND_SHIFT, SHARE_FRACTION, TERM_COUNT, TERM_FRACTION
from ...golden.transformer.tables import TERMS
from ..arith.divide import Divide
from ..arith.saturate import saturated
from ..arith.store import LOAD, Store
from ..stream.pipeline import Pipeline
from ..stream.ports import Counter, Stage, Stream
from ..stream.rows import Chain, Fold, Map, WithStatistic
from .values import OPERAND, SHARE, WIDE

_FINE_BITS = WEIGHT_LIMIT.bit_length() + TERM_FRACTION


def narrower() -> Stage:
    """To the nearest of −127…127. Latency: 1 cycle. Throughput: one value a cycle."""

    def narrow(pipeline: Pipeline, value: Value) -> Value:
        halves = value >> OPERAND_SHIFT - 1
        nearest = Mux(halves < -2 * WEIGHT_LIMIT, -WEIGHT_LIMIT, halves + 1 >> 1)
        return pipeline.register(
            Mux(halves > 2 * WEIGHT_LIMIT, WEIGHT_LIMIT, nearest), "operand", shape=OPERAND
        )

    return Map(WIDE, OPERAND, narrow, cycles=1)


class LookUp(Stage):
    """In the loadable table that `table` numbers. Latency: 2 cycles. Throughput: one value a cycle."""

    load: Stream
    table: Signal

    def __init__(self, tables: bytes) -> None:
        self._store = Store(tables, banks=1, word_bytes=1, run=1)
        super().__init__(WIDE, OPERAND, load=In(LOAD), table=In(range(len(tables) >> INDEX.bits)))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.store = store = self._store
        wiring.connect(m, wiring.flipped(self.load), store.load)
        pipeline = Pipeline(m, self.o)
        index = pipeline.register(saturated(self.i.payload.shift_right(OPERAND_SHIFT), INDEX), "index")
        m.d.comb += [
            store.address.eq(Cat(index[:-1], ~index[-1], self.table)),
            store.read.eq(pipeline.advance),
            self.i.ready.eq(pipeline.advance),
            self.o.valid.eq(pipeline.valid(self.i.valid, cycles=2)),
            self.o.payload.eq(store.words[0]),
        ]
        return m


class Exponentiate(Stage):
    """Softmax's numerators, for rows of `row` scores.

    Latency: 6 cycles from a row's last score to its first term. Throughput: one score a cycle.
    """

    def __init__(self, row: int) -> None:
        peak = Fold(WIDE, WIDE, lambda left, right: Mux(left < right, right, left), row=row)
        self._row, self._scores = row, WithStatistic(peak, row=row, latency=1)
        super().__init__(WIDE, OPERAND)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.scores = scores = self._scores
        m.submodules.terms = rom = Memory(
            shape=_FINE_BITS, depth=TERM_COUNT, init=TERMS.tolist(), attrs={"rom_style": "logic"}
        )
        wiring.connect(m, wiring.flipped(self.i), scores.i)
        pipeline, beat, read = Pipeline(m, self.o), scores.o.payload, rom.read_port()
        distance = pipeline.register(beat.statistic - beat.value, "distance", shape=WIDE.width)
        index = Mux(distance < TERM_COUNT, distance, TERM_COUNT - 1)
        looked_up, fine = pipeline.valid(scores.o.valid, cycles=3), Signal(_FINE_BITS, reset_less=True)
        column = Counter(m, self._row, looked_up & pipeline.advance, name="column")
        m.d.comb += [
            read.addr.eq(pipeline.register(index, "index", shape=range(TERM_COUNT))),
            read.en.eq(pipeline.advance),
            scores.o.ready.eq(pipeline.advance),
            self.o.valid.eq(pipeline.valid(looked_up, cycles=1)),
            self.o.payload.eq(fine[TERM_FRACTION:]),
        ]
        with m.If(looked_up & pipeline.advance):
            m.d.sync += fine.eq(read.data + Mux(column.first, 0, fine[:TERM_FRACTION]))
        return m


def sharer(row: int) -> Stage:
    """Softmax's 1 / denominator, for each `row` of terms.

    Latency: 18 cycles from the last. Throughput: a row in no fewer than 18.
    """
    total = (row * WEIGHT_LIMIT).bit_length()
    divide = Divide(divisor_bits=total, quotient_bits=SHARE.width)
    dividend = Const(1 << SHARE_FRACTION, total + SHARE.width)
    return Chain(
        sum=Fold(OPERAND, total, add, row=row),
        operands=Map(total, divide.i.payload.shape(), lambda _, divisor: Cat(dividend, divisor), cycles=0),
        share=divide,
    )
