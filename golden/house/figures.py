"""The fields that a packet carries while the core monitors a whole house."""

import struct
from typing import NamedTuple

from ..arith.logarithm import LOG_FRACTION
from ..frontend.settings import TIME_BITS
from ..transformer.appliances import READING_SECONDS
from .settings import ENERGY_SHIFT, POWER_UNIT_BITS

_LAYOUT = struct.Struct("<IIiiiiIQQ")
ONSET_BITS = 8
HOUSE_BYTES = _LAYOUT.size


class HouseFigures(NamedTuple):
    """One window's figures. The counters run from the core's reset, so a lost packet loses no energy.

    They wrap. docs/events.md gives each field's unit.
    """

    clock: int  # the number of the window's last sample
    reading_samples: int  # in 6 s
    log_scale: int  # 65,536 × log₂ of the watts in a code × a code
    power: int  # of this window; negative is export
    step: int  # of an event; else 0
    reading: int  # the mean power of the latest whole 6 s
    readings: int  # how many of those there have been
    onset: int  # of an event, how many windows before this one its step began; else 0
    imported: int
    exported: int

    def packed(self) -> bytes:
        *first, readings, onset, imported, exported = self
        return _LAYOUT.pack(*first, readings << ONSET_BITS | onset, imported, exported)

    @staticmethod
    def unpacked(data: bytes) -> "HouseFigures":
        *first, both, imported, exported = _LAYOUT.unpack(data)
        return HouseFigures._make([*first, *divmod(both, 1 << ONSET_BITS), imported, exported])

    @property
    def rate(self) -> float:
        return self.reading_samples / READING_SECONDS

    def watts(self, power: float) -> float:
        return power * 2 ** (self.log_scale / 2**LOG_FRACTION + POWER_UNIT_BITS)

    def joules(self, energy: float) -> float:
        return self.watts(energy) * 2 ** (ENERGY_SHIFT - TIME_BITS) / self.rate
