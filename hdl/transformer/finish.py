"""What follows a matrix product: narrowing to 8 bits, an activation function, or a softmax."""

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...golden.plan.transformer.instructions import TO_WEIGHTS, Finish
from ...golden.plan.transformer.program import Program
from ..arith.parameter_ram import LOAD, LoadPort
from ..stream.counter import Counter
from ..stream.pipeline import Pipeline
from ..stream.ports import AlwaysReadyStream, always_ready, join
from ..stream.values import among, array, copies
from .activations import LookUp, narrow_to_bytes
from .sequencer import instructions
from .softmax import Exponentiate, reciprocal_of_sum
from .values import OPERAND, RECIPROCAL, WIDE, beats, feed, merge


class Finisher(wiring.Component):
    """Turns the 18-bit results on `i` into bytes on `o`, by the path that the `instruction`'s `finish` names.

    It narrows them, looks them up in `tables`, or gives their softmax terms. Results that are bound for the
    residual RAM give nothing. `load` replaces `tables`.

    A beat has `scores_per_beat` × `vectors` values, as `program` sets them. Only a softmax uses them all. The
    other paths take the first channel, and copy its result to the rest. After each row of a softmax,
    `reciprocals` gives 2²² / Σ terms for each vector, and `softmax_done` is high with those of a head's last
    row.

    Latency: `latency.NARROW`, `latency.LOOK_UP` or `latency.EXPONENTIATE`, plus `latency.MERGE`.
    Throughput: one beat a cycle.
    """

    instruction: AlwaysReadyStream
    i: AlwaysReadyStream
    o: AlwaysReadyStream
    reciprocals: AlwaysReadyStream
    softmax_done: Signal
    load: LoadPort

    def __init__(self, program: Program, tables: bytes) -> None:
        self._program, self._tables, vectors = program, tables, program.plan.vectors
        super().__init__(
            {
                "instruction": In(instructions(program)),
                "i": In(always_ready(array(WIDE, program.scores_per_beat, vectors))),
                "o": Out(always_ready(array(OPERAND, program.scores_per_beat, vectors))),
                "reciprocals": Out(always_ready(array(RECIPROCAL, vectors))),
                "softmax_done": Out(1),
                "load": In(LOAD),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        program, fields = self._program, self.instruction.payload
        row = program.network.shape.tokens
        scores_per_beat = program.scores_per_beat
        vectors = program.plan.vectors
        m.submodules.narrow = narrow = narrow_to_bytes(vectors)
        m.submodules.look_up = look_up = LookUp(self._tables, vectors=vectors)
        m.submodules.terms = terms = Exponentiate(row, scores_per_beat=scores_per_beat, vectors=vectors)
        m.submodules.reciprocals = reciprocals = reciprocal_of_sum(
            row, scores_per_beat=scores_per_beat, vectors=vectors
        )
        wiring.connect(m, wiring.flipped(self.load), look_up.load)

        first_channel = beats(self.i.valid, self.i.payload[0])
        for source, path, finishes in (
            (first_channel, narrow, [Finish.NARROW, *TO_WEIGHTS]),
            (first_channel, look_up, [Finish.LOOK_UP]),
            (self.i, terms, [Finish.EXPONENTIATE]),
        ):
            feed(m, source, path.i, when=Pipeline(m).register(among(fields.finish, finishes), "chosen"))
        copied = [beats(path.o.valid, copies(path.o.payload, scores_per_beat)) for path in (narrow, look_up)]
        feed(m, merge(m, [*copied, terms.o]), self.o)
        join(m, terms.o, reciprocals.i)
        join(m, reciprocals.o, self.reciprocals)
        m.d.comb += [
            look_up.table.eq(fields.table),
            self.softmax_done.eq(Counter(m, program.groups, reciprocals.o.valid, name="row").wraps),
        ]
        return m
