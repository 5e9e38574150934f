"""The front end up to the mean period."""

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...golden.frontend.windows import WindowTotals
from ...golden.house.figures import HOUSE_BYTES
from ...golden.packets import Flags
from ...golden.plan.classifier.latency import BLANK
from ..frontend.admission import AdmitSamples
from ..frontend.formats import CODES, DURATION_BITS, LEVELS, REGISTERS
from ..frontend.levels import Level
from ..frontend.marking import MarkSamples
from ..frontend.polarity import Polarise
from ..frontend.resampling import Resample
from ..frontend.totals import TOTAL_BITS, AddUp
from ..house.watcher import Watcher
from ..stream.fifo import Elastic
from ..stream.frames import FLAG_BITS, framed
from ..stream.pipeline import Pipeline
from ..stream.ports import AlwaysReadyStream, Stream, Tap, always_ready, chain, join
from ..stream.values import View, array

BUFFERED_SAMPLES = 32  # a LUT memory is that deep anyway, and it covers a credit's round trip


class FrontEnd(wiring.Component):
    """Takes a stream of pairs of codes, and gives each window's mean period on the flow `o`.

    One result is under way at a time, so nothing after the resampler ever has to wait. `ended` is high once
    for each result, `BLANK` cycles after the sample that ends it is on `admitted`. A `blank` result has no
    mean period. `totals`, `duration`, `house` and `flags` are valid from the mean period's last point, or for
    a blank result from `ended`. They stay until `done`. A sample that ends another result waits for that.
    `house` means something only while `watching` is high.

    `golden.plan.classifier.timing` gives the latency, and the spacing at which no sample waits.
    """

    i: Stream
    o: AlwaysReadyStream
    registers: View
    totals: View
    duration: Signal
    house: Signal
    watching: Signal
    flags: Signal
    ended: Signal
    blank: Signal
    done: Signal

    def __init__(self) -> None:
        self._mark, self._admit = MarkSamples(), AdmitSamples()
        self._resample, self._totals = Resample(), AddUp()
        super().__init__(
            {
                "i": In(stream.Signature(framed(CODES.size))),
                "o": Out(always_ready(LEVELS)),
                "registers": In(REGISTERS),
                "totals": Out(array(signed(TOTAL_BITS), len(WindowTotals._fields))),
                "duration": Out(DURATION_BITS),
                "house": Out(8 * HOUSE_BYTES),
                "watching": Out(1),
                "flags": Out(FLAG_BITS),
                "ended": Out(1),
                "blank": Out(1),
                "done": In(1),
            }
        )
        aligned, self.admitted = self._mark.stages["align"].o, self._admit.o
        self.taps = {
            "aligned": Tap(
                aligned.valid & aligned.payload.live,
                aligned.ready,
                Cat(aligned.payload.voltage, aligned.payload.current),
            ),
            "boundaries": self._resample.fraction.o,
            "totals": self._totals.o,
            "areas": self._resample.o,
            "mean_period": self.o,
        }

    def elaborate(self, platform: object) -> Module:
        m = Module()
        admit, resample, totals = self._admit, self._resample, self._totals
        level, watcher, polarise = Level(), Watcher(), Polarise()
        admitted = chain(m, self.i, [("mark", Elastic(self._mark, depth=BUFFERED_SAMPLES)), ("admit", admit)])
        chain(m, admitted, [("totals", totals)])
        stages = {"resample": resample, "level": level, "watcher": watcher, "polarise": polarise}
        join(m, chain(m, admitted, stages.items()), self.o)

        marks, no_mains = admitted.payload.marks, Signal(reset_less=True)
        taken, clock = Signal(32), Signal(32, reset_less=True)
        ends = admitted.valid & marks.ends
        with m.If(admitted.valid):
            m.d.sync += taken.eq(taken + 1)
        with m.If(ends):
            m.d.sync += [self.blank.eq(~marks.closes), no_mains.eq(marks.no_mains), clock.eq(taken)]

        faults = Mux(totals.clipped, int(Flags.CLIPPED), 0) | Mux(polarise.no_load, int(Flags.NO_LOAD), 0)
        m.d.comb += [
            *(stage.registers.eq(self.registers) for stage in (self._mark, watcher, polarise)),
            *(stage.duration.eq(resample.duration) for stage in (level, watcher, self)),
            admit.finished.boundary.eq(resample.fraction.o.valid),
            admit.finished.period.eq(resample.swept),
            admit.finished.result.eq(self.done),
            self.ended.eq(Pipeline(m).valid(ends, cycles=BLANK)),
            self.house.eq(Cat(clock, watcher.figures)),
            self.watching.eq(watcher.watching),
            self.totals.eq(totals.o.payload),
            self.flags.eq(
                Mux(self.blank, Mux(no_mains, int(Flags.NO_MAINS), int(Flags.SHORT_FRAME)), faults)
            ),
        ]
        return m
