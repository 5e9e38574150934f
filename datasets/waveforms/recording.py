"""A recording in physical units."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

LOWEST_RATE, HIGHEST_RATE = 3_000.0, 10_000_000.0


@dataclass(frozen=True, eq=False)
class Recording:
    voltage: NDArray[np.float64]  # volts
    current: NDArray[np.float64]  # amperes
    rate: float  # hertz
