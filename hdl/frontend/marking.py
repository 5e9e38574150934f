"""The pipeline stages that every sample passes before it can be held up."""

from amaranth import Module
from amaranth.lib.wiring import In

from ...golden.plan.classifier.latency import ALIGN, MARK
from ..stream.frames import framed
from ..stream.ports import Pipe, chain, join
from ..stream.values import View
from .alignment import Align
from .formats import ALIGNED, CODES, MARKED, REGISTERS
from .framing import FindCrossings, MarkWindows


class MarkSamples(Pipe):
    """`Align`, `FindCrossings` and `MarkWindows` in a row, which all read `registers`.

    It takes pairs of ADC codes, and gives each as a phase-corrected sample with flags that mark where periods
    and windows begin and end. Samples that come `aligned` already need no `Align`.

    Latency: `MARK`, less `ALIGN` if `aligned`. Throughput: one sample a cycle.
    """

    registers: View

    def __init__(self, *, aligned: bool = False) -> None:
        first = {} if aligned else {"align": Align()}
        self.stages = {**first, "crossings": FindCrossings(), "windows": MarkWindows()}
        self.latency = MARK - ALIGN * aligned
        super().__init__(ALIGNED if aligned else framed(CODES.size), MARKED, registers=In(REGISTERS))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        join(m, chain(m, self.i, self.stages.items()), self.o)
        m.d.comb += [stage.registers.eq(self.registers) for stage in self.stages.values()]
        return m
