"""The pipeline stages that every sample passes before it can be held up."""

from amaranth import Module
from amaranth.lib.wiring import In

from ...golden.plan.classifier.latency import MARK
from ..stream.frames import framed
from ..stream.ports import Pipe, chain, join
from ..stream.values import View
from .alignment import Align
from .formats import CODES, MARKED, REGISTERS
from .framing import FindCrossings, MarkWindows


class MarkSamples(Pipe):
    """`Align`, `FindCrossings` and `MarkWindows` in a row, which all read `registers`.

    It takes pairs of ADC codes, and gives each as a phase-corrected sample with flags that mark where periods
    and windows begin and end.

    Latency: `MARK`. Throughput: one sample a cycle.
    """

    registers: View
    latency = MARK

    def __init__(self) -> None:
        self.stages = {"align": Align(), "crossings": FindCrossings(), "windows": MarkWindows()}
        super().__init__(framed(CODES.size), MARKED, registers=In(REGISTERS))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        join(m, chain(m, self.i, self.stages.items()), self.o)
        m.d.comb += [stage.registers.eq(self.registers) for stage in self.stages.values()]
        return m
