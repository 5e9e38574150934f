"""What each device has been doing lately."""

import math
from collections import deque
from dataclasses import dataclass, field

from .device import LearntDevice
from .signature import Floats

EPISODE_PAUSE_S = 900.0  # a longer pause ends an episode
_WORK_PAUSE_S = 180.0
_CHANGE_MEMORY_S = 180.0
_CHANGING_COUNT = 1.5  # recent changes of level, from which more are expected


@dataclass
class Episode:
    """A device's spell of use: runs with only short pauses between them."""

    began_s: float
    busy_s: float  # when it last ran
    guests: set[int] = field(default_factory=set)  # the devices that have started during it
    starts: deque[tuple[float, Floats]] = field(default_factory=lambda: deque(maxlen=8))  # times and features
    _changes: float = 0.0
    _changed_s: float = 0.0

    def is_at_work(self, time_s: float) -> bool:
        return time_s - self.busy_s < _WORK_PAUSE_S

    def count_change(self, time_s: float) -> None:
        self._changes, self._changed_s = self._recent_changes(time_s) + 1, time_s

    def change_rate(self, time_s: float) -> float:
        """How many changes of level a second it has lately made."""
        return self._recent_changes(time_s) / _CHANGE_MEMORY_S

    def is_changing(self, time_s: float) -> bool:
        return self._recent_changes(time_s) >= _CHANGING_COUNT

    def join(self, other: "Episode") -> None:
        """For when the two devices have become one."""
        time_s = max(self._changed_s, other._changed_s)
        self._changes, self._changed_s = self._recent_changes(time_s) + other._recent_changes(time_s), time_s
        self.began_s, self.busy_s = min(self.began_s, other.began_s), max(self.busy_s, other.busy_s)
        self.guests |= other.guests

    def _recent_changes(self, time_s: float) -> float:
        return self._changes * math.exp(min(self._changed_s - time_s, 0) / _CHANGE_MEMORY_S)


Episodes = dict[LearntDevice, Episode]  # of the devices that are in one
