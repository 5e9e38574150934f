"""What each device has been doing lately."""

import math
from collections import deque
from dataclasses import dataclass, field

from .device import LearntDevice
from .device_set import DeviceSet
from .signature import Floats

TOGETHER_S = 30.0  # steps within this time of each other may well be one appliance's
HOUR_S = 3600.0

_WORK_PAUSE_S, _EPISODE_PAUSE_S = 180.0, 900.0  # after these a device is not at work, and its episode ends
_CHANGE_MEMORY_S = 180.0
_CHANGING_COUNT = 1.5  # recent changes of level, from which more are expected
_KEPT_STEPS = 8
_FADING = 0.98  # what is left of a device's longest run after each episode
_FREQUENT_EPISODES, _FREQUENT_S = 4, 4 * HOUR_S


@dataclass
class Episode:
    """A device's spell of use: runs with only short pauses between them."""

    began_s: float
    busy_s: float  # when it last ran
    guests: set[int] = field(default_factory=set)  # the devices that have started during it
    steps: deque[tuple[float, Floats]] = field(default_factory=lambda: deque(maxlen=_KEPT_STEPS))  # features
    changes: float = 0.0  # of level; the count fades

    @property
    def is_changing(self) -> bool:
        return self.changes >= _CHANGING_COUNT

    @property
    def change_rate(self) -> float:
        """In each second."""
        return self.changes / _CHANGE_MEMORY_S

    def join(self, other: "Episode") -> None:
        """For when the two devices have become one."""
        self.began_s, self.busy_s = min(self.began_s, other.began_s), max(self.busy_s, other.busy_s)
        self.guests |= other.guests
        self.changes += other.changes


class HouseActivity:
    """The devices, the clock, and the episodes that are under way."""

    def __init__(self, devices: DeviceSet) -> None:
        self.devices, self.time_s = devices, -math.inf
        self.episodes: dict[LearntDevice, Episode] = {}

    def advance(self, time_s: float, running: set[LearntDevice]) -> None:
        seconds = max(time_s - self.time_s, 0) if self.time_s > -math.inf else 0.0
        self.time_s = max(time_s, self.time_s)
        self.devices.watched_s += seconds
        for device, episode in list(self.episodes.items()):
            episode.busy_s = self.time_s if device in running else episode.busy_s
            episode.changes *= math.exp(-seconds / _CHANGE_MEMORY_S)
            device.habits.active_s += seconds * self.is_at_work(device)
            device.habits.last_used_s = self.devices.watched_s
            if self.time_s - episode.busy_s > _EPISODE_PAUSE_S:
                del self.episodes[device]
                if not device.established:
                    self.devices.forget(device.id)

    def enter(self, device: LearntDevice) -> Episode:
        """For a device that has just taken a step. It begins an episode, unless it is in one."""
        if device not in self.episodes:
            self.episodes[device] = Episode(self.time_s, self.time_s)
            device.habits.episodes += 1
            device.habits.longest_s *= _FADING
        self.episodes[device].busy_s = self.time_s
        return self.episodes[device]

    def follow_edits(self) -> None:
        episodes: dict[LearntDevice, Episode] = {}
        for former, episode in self.episodes.items():
            device = self.devices.find(former.id)
            if device and episodes.setdefault(device, episode) is not episode:
                episodes[device].join(episode)
        self.episodes = episodes

    def merge(self, first: LearntDevice, second: LearntDevice) -> None:
        """The named one keeps its id, or else the older. Two named devices are left as they are."""
        if not (first.name and second.name):
            kept, other = sorted([first, second], key=lambda each: (not each.name, each.id))
            self.devices.merge(kept.id, other.id)
            self.follow_edits()

    @property
    def knows_habits(self) -> bool:
        """Whether the house has been watched for long enough to tell a habit from chance."""
        return self.devices.watched_s > HOUR_S

    def is_at_work(self, device: LearntDevice) -> bool:
        return device in self.episodes and self.time_s - self.episodes[device].busy_s < _WORK_PAUSE_S

    def is_frequent(self, device: LearntDevice) -> bool:
        """Whether it cycles round the clock, as a fridge does, and so runs no programme."""
        return device.habits.episodes >= max(_FREQUENT_EPISODES, self.devices.watched_s / _FREQUENT_S)

    def is_variable(self, device: LearntDevice) -> bool:
        """Whether it runs at many levels. What a frequent device seems to have of them is others' steps."""
        return device.has_many_levels and not self.is_frequent(device)

    def share(self, device: LearntDevice) -> float:
        """Of the time, in which it is at work."""
        return device.habits.active_s / max(self.devices.watched_s, 1)
