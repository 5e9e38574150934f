"""The front end up to the mean period."""

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib.wiring import In, Out

from ...golden.frontend.windows import Totals
from ...golden.house.figures import HOUSE_BYTES
from ...golden.packets import Flags
from ..bus.frames import FLAG_BITS, framed
from ..house.watcher import Watcher
from ..stream.ports import Stage, Stream, Tap, array, bits, chain, fires, join
from .alignment import Align
from .formats import CODES, DURATION_BITS, LEVELS, REGISTERS
from .framing import FindCrossings, MarkWindows
from .polarity import Polarise
from .resampling import Level, Resample
from .totals import TOTAL_BITS, AddUp


class FrontEnd(Stage):
    """Takes pairs of codes. For each window it gives the mean period; a `blank` result has none.

    One result is under way at a time, from the sample that ends it until `done`. Meanwhile `totals`,
    `duration`, `house`, `flags` and `blank` stay as they are, and a sample that would end another waits.
    """

    registers: Stream
    totals: Stream
    duration: Signal
    house: Signal
    flags: Signal
    blank: Signal
    done: Signal

    def __init__(self) -> None:
        self._marking = {"align": Align(), "crossings": FindCrossings(), "windows": MarkWindows()}
        self._resample, self._level, self._polarise, self._totals = Resample(), Level(), Polarise(), AddUp()
        super().__init__(
            framed(CODES.size),
            LEVELS,
            registers=In(REGISTERS),
            totals=Out(array(signed(TOTAL_BITS), len(Totals._fields))),
            duration=Out(DURATION_BITS),
            house=Out(8 * HOUSE_BYTES),
            flags=Out(FLAG_BITS),
            blank=Out(1),
            done=In(1),
        )
        aligned, self.marked = self._marking["align"].o, self._marking["windows"].o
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
        m.submodules.resample, m.submodules.totals = resample, totals = self._resample, self._totals
        watcher, taken, clock = Watcher(), Signal(32), Signal(32, reset_less=True)
        marked = chain(m, self.i, self._marking.items())
        join(
            m,
            chain(
                m, resample.o, [("level", self._level), ("watcher", watcher), ("polarise", self._polarise)]
            ),
            self.o,
        )
        m.d.comb += [
            stage.registers.eq(self.registers) for stage in (*self._marking.values(), watcher, self._polarise)
        ]

        marks, busy, no_mains = marked.payload.marks, Signal(), Signal()
        is_blank = bits(marks.no_mains) | marks.short
        ends = is_blank | marks.closes
        waits = busy & ends
        with m.If(fires(marked) & ends):
            m.d.sync += [busy.eq(1), self.blank.eq(is_blank), no_mains.eq(marks.no_mains), clock.eq(taken)]
        with m.If(fires(marked)):
            m.d.sync += taken.eq(taken + 1)
        with m.If(self.done):
            m.d.sync += [busy.eq(0), self.blank.eq(0)]
        with m.If(resample.o.valid):
            m.d.sync += self.duration.eq(resample.duration)

        faults = Mux(totals.clipped, int(Flags.CLIPPED), 0) | Mux(
            self._polarise.no_load, int(Flags.NO_LOAD), 0
        )
        m.d.comb += [
            marked.ready.eq(resample.i.ready & ~waits),
            resample.i.valid.eq(marked.valid & ~waits),
            resample.i.payload.eq(marked.payload),
            totals.i.valid.eq(fires(marked)),
            totals.i.payload.eq(marked.payload),
            self._level.duration.eq(self.duration),
            watcher.duration.eq(self.duration),
            self.house.eq(Cat(clock, watcher.figures)),
            self.totals.eq(totals.o.payload),
            self.flags.eq(
                Mux(self.blank, Mux(no_mains, int(Flags.NO_MAINS), int(Flags.SHORT_FRAME)), faults)
            ),
        ]
        return m
