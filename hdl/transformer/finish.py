"""The unit that turns wide results into operands, in the way that an instruction names."""

from amaranth import Module
from amaranth.lib import stream
from amaranth.lib.wiring import In, Out

from ...golden.plan.transformer.instructions import Finish
from ...golden.plan.transformer.program import Program
from ..arith.store import LOAD
from ..stream.ports import Stage, Stream, among, array, join
from ..stream.rows import Abreast
from .activations import Exponentiate, LookUp, narrower, sharer
from .sequencer import instruction_layout
from .values import OPERAND, SHARE, WIDE, feed, merge


class Finisher(Stage):
    """Neither side stalls. `shares` follow each row of a softmax. Latency: that of the way, + 1 cycle."""

    instruction: Stream
    load: Stream
    shares: Stream

    def __init__(self, program: Program, tables: bytes) -> None:
        self._row, self._vectors, self._tables = program.network.shape.tokens, program.plan.vectors, tables
        super().__init__(
            array(WIDE, self._vectors),
            array(OPERAND, self._vectors),
            instruction=In(instruction_layout(program)),
            load=In(LOAD),
            shares=Out(stream.Signature(array(SHARE, self._vectors))),
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        vectors = range(self._vectors)
        look_ups = [LookUp(self._tables) for _ in vectors]
        m.submodules.narrow = narrow = Abreast([narrower() for _ in vectors])
        m.submodules.look_up = look_up = Abreast(look_ups)
        m.submodules.terms = terms = Abreast([Exponentiate(self._row) for _ in vectors])
        m.submodules.shares = shares = Abreast([sharer(self._row) for _ in vectors])
        ways = {narrow: [Finish.BOTH, Finish.NARROW], look_up: [Finish.LOOK_UP], terms: [Finish.EXPONENTIATE]}
        for way, finishes in ways.items():
            feed(m, self.i, way.i, when=among(self.instruction.finish, finishes))
        merge(m, [way.o for way in ways], self.o)
        feed(m, terms.o, shares.i)
        join(m, shares.o, self.shares)
        for each in look_ups:
            m.d.comb += [each.table.eq(self.instruction.table), each.load.data.eq(self.load.data)]
            m.d.comb += each.load.valid.eq(self.load.valid)
        m.d.comb += [self.i.ready.eq(1), self.load.done.eq(look_ups[0].load.done)]
        return m
