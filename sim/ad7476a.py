"""The Pmod AD1's two converters, after the AD7476A's data sheet (revision F, table 4)."""

from enum import IntFlag, auto

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ..hdl.bus.spi import AD1_PINS
from ..hdl.stream.ports import Port, Stream
from ..hdl.stream.values import array
from .edges import EdgeTimer

_BITS, _CLOCKS = 12, 16

# In nanoseconds.
_SELECT_HIGH = 10  # t1
_SELECT_TO_CLOCK = 10  # t2
_SELECT_TO_DATA = 22  # t3
_CLOCK_TO_DATA = 40  # t4
_CLOCK_TO_RELEASE = 36  # t8
_QUIET = 50
_SHORTEST_CLOCK, _LONGEST_CLOCK = 50, 50_000
_SHORTEST_CONVERSION = 1000


class Violation(IntFlag):
    SELECT_PULSE = auto()
    SELECT_SETUP = auto()
    FAST_CLOCK = auto()
    SLOW_CLOCK = auto()
    DUTY = auto()  # each half of a clock must be 40 % of it or more
    QUIET_TIME = auto()
    THROUGHPUT = auto()
    CUT_SHORT = auto()  # deselected before the sixteenth clock


class Ad7476aPair(wiring.Component):
    """Takes a pair of counts from `i` at each fall of the select. `violations` gathers the limits broken.

    The controller's pins change only on edges of a clock of `clock_hz`, so counting cycles times them
    exactly. Until its access time is over, and `wire_ns` more, each bit shows as its opposite. A line that
    is released reads high. The converters begin powered down, so their first frame is all ones.
    """

    pins: Port
    i: Stream
    violations: Signal

    def __init__(self, *, clock_hz: int, wire_ns: float = 0) -> None:
        self._clock_hz, self._wire_ns = clock_hz, wire_ns
        super().__init__(
            {
                "pins": In(AD1_PINS),
                "i": In(stream.Signature(array(_BITS, 2))),
                "violations": Out(len(Violation)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        timer = EdgeTimer(m, clock_hz=self._clock_hz, longest_ns=_LONGEST_CLOCK, wire_ns=self._wire_ns)
        pins = self.pins
        (deselects, selects), (rises, falls) = timer.edges(pins.cs_n), timer.edges(pins.sclk)
        falls &= ~pins.cs_n
        selected, deselected, fell, rose = map(timer.age, (selects, deselects, falls, rises))

        clocks, earlier = Signal(range(_CLOCKS + 1)), Signal(range(_CLOCKS + 1))  # falls in this frame
        m.d.comb += clocks.eq(Mux(selects, 0, earlier) + (falls & (selects | (earlier < _CLOCKS))))
        m.d.sync += earlier.eq(clocks)
        period_ends = falls & (clocks > 1)
        broken = {
            Violation.SELECT_PULSE: selects & (deselected < timer.cycles(_SELECT_HIGH)),
            Violation.SELECT_SETUP: falls & (selects | (selected < timer.cycles(_SELECT_TO_CLOCK))),
            Violation.FAST_CLOCK: period_ends & (fell < timer.cycles(_SHORTEST_CLOCK)),
            Violation.SLOW_CLOCK: period_ends & (fell > _LONGEST_CLOCK * self._clock_hz // 10**9),
            Violation.DUTY: period_ends & ((5 * rose < 2 * fell) | (5 * rose > 3 * fell)),
            Violation.QUIET_TIME: selects & (fell < timer.cycles(_CLOCK_TO_RELEASE + _QUIET)),
            Violation.THROUGHPUT: selects & (selected < timer.cycles(_SHORTEST_CONVERSION)),
            Violation.CUT_SHORT: deselects & (clocks < _CLOCKS),
        }
        m.d.sync += self.violations.eq(self.violations | Cat(broken[each] for each in Violation))

        awake, counts = Signal(), Signal(2 * _BITS, init=(1 << 2 * _BITS) - 1)
        m.d.comb += self.i.ready.eq(selects & awake)
        with m.If(self.i.ready):
            m.d.sync += counts.eq(self.i.payload)
        with m.If(clocks == _CLOCKS):
            m.d.sync += awake.eq(1)

        settled = Mux(
            clocks == 0,
            timer.over(selects, selected, _SELECT_TO_DATA),
            timer.over(falls, fell, _CLOCK_TO_DATA),
        )
        for line, count in zip(pins.data, (counts[:_BITS], counts[_BITS:]), strict=True):
            bit = (count << clocks)[_CLOCKS - 1]
            m.d.comb += line.eq(pins.cs_n | (clocks == _CLOCKS) | (bit == settled))
        return m
