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
_CLOSE_RATIO, _HEATER_RATIO, _CYCLING_RATIO = 0.04, 0.1, 0.18
_POSSIBLE_HOST, _SURE_HOST = 0.3, 0.95
_MISSED_OVERLAPS = 3.5  # two separate loads would have run together by the time chance expects this many
# For each episode an idle device is kept this long, and a day more for a clear run and for each 10 Wh.
_KEPT_S, _JOULES_A_DAY = 2 * HOUR_S, 36_000.0
_UNCLEAR_SHARE = 0.1  # of its energy that counts, if none of its runs was clear

Stage = tuple[LearntDevice, Cluster]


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
    """Clears away the unnamed devices that have been idle for long, for the little that was seen of them."""
    in_use = {each.device for each in activity.loads}
    for device in activity.devices:
        habits = device.habits
        clear = habits.clear_runs > 0
        kept_s = _KEPT_S + DAY_S * (habits.joules / _JOULES_A_DAY * (1 if clear else _UNCLEAR_SHARE) + clear)
        stale = activity.devices.watched_s - habits.last_used_s > kept_s * max(habits.episodes, 1)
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
        and abs(one.features[0] - two.features[0]) < (1 if one.role is Role.CHANGES else 0.4)
    ]
    if not pairs:
        return None
    overlaps = sum(a.company.get(b.id, Company()).overlaps for a, b in ((first, second), (second, first)))
    expected = first.habits.runs * activity.share(second) + second.habits.runs * activity.share(first)
    lone = min(len(first.stages), len(second.stages)) == 1
    cycling = activity.is_frequent(first) or activity.is_frequent(second)
    for one, two in pairs:
        shift = one.posterior[3, 0] * (one.mean[0] - two.mean[0])
        ratio, likeness = abs(math.log(max(one.centre.watts, 1) / max(two.centre.watts, 1)) - shift), 0.0
        if ratio < _CYCLING_RATIO:
            likeness = one.usage.likeness(two.usage)
        alike = likeness > _ALIKE and overlaps <= expected / 4
        if one.role is Role.CHANGES:
            as_busy = PULSES.likeness(one.usage.pulses, two.usage.pulses) > _ALIKE
            same = lone and as_busy and _distance(one, two, shape=True) < _CLOSE / 2
        elif one.is_element and two.is_element:
            close = alike and ratio < _CLOSE_RATIO and min(first.habits.runs, second.habits.runs) > 1
            same = (
                lone
                and ratio < _HEATER_RATIO
                and likeness > _ALIKE / 2
                and _are_one_heater(activity, (first, one), (second, two), close)
            )
        else:
            take_turns = cycling and expected > _MISSED_OVERLAPS * (1 + overlaps)
            same = alike and (take_turns or ((lone or cycling) and _distance(one, two) < _CLOSE))
        if same:
            return one, two
    return None


def _are_one_heater(activity: HouseActivity, first: Stage, second: Stage, close: bool) -> bool:
    """Each must have been seen with whatever the other depends on.

    If they are not `close`, it takes a host that is beyond doubt. That has hardly two such heaters.
    """
    surest = 0.0
    for stage, (other, _) in ((first, second), (second, first)):
        for host, probability in hosts_of(activity, *stage).items():
            if host == other.id or other.company.get(host, Company()).hosted > other.habits.runs / 2:
                surest = max(surest, probability)
            elif probability > _POSSIBLE_HOST:
                return False
    return close or surest > _SURE_HOST


def _distance(one: Cluster, two: Cluster, *, shape: bool = False) -> float:
    there = two.features + two.posterior[3] * (one.mean[0] - two.mean[0])
    return distance((one.features - there)[shape:], (one.spread + two.spread)[shape:] / 2)
