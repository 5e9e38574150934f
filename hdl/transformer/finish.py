"""Turns a multiplication's wide results into operands, in the way that its instruction names."""

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...golden.plan.transformer.instructions import TO_WEIGHTS, Finish
from ...golden.plan.transformer.program import Program
from ..arith.parameter_ram import LOAD, LoadPort
from ..stream.counter import Counter
from ..stream.pipeline import Pipeline
from ..stream.ports import AlwaysReadyStream, always_ready, join
from ..stream.values import among, array, bits
from .activations import LookUp, narrower
from .sequencer import instructions
from .softmax import Exponentiate, sharer
from .values import OPERAND, SHARE, WIDE, beats, feed, merge


class Finisher(wiring.Component):
    """Narrows the beats of `i`, looks them up in `tables`, or takes their softmax, as the `instruction` says.

    Only a softmax has several channels in a beat; the others give copies of one. `shares` follow each row of
    a softmax, and `shared` marks the last. `load` replaces the tables.

    Latency: `latency.NARROW`, `latency.LOOK_UP` or `latency.EXPONENTIATE`, and then `latency.MERGE`.
    Throughput: one beat a cycle.
    """

    instruction: AlwaysReadyStream
    i: AlwaysReadyStream
    o: AlwaysReadyStream
    shares: AlwaysReadyStream
    shared: Signal
    load: LoadPort

    def __init__(self, program: Program, tables: bytes) -> None:
        self._program, self._tables, vectors = program, tables, program.plan.vectors
        super().__init__(
            {
                "instruction": In(instructions(program)),
                "i": In(always_ready(array(WIDE, program.span, vectors))),
                "o": Out(always_ready(array(OPERAND, program.span, vectors))),
                "shares": Out(always_ready(array(SHARE, vectors))),
                "shared": Out(1),
                "load": In(LOAD),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        program, fields = self._program, self.instruction.payload
        row, span, vectors = program.network.shape.tokens, program.span, program.plan.vectors
        m.submodules.narrow = narrow = narrower(vectors)
        m.submodules.look_up = look_up = LookUp(self._tables, vectors=vectors)
        m.submodules.terms = terms = Exponentiate(row, span=span, vectors=vectors)
        m.submodules.shares = shares = sharer(row, span=span, vectors=vectors)
        wiring.connect(m, wiring.flipped(self.load), look_up.load)

        ways = {narrow: [Finish.NARROW, *TO_WEIGHTS], look_up: [Finish.LOOK_UP], terms: [Finish.EXPONENTIATE]}
        for way, finishes in ways.items():
            feed(m, self.i, way.i, when=Pipeline(m).register(among(fields.finish, finishes), "chosen"))
        copied = [beats(way.o.valid, bits(way.o.payload).replicate(span)) for way in (narrow, look_up)]
        feed(m, merge(m, [*copied, terms.o]), self.o)
        join(m, terms.o, shares.i)
        join(m, shares.o, self.shares)
        m.d.comb += [
            look_up.table.eq(fields.table),
            self.shared.eq(Counter(m, program.groups, shares.o.valid, name="row").wraps),
        ]
        return m
