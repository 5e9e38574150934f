"""A made-up log of a house's power, for test benches and examples. No model is trained or scored on it."""

import numpy as np
from numpy.typing import NDArray

_STANDING_WATTS, _NOISE_WATTS = 120, 3
# Watts, and readings on and in all: like a fridge, a microwave and a kettle.
_LOADS = ((90, 130, 330), (1300, 15, 290), (2400, 25, 410))


def example_mains(readings: int, rng: np.random.Generator) -> NDArray[np.float64]:
    """In watts."""
    mains = rng.normal(_STANDING_WATTS, _NOISE_WATTS, readings)
    for watts, on, period in _LOADS:
        start = rng.integers(min(readings, period))
        mains += watts * ((np.arange(readings) - start) % period < on)
    return mains
