"""The base load, which is all beyond the running devices: its always-on part, and the sun's."""

import math
from collections import deque

import numpy as np

from .signature import COMPONENTS, LEAST_WATTS, Floats, Signature, size_of

_BIN_S, _BINS = 300.0, 288  # a day
_FIRST_BIN_S = 60.0  # in less time any load would seem to be always on
_IDLE_BINS = 6  # with that many in which nothing ran, the others are not needed
_GENERATING_S = 2 * 86_400.0  # for this long after any export, the house is taken to have solar panels
_FALLEN_SHARE = 0.85  # of the always-on load; the base does not wander below that
_SUNNY_SHARE = 0.7  # of the always-on load; a lower base is the sun's doing
_FLAT_WATTS, _FLAT_S = 15.0, 600.0  # no sunshine keeps this steady for this long
_EXPORT_WATTS, _EXPORT_MEMORY_S = 300.0, 600.0  # from which the sun's shape is learnt, and over what time


class BaseLoad:
    """The always-on load is the base's usual low level over the last day.

    Under solar panels the lowest level says nothing, so it is then the level that the base keeps for longest,
    which is the night's.
    """

    def __init__(self) -> None:
        self.always_on: Floats | None = None
        self.sunny = (
            False  # whether panels are working now, so that the watts may change with no load's doing
        )
        self.sun = np.eye(COMPONENTS)[0]  # the direction of their powers, which a sensor's phase error turns
        self._bins: deque[tuple[Floats, bool]] = deque(maxlen=_BINS)  # each with whether nothing ran in it
        self._sum, self._seconds, self._idle = np.zeros(COMPONENTS), 0.0, True
        self._since_export_s = math.inf
        self._flat_watts = self._flat_s = 0.0

    @property
    def generating(self) -> bool:
        return self._since_export_s < _GENERATING_S

    @property
    def is_proven(self) -> bool:
        """Whether the base has been watched for longer than most loads run."""
        return len(self._bins) > _BINS // 4

    @property
    def always_on_watts(self) -> float | None:
        return None if self.always_on is None else max(float(self.always_on[0]), 0.0)

    def is_above(self, watts: float) -> bool:
        """Whether the always-on load is clearly more than that, and the sun is not the reason."""
        return not self.generating and 0 <= watts < _FALLEN_SHARE * (self.always_on_watts or 0) - LEAST_WATTS

    def shortfall(self, base: Floats) -> Floats:
        """How far the base lies below the always-on load, as it does if a load is wrongly thought to run."""
        return np.zeros(COMPONENTS) if self.always_on is None else self.without_sun(self.always_on - base)

    def start_afresh(self) -> None:
        """For when something that had been on all along has stopped."""
        self._bins.clear()
        self._sum, self._seconds, self.always_on = np.zeros(COMPONENTS), 0.0, None

    def without_sun(self, powers: Floats) -> Floats:
        """The part that sunshine cannot explain."""
        return powers - self.sun * (self.sun @ powers) if self.sunny else powers

    def add(self, house: Signature, base: Floats, seconds: float, *, idle: bool) -> None:
        """`idle` says that no device runs."""
        if self.is_above(house.watts):
            self.start_afresh()
        self._follow_sun(house, base, seconds)
        self._sum, self._seconds, self._idle = (
            self._sum + base * seconds,
            self._seconds + seconds,
            self._idle & idle,
        )
        if self._seconds >= (_BIN_S if self._bins else _FIRST_BIN_S):
            self._bins.append((self._sum / self._seconds, self._idle))
            self._sum, self._seconds, self._idle = np.zeros(COMPONENTS), 0.0, True
            self.always_on = self._usual_level()

    def _follow_sun(self, house: Signature, base: Floats, seconds: float) -> None:
        self._since_export_s = 0.0 if house.watts < -LEAST_WATTS else self._since_export_s + seconds
        low = _SUNNY_SHARE * (self.always_on_watts or 0)
        self._flat_s += seconds
        if abs(base[0] - self._flat_watts) > _FLAT_WATTS or house.watts < low:
            self._flat_watts, self._flat_s = float(base[0]), 0.0
        self.sunny = bool(self.generating and base[0] < low and self._flat_s < _FLAT_S)
        if house.watts < -_EXPORT_WATTS and self.always_on is not None:
            generated = self.always_on - base
            self.sun = self.sun + generated / size_of(generated) * seconds / _EXPORT_MEMORY_S
            self.sun /= size_of(self.sun)

    def _usual_level(self) -> Floats:
        bins = [(level, idle) for level, idle in self._bins if level[0] > 0]
        # Only a time in which nothing ran is free of the tracker's own mistakes.
        idle = [level for level, idle in bins if idle]
        levels = sorted(
            idle if len(idle) >= _IDLE_BINS else (level for level, _ in bins), key=lambda each: each[0]
        )
        if not levels:
            return np.zeros(COMPONENTS)
        if not self.generating:
            return levels[len(levels) // 10]
        watts, quarter = np.array([each[0] for each in levels]), len(levels) // 4
        return levels[int(np.argmin(watts[quarter:] - watts[: len(watts) - quarter]))]
