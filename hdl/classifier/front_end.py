"""The front end's stages joined, from ADC codes to each window's mean period."""

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...golden.flags import Flags
from ...golden.frontend.windows import WindowTotals
from ...golden.house.figures import HOUSE_BYTES
from ...golden.plan.classifier.latency import BLANK
from ..frontend.admission import AdmitSamples
from ..frontend.formats import CODES, DURATION_BITS, LEVELS, REGISTERS
from ..frontend.levels import AreasToLevels
from ..frontend.marking import MarkSamples
from ..frontend.polarity import CorrectPolarity
from ..frontend.resampling import Resample
from ..frontend.totals import TOTAL_BITS, SumWindow
from ..house.watcher import Watcher
from ..stream.fifo import Elastic
from ..stream.frames import FLAG_BITS, framed
from ..stream.pipeline import Pipeline
from ..stream.ports import AlwaysReadyStream, Stream, Tap, always_ready, chain, join
from ..stream.values import View, array

BUFFERED_SAMPLES = 32  # a LUT RAM is that deep anyway, and it covers the latency of `MarkSamples`


class FrontEnd(wiring.Component):
    """Takes pairs of ADC codes, and gives each window's mean period as POINTS (voltage, current) pairs.

    `registers` holds the run-time settings. A result is a window, or is `blank`, with no mean period, if
    there is no mains or the recording was too short. `ended` is high for one cycle for each result, `BLANK`
    cycles after the sample that ends it is on `admitted`. These outputs are valid from the mean period's last
    point, or for a blank result from `ended`:

    - `totals` and `duration`: the window's `WindowTotals` and its length, for the meter.
    - `house`: its packed `HouseFigures`, which mean something only while `watching` is high.
    - `flags`: the packet's flags for clipping, no load, no mains and a short recording.

    They stay until a pulse on `done`. A sample that would end the next result is stalled until then, behind a
    FIFO of `BUFFERED_SAMPLES`. With only one result in progress, no later stage ever has to stall.

    Latency: `MEAN_PERIOD_CYCLES` of `golden.plan.classifier.timing`, from the sample that ends the window.
    Throughput: no sample is stalled at that module's `sample_spacing`.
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
        self._resample, self._totals = Resample(), SumWindow()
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
        level, watcher, polarise = AreasToLevels(), Watcher(), CorrectPolarity()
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
