"""From wide results to operands: rounding, and GELU and tanh by table."""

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


def narrower(vectors: int) -> Pipe:
    """Rounds a value of each vector to the nearest of −127…127.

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
    """Looks a value of each vector up in that one of `tables` which `table` numbers.

    Each of the `vectors` has a copy of the tables, and `load` replaces them all at once.
    Latency: `latency.LOOK_UP`. Throughput: one beat a cycle.
    """

    load: LoadPort
    table: Signal
    latency = latency.LOOK_UP

    def __init__(self, tables: bytes, *, vectors: int) -> None:
        self._stores = [ParameterRam(tables, banks=1, word_bytes=1) for _ in range(vectors)]
        table = In(range(len(tables) >> INDEX.bits))
        super().__init__(array(WIDE, vectors), array(OPERAND, vectors), load=In(LOAD), table=table)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pipeline, (first, *copies) = Pipeline(m), self._stores
        load_in_turn(m, self.load, [first.load])
        for store in copies:
            m.d.comb += [store.load.data.eq(self.load.data), store.load.valid.eq(self.load.valid)]
        for vector, (store, value) in enumerate(zip(self._stores, self.i.payload, strict=True)):
            m.submodules[f"tables{vector}"] = store
            index = saturated(value.shift_right(OPERAND_SHIFT), INDEX)
            m.d.comb += store.address.eq(
                Cat(pipeline.register(Cat(index[:-1], ~index[-1]), "index"), self.table)
            )
        m.d.comb += [
            self.o.valid.eq(pipeline.valid(self.i.valid, cycles=self.latency)),
            bits(self.o.payload).eq(Cat(store.words for store in self._stores)),
        ]
        return m
