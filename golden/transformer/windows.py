"""From unbroken readings of any length to windows, and from the windows' answers back."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from ..integers import Integers

Engine = Callable[[Integers], Integers]  # as `Transformer.__call__`

_BATCH = 256  # windows, enough to share among cores


def window_starts(readings: int, window: int, stride: int) -> list[int]:
    """The last window ends with the readings."""
    last = max(readings - window, 0)
    return [*range(0, last, stride), last]


def windows_at(readings: NDArray[np.int16], starts: list[int], window: int) -> NDArray[np.int16]:
    """Too few readings are continued with their last."""
    return readings.take(np.add.outer(starts, np.arange(window)), mode="clip")


def blended(readings: NDArray[np.int16], window: int, stride: int, engine: Engine) -> Iterator[Integers]:
    """The answer for every reading, piece by piece. Where windows overlap, one fades into the next."""
    starts = window_starts(len(readings), window, stride)
    held, held_start = None, 0
    for first in range(0, len(starts), _BATCH):
        batch = starts[first : first + _BATCH]
        for start, answers in zip(
            batch, engine(windows_at(readings, batch, window).astype(np.int64)), strict=True
        ):
            if held is not None:
                done, fading = np.split(held, [start - held_start])
                yield done
                share = np.arange(1, len(fading) + 1)[:, None, None]
                answers[: len(fading)] = fading + (answers[: len(fading)] - fading) * share // (
                    len(fading) + 1
                )
            held, held_start = answers, start
    if held is not None:
        yield held[: len(readings) - held_start]
