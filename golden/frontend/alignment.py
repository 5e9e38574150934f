"""Phase correction: delays one channel against the other, to cancel the sensors' phase error.

The hardware needs to keep only the last 256 samples.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..integers import Integers
from .settings import CODE, SAMPLE_BITS, TIME_BITS, Registers

RAIL_BITS = 12  # a code is clipped if these top bits are at a limit, so that a 12-bit converter shows it too
RAIL_MARGIN = 1 << CODE.bits - RAIL_BITS


class Aligned(NamedTuple):
    """Both channels after the delays, as ADC codes with SAMPLE_BITS fraction bits."""

    voltage: Integers
    current: Integers
    clipped: NDArray[np.bool_]
    skipped: int  # input samples that gave no output, because the delay lines were still filling
    clamps: Integers = np.zeros((0, 2, 0), np.int64)  # of a polyphase core: (clamp, channel, sample)

    @property
    def lanes(self) -> list[tuple[Integers, Integers]]:
        """The voltage and the current of the whole house, and then of each clamp."""
        return [(self.voltage, self.current), *((voltage, current) for voltage, current in self.clamps)]


def align(voltage: Integers, current: Integers, registers: Registers) -> Aligned:
    """Delays the voltage by whole samples, and the current by 64ths of a sample with linear interpolation."""
    whole, part = divmod(registers.current_delay, 1 << TIME_BITS)
    skipped = max(registers.voltage_delay, whole + (part > 0))
    count = max(len(voltage) - skipped, 0)

    def delayed(codes: Integers, samples: int) -> Integers:
        return codes[skipped - samples :][:count]

    between = delayed(current, whole) << SAMPLE_BITS
    if part:
        between += (delayed(current, whole + 1) - delayed(current, whole)) * part >> TIME_BITS - SAMPLE_BITS
    clipped = at_a_rail(delayed(voltage, 0)) | at_a_rail(delayed(current, 0))
    return Aligned(delayed(voltage, registers.voltage_delay) << SAMPLE_BITS, between, clipped, skipped)


def at_a_rail(codes: Integers) -> NDArray[np.bool_]:
    return (codes < CODE.min + RAIL_MARGIN) | (codes > CODE.max - RAIL_MARGIN)
