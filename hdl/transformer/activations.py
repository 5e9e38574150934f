"""Turns 18-bit results into 8-bit operands, by rounding or through a table of GELU or tanh."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib.wiring import In

from ...golden.arith.requantise import WEIGHT_LIMIT
from ...golden.plan.transformer import latency
from ...golden.transformer.formats import INDEX, OPERAND_SHIFT
from ..arith.parameter_ram import LOAD, LoadPort, ParameterRam, load_in_turn
from ..arith.saturate import saturated
from ..stream.compose import Map
from ..stream.pipeline import Pipeline
from ..stream.ports import Pipe
from ..stream.values import array, bits
from .values import OPERAND, WIDE


def narrow_to_bytes(vectors: int) -> Pipe:
    """Divides each of a beat's `vectors` 18-bit values by 64, rounds half up, and saturates at ±127.

    Latency: `latency.NARROW`. Throughput: one beat a cycle.
    """

    def narrow(pipeline: Pipeline, value: Value) -> Value:
        halves = value.shift_right(OPERAND_SHIFT - 1)
        nearest = pipeline.register(halves + 1 >> 1, "nearest", shape=OPERAND)
        low = pipeline.register(halves < -2 * WEIGHT_LIMIT, "too_low")
        high = pipeline.register(halves > 2 * WEIGHT_LIMIT, "too_high")
        operand = Mux(high, WEIGHT_LIMIT, Mux(low, -WEIGHT_LIMIT, nearest))
        return pipeline.register(operand, "operand", shape=OPERAND)

    return Map(
        array(WIDE, vectors),
        array(OPERAND, vectors),
        lambda pipeline, beat: Cat(narrow(pipeline, value) for value in beat),
        cycles=latency.NARROW,
    )


class LookUp(Pipe):
    """An activation function by table. The index is an 18-bit value divided by 64, saturated to 10 bits.

    `tables` holds tables of 1,024 bytes, one after another, and `table` selects one. A beat has `vectors`
    values, each of which reads its own copy of the tables. `load` rewrites all the copies at once.

    Latency: `latency.LOOK_UP`. Throughput: one beat a cycle.
    """

    load: LoadPort
    table: Signal
    latency = latency.LOOK_UP

    def __init__(self, tables: bytes, *, vectors: int) -> None:
        self._rams = [ParameterRam(tables, banks=1, word_bytes=1) for _ in range(vectors)]
        table = In(range(len(tables) >> INDEX.bits))
        super().__init__(array(WIDE, vectors), array(OPERAND, vectors), load=In(LOAD), table=table)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pipeline, (first, *copies) = Pipeline(m), self._rams
        load_in_turn(m, self.load, [first.load])
        for ram in copies:
            m.d.comb += [ram.load.data.eq(self.load.data), ram.load.valid.eq(self.load.valid)]
        for vector, (ram, value) in enumerate(zip(self._rams, self.i.payload, strict=True)):
            m.submodules[f"tables{vector}"] = ram
            # Inverting its sign bit turns the signed index into an offset from the table's start.
            index = saturated(value.shift_right(OPERAND_SHIFT), INDEX)
            m.d.comb += ram.address.eq(
                Cat(pipeline.register(Cat(index[:-1], ~index[-1]), "index"), self.table)
            )
        m.d.comb += [
            self.o.valid.eq(pipeline.valid(self.i.valid, cycles=self.latency)),
            bits(self.o.payload).eq(Cat(ram.words for ram in self._rams)),
        ]
        return m
