"""A controller for the AD7606: eight 16-bit channels that are sampled together, and read on two lines."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...golden.converter import READ_CLOCKS, SETTLING_CONVERSIONS
from ...golden.frontend.settings import CODE
from ...golden.registers import SAMPLE_CYCLES, SCLK_CYCLES
from ..frontend.formats import CHANNEL_CODES
from ..stream.pipeline import Pipeline
from ..stream.ports import AlwaysReadyStream, Port, always_ready
from ..stream.values import bits

# The directions are the controller's, and the order is that of a Pmod's pins 1 to 4 and 7 to 10.
AD7606_PINS = wiring.Signature(
    {
        **{"cs_n": Out(1, init=1), "douta": In(1), "doutb": In(1), "sclk": Out(1, init=1)},
        **{"convst": Out(1), "reset": Out(1, init=1), "busy": In(1), "frstdata": In(1)},
    }
)

_HALF_READ = READ_CLOCKS // 2  # bits, after which each line goes on with the other's four channels


class Ad7606(wiring.Component):
    """Samples all eight channels once in `sample_cycles`, through `pins`, and gives their codes on `o`.

    Half a period of SCLK takes `sclk_cycles`. The controller waits for BUSY, so it needs no word of the
    oversampling ratio. Each bit is read at the clock edge that raises SCLK, when it has had longest to
    settle. The first two sample periods after a reset go to resetting the converter, and give nothing.

    A sample is bad in any of these cases. None depends on a channel being quiet, as an unused one is.

    - BUSY has not risen, fallen and stayed low for a whole read before the next sample is due.
    - FRSTDATA does not mark exactly the first channel.
    - The two data lines, which each carry all eight channels, disagree in any bit.
    - DOUTA has not moved for two samples. Between reads its pull-up raises it, so zeros move it too.

    The converter is then reset and tried again. Samples keep coming at the same pace, but they are zeros and
    `absent` is high beside them. That lasts for `settling` good conversions in a row and one more reset, as
    the converter may only just have got its power.

    Latency: `sample_cycles` + 1 from the rise of CONVST. Throughput: one sample in `sample_cycles`, of which
    `golden.converter.Ad7606Pace` gives the least.
    """

    pins: Port
    o: AlwaysReadyStream
    sample_cycles: Signal
    sclk_cycles: Signal
    absent: Signal

    def __init__(self, *, settling: int = SETTLING_CONVERSIONS) -> None:
        self._settling = settling
        super().__init__(
            {
                "pins": Out(AD7606_PINS),
                "o": Out(always_ready(CHANNEL_CODES)),
                "sample_cycles": In(SAMPLE_CYCLES.bits),
                "sclk_cycles": In(SCLK_CYCLES.bits),
                "absent": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pins, pipeline = self.pins, Pipeline(m)
        due, tick = _every(m, self.sample_cycles, "sample"), _every(m, self.sclk_cycles, "half")
        busy = pipeline.flip_flops(pins.busy, "busy", 2)  # the converter has a clock of its own
        was_busy = pipeline.register(busy, "was_busy")
        edge, reading, wrong = Signal(range(2 * READ_CLOCKS)), Signal(), Signal()
        good, failed, muted = Signal(), Signal(), Signal()
        trusted, settles = self._recover(m, good=good, failed=failed)

        def convert() -> None:
            m.d.sync += pins.convst.eq(1)
            m.next = "START"

        def reset() -> None:
            m.d.sync += [pins.reset.eq(1), pins.convst.eq(0), pins.cs_n.eq(1), pins.sclk.eq(1)]
            m.next = "RESET"

        def fail_if_due() -> None:
            with m.If(due):
                m.d.comb += failed.eq(1)
                reset()

        with m.FSM():
            with m.State("POWER_UP"):
                with m.If(due):
                    m.next = "RESET"
            with m.State("RESET"):
                with m.If(due):
                    m.d.sync += pins.reset.eq(0)
                    m.next = "WAKE"
            with m.State("WAKE"):
                with m.If(due):
                    convert()
            with m.State("START"):
                with m.If(busy & ~was_busy):
                    m.next = "CONVERT"
                fail_if_due()
            with m.State("CONVERT"):
                with m.If(~busy & tick):
                    m.d.sync += [pins.convst.eq(0), pins.cs_n.eq(0), edge.eq(0)]
                    m.next = "READ"
                fail_if_due()
            with m.State("READ"):
                m.d.comb += reading.eq(1)
                with m.If(tick):
                    m.d.sync += [pins.sclk.eq(~pins.sclk), edge.eq(edge + 1)]
                    with m.If(edge.all()):
                        m.next = "DESELECT"
                fail_if_due()
            with m.State("DESELECT"):
                with m.If(tick):
                    m.d.sync += pins.cs_n.eq(1)
                    m.next = "CHECK"
                fail_if_due()
            with m.State("CHECK"):
                with m.If(~wrong):
                    m.next = "DONE"
                fail_if_due()
            with m.State("DONE"):
                m.d.comb += good.eq(due)
                with m.If(due & settles):
                    reset()
                with m.Elif(due):
                    convert()

        spoilt = self._read(m, takes=reading & tick & edge[0], bit=edge[1:], muted=muted)
        stuck = self._is_stuck(m, due)
        m.d.sync += wrong.eq(~due & (wrong | spoilt | reading & (busy | edge.all() & stuck)))
        m.d.comb += muted.eq(self.absent & pipeline.valid(due, cycles=1))
        m.d.sync += self.o.valid.eq(pipeline.valid(due & self.absent | good | failed, cycles=1))
        with m.If(good & trusted | failed):
            m.d.sync += self.absent.eq(failed)
        return m

    def _read(self, m: Module, *, takes: Value, bit: Value, muted: Value) -> Value:
        """Shifts in the lines' number `bit` when it `takes` one. Gives a pulse for each bit that is amiss."""
        pipeline, pins = Pipeline(m), self.pins
        douta, doutb, first = pipeline.register(Cat(pins.douta, pins.doutb, pins.frstdata), "lines")
        shifts, bit = pipeline.valid(takes, cycles=1), pipeline.register(bit, "bit")
        on_a, on_b = (Signal(_HALF_READ, name=name, reset_less=True) for name in ("on_a", "on_b"))
        with m.If(muted):
            m.d.sync += [on_a.eq(0), on_b.eq(0)]
        with m.Elif(shifts):
            m.d.sync += [on_a.eq(Cat(douta, on_a)), on_b.eq(Cat(doutb, on_b))]
        # In the end, each register holds the channels that its line gave second.
        words = [
            each[low : low + CODE.bits] for each in (on_a, on_b) for low in range(0, len(each), CODE.bits)
        ]
        m.d.comb += bits(self.o.payload).eq(Cat(reversed(words)))

        disagree = bit[-1] & ((douta != on_b[-1]) | (doutb != on_a[-1]))
        # FRSTDATA falls within the first channel's last bit, so the bits on each side of that are checked.
        misplaced = (bit == CODE.bits - 2) & ~first | (bit == CODE.bits) & first
        return shifts & (disagree | misplaced)

    def _is_stuck(self, m: Module, due: Value) -> Value:
        """Whether DOUTA has kept one level since the sample before this one was `due`."""
        pipeline, still = Pipeline(m), Signal(2, init=0b11)
        level = pipeline.register(self.pins.douta, "level", cycles=2)
        with m.If(level != pipeline.register(level, "earlier_level")):
            m.d.sync += still.eq(0)
        with m.Elif(due):
            m.d.sync += still.eq(Cat(1, still))
        return still[-1]

    def _recover(self, m: Module, *, good: Value, failed: Value) -> tuple[Value, Value]:
        """Counts conversions after a fault. Gives whether this one is trusted, and whether the next is."""
        doubted = Signal(range(self._settling + 1))  # conversions to come, this one included
        trusted = Pipeline(m).register(doubted == 0, "trusted")
        with m.If(failed):
            m.d.sync += doubted.eq(self._settling)
        with m.Elif(good & ~trusted):
            m.d.sync += doubted.eq(doubted - 1)
        return trusted, Pipeline(m).register(doubted == 1, "settles")


def _every(m: Module, cycles: Value, name: str) -> Value:
    """A flip-flop that is high once in `cycles`, which may change at run time."""
    left = Signal.like(cycles, name=f"{name}_left")
    ends = left[1:] == 0
    m.d.sync += left.eq(Mux(ends, cycles, left - 1))
    return Pipeline(m).valid(ends, cycles=1)
