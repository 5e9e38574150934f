"""The converters that a board can sample with, and the time that an AD7606 needs for a sample."""

import math
from typing import NamedTuple

from .errors import InputError
from .frontend.routes import CHANNELS
from .frontend.settings import CODE

AD1, AD7606 = "ad1", "ad7606"
CONVERTERS = (AD1, AD7606)

# The AD7606's longest conversion for each oversampling ratio, in nanoseconds.
CONVERSION_NS = {1: 4_200, 2: 9_100, 4: 18_800, 8: 39_000, 16: 78_000, 32: 158_000, 64: 315_000}
READ_CLOCKS = CHANNELS * CODE.bits  # every channel is read on both data lines, and the two are compared
# Good conversions after a fault, before any is believed. The reference takes 30 ms to settle at power-up.
SETTLING_CONVERSIONS = 1024

# About half the converter's limit. That leaves 99 ns for the pins and wires, which so need no constraint.
_MOST_SCLK_HZ = 8_000_000
_FRAMING_HALVES = 2  # half periods of SCLK, before chip select falls and before it rises
_CONTROL_CYCLES = 7  # from CONVST to the read, through BUSY's synchroniser, and from the read to the verdict


class Ad7606Pace(NamedTuple):
    """The dividers of the AD7606's controller, for a clock of `clock_hz`."""

    clock_hz: float
    sample_cycles: int
    sclk_cycles: int  # in half a period of SCLK

    @staticmethod
    def of(clock_hz: float, rate: float) -> "Ad7606Pace":
        """The pace nearest to `rate`. Refuses one that leaves no time to convert and read."""
        pace = Ad7606Pace(clock_hz, round(clock_hz / rate), math.ceil(clock_hz / _MOST_SCLK_HZ / 2))
        if not pace.oversampling:
            raise InputError(
                f"at a clock of {clock_hz / 1e6:g} MHz the AD7606 gives at most "
                f"{math.floor(clock_hz / pace.least_cycles(1))} samples a second, not {rate:g}"
            )
        return pace

    @property
    def rate(self) -> float:
        return self.clock_hz / self.sample_cycles

    @property
    def oversampling(self) -> int:
        """The highest ratio that the converter may be strapped for, or 0 if there is time for none."""
        return max(
            (each for each in CONVERSION_NS if self.least_cycles(each) <= self.sample_cycles), default=0
        )

    def least_cycles(self, oversampling: int) -> int:
        """The shortest sample period with that ratio."""
        conversion = math.ceil(CONVERSION_NS[oversampling] * self.clock_hz / 1e9)
        return conversion + (2 * READ_CLOCKS + _FRAMING_HALVES) * self.sclk_cycles + _CONTROL_CYCLES
