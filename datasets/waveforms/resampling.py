"""Bringing a rate within the front end's: doubled if it is too low, and divided if it is too high."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from ...golden.frontend.settings import MAX_RATE, MIN_RATE

Samples = NDArray[np.float64]
Waves = list[Samples]  # one for each channel

_ABSURD = 1e100  # far beyond full scale, and yet safe to add up
_REACH = 16  # samples on each side of one that is interpolated
# A windowed sinc. A straight line between samples would read the seventh harmonic 3 % low at 3.2 kHz.
_TAPS = np.sinc(np.arange(2 * _REACH) - _REACH + 0.5) * np.kaiser(2 * _REACH, 7)
_TAPS /= _TAPS.sum()


def is_doubled(rate: float) -> bool:
    return round(rate, -2) < MIN_RATE


def divisor(rate: float, most_rate: int = MAX_RATE) -> int:
    return math.ceil(round(rate, -2) / most_rate)


def resampled_rate(rate: float, most_rate: int = MAX_RATE) -> float:
    return 2 * rate if is_doubled(rate) else rate / divisor(rate, most_rate)


def resampled(pieces: Iterable[Waves], rate: float, most_rate: int = MAX_RATE) -> Iterator[Waves]:
    """Every piece but the last must have a multiple of `divisor` samples, and at least 16."""
    bounded = ([np.clip(wave, -_ABSURD, _ABSURD) for wave in piece] for piece in pieces)
    if is_doubled(rate):
        return _doubled(bounded)
    return ([_averaged(wave, divisor(rate, most_rate)) for wave in piece] for piece in bounded)


def _averaged(samples: Samples, factor: int) -> Samples:
    if factor == 1:
        return samples
    return samples[: len(samples) // factor * factor].reshape(-1, factor).mean(axis=1)


def _doubled(pieces: Iterable[Waves]) -> Iterator[Waves]:
    """Beyond each end the wave is mirrored about its last point, which continues its slope."""
    held = None
    for piece in pieces:
        held = _extended(piece, _REACH - 1, 0) if held is None else np.concatenate([held, piece], axis=1)
        if held.shape[1] >= len(_TAPS):
            yield list(map(_interleaved, held))
            held = held[:, 1 - len(_TAPS) :]
    if held is not None:
        yield list(map(_interleaved, _extended(list(held), 0, _REACH)))


def _extended(waves: Waves, before: int, after: int) -> Samples:
    return np.pad(np.array(waves), ((0, 0), (before, after)), "reflect", reflect_type="odd")


def _interleaved(samples: Samples) -> Samples:
    return np.stack([samples[_REACH - 1 : -_REACH], np.convolve(samples, _TAPS, "valid")], axis=1).ravel()
