"""A controller for the Pmod AD1: two AD7476A converters that share a select and a clock."""

import math

from amaranth import Cat, Const, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...golden.frontend.settings import CODE
from ..frontend.formats import CODES
from ..stream.counter import Counter
from ..stream.ports import AlwaysReadyStream, Port, always_ready
from ..stream.values import bits

COUNT_BITS = 12  # of the converter's own result, an unsigned count
CODES_PER_COUNT = 1 << CODE.bits - COUNT_BITS

# As the controller sees them. `data` is D0, the voltage, and then D1, the current.
AD1_PINS = wiring.Signature({"cs_n": Out(1, init=1), "sclk": Out(1, init=1), "data": In(2)})

_FRAME_BITS = 16
# An eighth of the converter's limit. That leaves 360 ns for the pins and wires, which so need no constraint.
_MOST_SCLK_HZ = 2_500_000


class PmodAd1(wiring.Component):
    """Converts both channels once in `sample_cycles`, and gives the counts centred and left-justified.

    A bit is taken at the clock edge that lowers SCLK, when it is oldest and cannot yet have begun to change.
    The first frame after a reset only wakes the converters. `absent` says that the last frame lacked its
    leading zeros, as it does when pull-ups alone drive `data`.

    Latency: 33 half periods of SCLK from the instant of sampling. Throughput: one pair in `sample_cycles`.
    """

    pins: Port
    o: AlwaysReadyStream
    absent: Signal

    def __init__(self, *, clock_hz: float, sample_cycles: int) -> None:
        self._sample_cycles, self._half_cycles = sample_cycles, math.ceil(clock_hz / _MOST_SCLK_HZ / 2)
        # The select leads by half a period, and rests for one and a half.
        if sample_cycles < (least := 2 * (_FRAME_BITS + 2) * self._half_cycles):
            raise ValueError(f"a conversion takes {least} cycles, so it cannot repeat in {sample_cycles}")
        super().__init__({"pins": Out(AD1_PINS), "o": Out(always_ready(CODES)), "absent": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pins, awake = self.pins, Signal()
        half = Counter(m, self._half_cycles, ~pins.cs_n, name="half")
        edge = Counter(m, 2 * _FRAME_BITS + 1, half.wraps, name="edge")
        with m.If(Counter(m, self._sample_cycles, 1, name="sample").last):
            m.d.sync += pins.cs_n.eq(0)

        # The first zero shifts out again: it follows the select, not a clock, and is the least certain.
        frames = [Signal(_FRAME_BITS - 1, name=name, reset_less=True) for name in CODES.members]
        m.d.sync += self.o.valid.eq(edge.wraps & awake)
        with m.If(edge.wraps):
            zeros = Cat(frame[COUNT_BITS:] for frame in frames)
            m.d.sync += [pins.cs_n.eq(1), awake.eq(1), self.absent.eq(awake & zeros.any())]
        with m.Elif(half.wraps):
            m.d.sync += pins.sclk.eq(~pins.sclk)
            with m.If(pins.sclk):
                m.d.sync += [frame.eq(Cat(bit, frame)) for frame, bit in zip(frames, pins.data, strict=True)]

        padding, sign = Const(0, CODE.bits - COUNT_BITS), COUNT_BITS - 1
        m.d.comb += bits(self.o.payload).eq(Cat(Cat(padding, frame[:sign], ~frame[sign]) for frame in frames))
        return m
