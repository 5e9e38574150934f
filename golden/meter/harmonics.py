"""Sums over the mean period: single DFT bins for its harmonics, its sums of squares, and its peak."""

import numpy as np

from ..frontend.settings import POINTS
from ..integers import Format, Integers

SINE_FRACTION = 16
SINE_FORMAT = Format(SINE_FRACTION + 2, signed=True)
SINE = np.rint(np.sin(np.arange(POINTS) * 2 * np.pi / POINTS) * 2**SINE_FRACTION).astype(np.int64)
PART_SHIFT = 12  # dropped from each part, so that products of two stay narrow
PART_GAIN = (POINTS // 2) << SINE_FRACTION - PART_SHIFT  # the part of a wave whose amplitude is one level
HARMONICS = (("v", 1), ("i", 1), ("i", 3), ("i", 5), ("i", 7))
NAMES = (
    *(f"{channel}{order}_{part}" for channel, order in HARMONICS for part in ("cos", "sin")),
    *("mean_vv", "mean_ii", "mean_peak"),
)


def period_sums(voltage: Integers, current: Integers) -> dict[str, int]:
    """The value of each of NAMES. A part is the cosine or the sine component of one harmonic."""
    points = np.arange(POINTS)
    parts = [
        (voltage if channel == "v" else current) @ SINE[(order * points + phase) % POINTS] >> PART_SHIFT
        for channel, order in HARMONICS
        for phase in (POINTS // 4, 0)
    ]
    sums = [*parts, voltage @ voltage, current @ current, np.abs(current).max()]
    return dict(zip(NAMES, map(int, sums), strict=True))
