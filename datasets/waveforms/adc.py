"""A recording as the 16-bit codes that the front end takes."""

from dataclasses import dataclass

import numpy as np

from ...golden.frontend.alignment import RAIL_MARGIN
from ...golden.frontend.settings import CODE, Settings
from ...golden.integers import Integers
from .recording import Recording
from .resampling import Samples, resampled, resampled_rate


@dataclass(frozen=True, eq=False)
class Codes:
    voltage: Integers
    current: Integers
    rate: float


@dataclass(frozen=True)
class Converter:
    """One channel's conversion. The opening fixes it, so codes do not depend on where a file is cut."""

    unit: float
    mean: float
    offset: float  # in codes

    @classmethod
    def fitted(cls, opening: Samples, unit: float) -> "Converter":
        # Rounding about the mean gives every offset the same wave. The offset is kept for the front end to
        # take out, unless it alone overflows the codes, as that of unsigned counts does.
        mean = float(opening.mean())
        wave, offset = np.rint((opening - mean) / unit), float(np.rint(mean / unit))
        fits = np.abs(wave + offset).max() <= CODE.max - RAIL_MARGIN
        return cls(unit, mean, offset if fits else 0.0)

    def __call__(self, samples: Samples) -> Integers:
        wave = np.rint((samples - self.mean) / self.unit)
        return np.clip(wave + self.offset, CODE.min, CODE.max).astype(np.int64)


def within_range(recording: Recording) -> Recording:
    """At a rate that the front end takes."""
    pieces = list(resampled([[recording.voltage, recording.current]], recording.rate))
    voltage, current = pieces[0] if len(pieces) == 1 else np.concatenate(pieces, axis=1)
    return Recording(voltage, current, resampled_rate(recording.rate))


def digitise(recording: Recording, settings: Settings) -> Codes:
    """Converts units, and resamples where the rate is not one that the front end takes."""
    recording = within_range(recording)
    volts = Converter.fitted(recording.voltage, settings.volts_per_code)
    amperes = Converter.fitted(recording.current, settings.amperes_per_code)
    return Codes(volts(recording.voltage), amperes(recording.current), recording.rate)
