"""What each device has been doing lately."""

import math
from dataclasses import dataclass

from .device import LearntDevice

EPISODE_PAUSE_S = 600.0  # a longer pause ends an episode
_CHANGE_MEMORY_S = 120.0
_CHANGING_COUNT = 1.5  # recent changes of level, from which more are expected


@dataclass
class Episode:
    """A device's spell of use."""

    began_s: float
    busy_s: float  # when it last ran
    _changes: float = 0.0
    _changed_s: float = 0.0

    def count_change(self, time_s: float) -> None:
        self._changes, self._changed_s = self._recent_changes(time_s) + 1, time_s

    def change_rate(self, time_s: float) -> float:
        """How many changes of level a second it has lately made."""
        return self._recent_changes(time_s) / _CHANGE_MEMORY_S

    def is_changing(self, time_s: float) -> bool:
        return self._recent_changes(time_s) >= _CHANGING_COUNT

    def _recent_changes(self, time_s: float) -> float:
        return self._changes * math.exp(min(self._changed_s - time_s, 0) / _CHANGE_MEMORY_S)


Episodes = dict[LearntDevice, Episode]  # of the devices that are in one
