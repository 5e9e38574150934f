"""The AD7606 in its serial mode, with the timing limits of its data sheet for a VDRIVE of 3.3 V."""

from enum import IntFlag, auto

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ..golden.converter import CONVERSION_NS
from ..hdl.bus.ad7606 import AD7606_PINS
from ..hdl.stream.ports import Port, Stream
from ..hdl.stream.values import array
from .edges import EdgeTimer

_BITS, _CHANNELS = 16, 8
_CLOCKS = _BITS * _CHANNELS

# In nanoseconds.
_RESET_HIGH = 50  # tRESET
_CONVERT_TO_BUSY = 45  # t1
_CONVERT_PULSE = 25  # t2 and t3
_RESET_TO_CONVERT = 25  # t7
_SELECT_HIGH = 22  # t12
_SELECT_TO_DATA = 23  # t18
_CLOCK_TO_DATA = 26  # t19
_CLOCK_TO_FIRST = 30  # from the sixteenth fall of SCLK to that of FRSTDATA
_SHORTEST_CLOCK = 67  # 15 MHz
_SHORTEST_HALF = 27  # 40 % of that


class Ad7606Violation(IntFlag):
    RESET_PULSE = auto()
    RESET_SETUP = auto()  # CONVST rose in a reset, or too soon after it
    CONVERT_PULSE = auto()
    THROUGHPUT = auto()  # CONVST rose during a conversion
    SELECT_PULSE = auto()
    FAST_CLOCK = auto()
    DUTY = auto()
    READ_AT_UPDATE = auto()  # a read was under way when a conversion ended, which replaces the data


class Ad7606Fault(IntFlag):
    """What can be wrong with a converter or its wires."""

    BUSY_LOW = auto()
    BUSY_HIGH = auto()
    DOUTA_LOW = auto()
    DOUTA_HIGH = auto()
    DOUTB_LOW = auto()
    DOUTB_HIGH = auto()
    FRSTDATA_LOW = auto()
    FRSTDATA_HIGH = auto()
    UNPLUGGED = auto()  # every line reads high, and the converter needs a reset afterwards


