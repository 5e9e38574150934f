"""A recording as the 16-bit codes that the front end takes."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...golden.frontend.alignment import RAIL_MARGIN
from ...golden.frontend.settings import CODE, MAX_RATE, Settings
from ...golden.integers import Integers
from .recording import Recording

_ABSURD = 1e100  # far beyond full scale, and yet safe to add up


@dataclass(frozen=True, eq=False)
class Codes:
    voltage: Integers
    current: Integers
    rate: float


@dataclass(frozen=True)
class Converter:
    """One channel's conversion. The opening fixes it, so codes do not depend on where a file is cut."""

    factor: int  # samples to a code
    unit: float
    mean: float
    offset: float  # in codes

    @classmethod
    def fitted(cls, opening: NDArray[np.float64], factor: int, unit: float) -> "Converter":
        # Rounding about the mean gives every offset the same wave. The offset is kept for the front end to
        # take out, unless it alone overflows the codes, as that of unsigned counts does.
        samples = _averaged(opening, factor)
        mean = float(samples.mean())
        wave, offset = np.rint((samples - mean) / unit), float(np.rint(mean / unit))
        fits = np.abs(wave + offset).max() <= CODE.max - RAIL_MARGIN
        return cls(factor, unit, mean, offset if fits else 0.0)

    def __call__(self, samples: NDArray[np.float64]) -> Integers:
        wave = np.rint((_averaged(samples, self.factor) - self.mean) / self.unit)
        return np.clip(wave + self.offset, CODE.min, CODE.max).astype(np.int64)


def converters(opening: Recording, settings: Settings) -> tuple[Converter, Converter]:
    """For the voltage and the current."""
    factor = math.ceil(round(opening.rate, -2) / MAX_RATE)
    return (
        Converter.fitted(opening.voltage, factor, settings.volts_per_code),
        Converter.fitted(opening.current, factor, settings.amperes_per_code),
    )


def digitise(recording: Recording, settings: Settings) -> Codes:
    """Converts units, and averages neighbouring samples where the rate is above the front end's."""
    voltage, current = converters(recording, settings)
    return Codes(voltage(recording.voltage), current(recording.current), recording.rate / voltage.factor)


def _averaged(samples: NDArray[np.float64], factor: int) -> NDArray[np.float64]:
    samples = np.clip(samples, -_ABSURD, _ABSURD)
    if factor == 1:
        return samples
    return samples[: len(samples) // factor * factor].reshape(-1, factor).mean(axis=1)
