"""What the house has been doing lately, and how often that makes each stage start."""

import math
from collections.abc import Collection

from .clusters import Role
from .device import LearntDevice
from .device_set import DeviceSet
from .load import FollowedLoad
from .sensor import phase_error
from .signature import Floats, size_of

TOGETHER_S = 30.0  # steps within this time of each other may well be one appliance's
HOUR_S, DAY_S = 3600.0, 86_400.0
EPISODE_PAUSE_S = 900.0  # after this long a device is no longer at work

_WORK_PAUSE_S = 180.0  # the same for a load
_LEAD_S, _LEADER_WATTS = 300.0, 25.0
LEAST_SHAPE, _RECTIFIER = 0.05, 0.5  # vars and harmonics over the size: of more than a resistor, and of that
_PRIOR_S = 6 * HOUR_S  # for which a new house counts as having been watched
_FREQUENT_EPISODES, _FREQUENT_S = 4, 4 * HOUR_S
_BACKGROUND_SHARE = 0.4  # a device that is at work for more of the time meets everything
REJOINS = 0.2  # that every stage counts for


class HouseActivity:
    """The devices, the clock, and the loads that are in use, whether on or pausing."""

    def __init__(self, devices: DeviceSet) -> None:
        self.devices, self.time_s = devices, -math.inf
        self.loads: list[FollowedLoad] = []
        self.phase_error = phase_error(devices)

    def advance(self, time_s: float) -> None:
        seconds = max(time_s - self.time_s, 0) if self.time_s > -math.inf else 0.0
        self.time_s = max(time_s, self.time_s)
        self.devices.watched_s += seconds
        self.devices.recent_s += seconds
        for load in self.loads:
            load.joules += load.watts * seconds

    def follow_edits(self) -> None:
        """Takes up the devices' merges. One that has been merged, named or learnt is not provisional."""
        for load in self.loads:
            if device := self.devices.find(load.device):
                load.provisional &= device.id == load.device and not (device.name or device.habits.runs)
                load.provisional &= len(device.clusters) == 1
                load.device = device.id

    def follow_owner(self) -> None:
        """Takes up the edits since the tracker's last call. One of a provisional device settles its load."""
        doubted = [each for each in self.loads if each.provisional]
        self.follow_edits()
        for load in doubted:
            load.vouched = not load.provisional

    def merge(self, first: LearntDevice, second: LearntDevice) -> None:
        """The named one keeps its id, or else the older. Two named devices are left as they are."""
        if not (first.name and second.name):
            kept, other = sorted([first, second], key=lambda each: (not each.name, each.id))
            self.devices.merge(kept.id, other.id)
            self.follow_edits()

    def watched(self, time_s: float) -> float:
        """That time on the devices' clock."""
        return max(self.devices.watched_s - (self.time_s - time_s), 0.0)

    def device_of(self, load: FollowedLoad) -> LearntDevice:
        return self.devices[load.device]

    def is_at_work(self, load: FollowedLoad) -> bool:
        return load.on or self.time_s - load.stepped_s < _WORK_PAUSE_S

    def shape_of(self, load: FollowedLoad) -> Floats:
        """Its vars and odd harmonics over its size, without the sensor's error."""
        shape = load.signature.features()[1:-1]
        shape[0] -= self.phase_error
        return shape

    def may_lead(self, load: FollowedLoad) -> bool:
        """Whether it is a motor that has just stepped, as a programme's does before it heats."""
        if load.is_element or load.cycling or self.time_s - load.stepped_s > _LEAD_S:
            return False
        shape = self.shape_of(load)
        motor = size_of(shape) > LEAST_SHAPE and size_of(shape[1:]) < _RECTIFIER
        return load.signature.watts > _LEADER_WATTS and (
            load.variable or (load.on and (motor or load.pulses > 1))
        )

    def pauses(self) -> dict[int, float]:
        """For how long each device that has been used has been idle."""
        now_s = self.devices.watched_s
        pauses = {each.id: now_s - each.habits.last_used_s for each in self.devices if each.habits.runs}
        for load in self.loads:
            idle_s = 0.0 if load.on else self.time_s - load.stepped_s
            pauses[load.device] = min(pauses.get(load.device, math.inf), idle_s)
        return pauses

    def start_rates(self, at_work: Collection[int]) -> Floats:
        """In each second, for each stage in the devices' table. `at_work` are ids."""
        table = self.devices.table
        rates = table.uses * self.rate_of_one
        for device in filter(None, map(self.devices.find, at_work)):
            own = table.ids == device.id
            rates[own] += (table.rejoins[own] + REJOINS) / (device.habits.active_s + 2 * EPISODE_PAUSE_S)
        return rates

    @property
    def rate_of_one(self) -> float:
        """Of something that has lately happened once."""
        return 1 / (self.devices.recent_s + _PRIOR_S)

    def share(self, device: LearntDevice) -> float:
        """Of the time since it was first used, in which it is at work."""
        watched_s = self.devices.watched_s
        return device.habits.active_s / max(
            watched_s - device.habits.first_used_s, min(watched_s, DAY_S / 2), 1
        )

    def is_frequent(self, device: LearntDevice) -> bool:
        """Whether it cycles round the clock, as a fridge does."""
        known_s = self.devices.watched_s - device.habits.first_used_s
        often = device.habits.episodes >= max(_FREQUENT_EPISODES, known_s / _FREQUENT_S)
        return often and all(each.role is not Role.CHANGES for each in device.clusters)

    def is_background(self, device: LearntDevice) -> bool:
        """Whether it is at work so much that this says nothing of what else may start."""
        return self.is_frequent(device) or (
            self.share(device) > _BACKGROUND_SHARE and device.habits.active_s > DAY_S / 4
        )