class Ad7606Chip(wiring.Component):
    """Takes eight codes from `i` at each rise of CONVST. `violations` gathers the limits broken.

    The controller's pins change only on edges of a clock of `clock_hz`. A conversion takes the longest time
    for the ratio `oversampling`, but the codes are not filtered. Until its access time is over, and `wire_ns`
    more, each bit shows as its opposite. A line that is released reads high. `faults` spoils the lines.

    From power-up until its first reset, the converter keeps the protocol but inverts every code.
    """

    pins: Port
    i: Stream
    faults: Signal
    violations: Signal

    def __init__(self, *, clock_hz: int, oversampling: int = 1, wire_ns: float = 0) -> None:
        self._clock_hz, self._conversion_ns, self._wire_ns = clock_hz, CONVERSION_NS[oversampling], wire_ns
        super().__init__(
            {
                "pins": In(AD7606_PINS),
                "i": In(stream.Signature(array(_BITS, _CHANNELS))),
                "faults": In(len(Ad7606Fault)),
                "violations": Out(len(Ad7606Violation)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        timer = EdgeTimer(m, clock_hz=self._clock_hz, longest_ns=self._conversion_ns, wire_ns=self._wire_ns)
        busy, updates, result, broken = self._convert(m, timer)
        lines, more = self._shift_out(m, timer, result)
        broken |= more | {Ad7606Violation.READ_AT_UPDATE: updates & ~self.pins.cs_n}
        m.d.sync += self.violations.eq(self.violations | Cat(broken[each] for each in Ad7606Violation))
        for name, level in {"busy": busy, **lines}.items():
            low, high = (self._has(Ad7606Fault[f"{name.upper()}_{each}"]) for each in ("LOW", "HIGH"))
            m.d.comb += getattr(self.pins, name).eq(level & ~low | high | self._has(Ad7606Fault.UNPLUGGED))
        return m

    def _has(self, fault: Ad7606Fault) -> Value:
        return (self.faults & int(fault)).any()

    def _convert(
        self, m: Module, timer: EdgeTimer
    ) -> tuple[Value, Value, Value, dict[Ad7606Violation, Value]]:
        """Gives BUSY, a pulse as it falls, all the channels in the order of DOUTA, and the limits broken."""
        pins, converting, was_reset = self.pins, Signal(), Signal()
        (starts, rests), (resets, wakes) = timer.edges(pins.convst), timer.edges(pins.reset)
        started, rested, woke = map(timer.age, (starts, rests, wakes))
        # RESET may be high from power-up, so its age is counted from the last cycle in which it was low.
        held_for = timer.age(~pins.reset)
        sampled, result = Signal(_CLOCKS), Signal(_CLOCKS)
        updates = converting & (started >= timer.cycles(self._conversion_ns))
        m.d.comb += self.i.ready.eq(starts & ~converting & ~pins.reset)
        with m.If(self.i.ready):
            m.d.sync += [converting.eq(1), sampled.eq(Cat(reversed(list(self.i.payload))))]
        with m.If(updates):
            m.d.sync += [converting.eq(0), result.eq(Mux(was_reset, sampled, ~sampled))]
        with m.If(pins.reset):
            m.d.sync += [converting.eq(0), result.eq(0), was_reset.eq(1)]
        with m.If(self._has(Ad7606Fault.UNPLUGGED)):
            m.d.sync += was_reset.eq(0)

        pulse = timer.cycles(_CONVERT_PULSE)
        broken = {
            Ad7606Violation.RESET_PULSE: wakes & (held_for <= timer.cycles(_RESET_HIGH)),
            Ad7606Violation.RESET_SETUP: starts
            & (pins.reset | wakes | (woke < timer.cycles(_RESET_TO_CONVERT))),
            Ad7606Violation.CONVERT_PULSE: starts & (rested < pulse) | rests & ~resets & (started < pulse),
            Ad7606Violation.THROUGHPUT: starts & converting,
        }
        return converting & ~updates & timer.over(starts, started, _CONVERT_TO_BUSY), updates, result, broken

    def _shift_out(
        self, m: Module, timer: EdgeTimer, result: Value
    ) -> tuple[dict[str, Value], dict[Ad7606Violation, Value]]:
        """Gives the level of each of the three lines that chip select drives, and the limits broken."""
        pins = self.pins
        deselects, selects = timer.edges(pins.cs_n)
        rises, falls = (edge & ~pins.cs_n for edge in timer.edges(pins.sclk))
        selected, deselected, rose, fell = map(timer.age, (selects, deselects, rises, falls))

        def counted(edge: Value) -> Value:
            """The edges of this read, up to and including this cycle's."""
            earlier = Signal(range(_CLOCKS + 1))
            m.d.sync += earlier.eq(count := Mux(selects, 0, earlier) + edge)
            return count

        shifts, clocks = counted(rises), counted(falls)
        awake = timer.over(selects, selected, _SELECT_TO_DATA)
        settled = awake & timer.over(rises, rose, _CLOCK_TO_DATA)
        orders = {"douta": result, "doutb": result.rotate_left(_CLOCKS // 2)}
        place = (~shifts)[: (_CLOCKS - 1).bit_length()]  # the highest bit comes first
        lines = {name: order.bit_select(place, 1) == settled for name, order in orders.items()}
        lingers = (clocks == _BITS) & ~timer.over(falls, fell, _CLOCK_TO_FIRST)
        lines["frstdata"] = ((clocks < _BITS) | lingers) == awake

        half = timer.cycles(_SHORTEST_HALF)
        broken = {
            Ad7606Violation.SELECT_PULSE: selects & (deselected < timer.cycles(_SELECT_HIGH)),
            Ad7606Violation.FAST_CLOCK: falls & (fell < timer.cycles(_SHORTEST_CLOCK)),
            Ad7606Violation.DUTY: falls & (rose < half) | rises & (fell < half),
        }
        return {name: level | pins.cs_n for name, level in lines.items()}, broken
