"""The load that never switches off."""

from collections import deque

import numpy as np

_BIN_S, _BINS = 300.0, 288  # a day


class AlwaysOn:
    """Estimates it from the base load, which is what the house draws beyond its running devices.

    It is the base's usual low level over the last day. Under solar panels the lowest level says nothing, so
    it is the level that the base keeps for longest, which is the night's.
    """

    def __init__(self) -> None:
        self._levels: deque[float] = deque(maxlen=_BINS)
        self._joules = self._seconds = 0.0
        self._usual: float | None = None
        self.generating = False  # whether the base has been negative in the last day

    @property
    def watts(self) -> float | None:
        """None for the first minute, in which any load would seem to be always on."""
        if self._usual is None and self._seconds >= 60:
            return max(self._joules / self._seconds, 0.0)
        return self._usual

    def add(self, base_watts: float, seconds: float) -> None:
        self._joules, self._seconds = self._joules + base_watts * seconds, self._seconds + seconds
        if self._seconds < _BIN_S:
            return
        self._levels.append(self._joules / self._seconds)
        self._joules = self._seconds = 0.0
        levels = np.sort(self._levels)
        self.generating = bool(levels[0] < 0)
        if not self.generating:
            self._usual = float(levels[len(levels) // 10])
        elif len(levels := levels[levels > 0]):
            quarter = len(levels) // 4
            densest = int(np.argmin(levels[quarter:] - levels[: len(levels) - quarter]))
            self._usual = float(levels[densest + quarter // 2])
        else:
            self._usual = 0.0
