"""Finding the devices that are one load which was learnt more than once, and those not worth keeping."""

import math

from .activity import DAY_S, HOUR_S, HouseActivity
from .clusters import Cluster, Role
from .device import Company, LearntDevice
from .hosts import hosts_of
from .spread import distance
from .usage import PULSES

_CLOSE = 6.0  # the squared distance of two stages that are as good as the same
_ALIKE = 0.75  # the likeness of their use
# The logarithms of the ratios of their watts: of any two elements, of two with one host, and of other loads.
_CLOSE_RATIO, _HEATER_RATIO, _CYCLING_RATIO = 0.04, 0.1, 0.22
_MISSED_OVERLAPS = 5  # two separate loads would have run together by the time chance expects this many
_CLEAR_RUN_S = 2 * DAY_S
_KEPT_S, _JOULES_A_DAY = 2 * HOUR_S, 72_000.0  # a device is kept for that long, and a day more for each


def merge_duplicate(activity: HouseActivity, device: LearntDevice) -> None:
    any(unite(activity, device, other) for other in activity.devices if other is not device)


def unite(activity: HouseActivity, first: LearntDevice, second: LearntDevice) -> bool:
    """If they are one. The named one keeps its id, or else the older."""
    if (first.name and second.name) or not (first.habits.runs and second.habits.runs):
        return False
    if not (stages := _common_stage(activity, first, second)):
        return False
    kept, stray = sorted([first, second], key=lambda each: (not each.name, each.id))
    own, strays = stages if kept is first else reversed(stages)
    activity.devices.absorb(kept, stray)
    activity.devices.learn(kept, strays, own if own.is_element or own.role is Role.CHANGES else None)
    for cluster in stray.clusters:
        if cluster is not strays:
            activity.devices.learn(kept, cluster)
    activity.follow_edits()
    return True


def tidy(activity: HouseActivity) -> None:
    """Clears away the unnamed devices that were seen once or twice, and have used little."""
    in_use = {each.device for each in activity.loads}
    for device in activity.devices:
        habits = device.habits
        kept_s = _KEPT_S + _CLEAR_RUN_S * habits.clear_runs + DAY_S * habits.joules / _JOULES_A_DAY
        stale = habits.episodes <= 2 and activity.devices.watched_s - habits.last_used_s > kept_s
        if stale and not device.name and device.id not in in_use:
            activity.devices.forget(device.id)


def _common_stage(
    activity: HouseActivity, first: LearntDevice, second: LearntDevice
) -> tuple[Cluster, Cluster] | None:
    pairs = [
        (one, two)
        for one in first.stages
        for two in second.stages
        if (one.role is Role.CHANGES) == (two.role is Role.CHANGES)
        and abs(one.features[0] - two.features[0]) < 1
    ]
    if not pairs:
        return None
    overlaps = sum(a.company.get(b.id, Company()).overlaps for a, b in ((first, second), (second, first)))
    expected = first.habits.runs * activity.share(second) + second.habits.runs * activity.share(first)
    lone = min(len(first.stages), len(second.stages)) == 1
    cycling = activity.is_frequent(first) or activity.is_frequent(second)
    for one, two in pairs:
        ratio = abs(
            math.log(one.centre.watts / two.centre.watts) - one.posterior[3, 0] * (one.mean[0] - two.mean[0])
        )
        if one.role is Role.CHANGES:
            same = lone and _distance(one, two, shape=True) < _CLOSE / 2 and _are_as_busy(one, two)
        elif one.is_element and two.is_element:
            hosts = (
                [hosts_of(activity, *each) for each in ((first, one), (second, two))]
                if ratio < _HEATER_RATIO
                else []
            )
            close = (
                ratio < _CLOSE_RATIO and one.usage.likeness(two.usage) > _ALIKE and overlaps <= expected / 4
            )
            same = (
                lone
                and bool(hosts)
                and (
                    _share_a_host(first, second, hosts)
                    or (close and _met_hosts(first, hosts[1]) and _met_hosts(second, hosts[0]))
                )
            )
        elif ratio < _CYCLING_RATIO and (lone or cycling) and one.usage.likeness(two.usage) > _ALIKE:
            take_turns = cycling and expected > _MISSED_OVERLAPS * (1 + overlaps)
            same = take_turns or (overlaps <= expected / 4 and _distance(one, two) < _CLOSE)
        else:
            same = False
        if same:
            return one, two
    return None


def _share_a_host(first: LearntDevice, second: LearntDevice, hosts: list[dict[int, float]]) -> bool:
    """An appliance seldom has two heaters of nearly one size."""
    return first.habits.runs + second.habits.runs > 2 and any(
        min(probability, hosts[1].get(host, 0)) > 0.5 for host, probability in hosts[0].items()
    )


def _met_hosts(device: LearntDevice, hosts: dict[int, float]) -> bool:
    """Whether it has been seen with whatever another depends on."""
    return all(
        probability < 0.3 or device.company.get(host, Company()).hosted >= device.habits.runs / 2
        for host, probability in hosts.items()
    )


def _are_as_busy(one: Cluster, two: Cluster) -> bool:
    return PULSES.likeness(one.usage.pulses, two.usage.pulses) > _ALIKE


def _distance(one: Cluster, two: Cluster, *, shape: bool = False) -> float:
    there = two.features + two.posterior[3] * (one.mean[0] - two.mean[0])
    return distance((one.features - there)[shape:], (one.spread + two.spread)[shape:] / 2)
