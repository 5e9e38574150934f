"""Finding the devices that are one load, which was learnt more than once.

A merge cannot be undone, so it takes evidence from both sides. A device that has hardly been seen is only
absorbed: its id passes on but its signatures do not, so if it was a load of its own it will be learnt again.
"""

import math
from collections.abc import Sequence

import numpy as np

from .activity import HOUR_S, TOGETHER_S, HouseActivity
from .clusters import Cluster, Role
from .device import Company, LearntDevice
from .signature import Floats, Signature
from .spread import GATE, ROUGH_VARIANCES, change_variances, distance, is_distinctive, is_element
from .stages import hosts_of

_CLOSE = GATE / 2.5  # the squared distance of two signatures that are as good as the same
_LEVELS, _LEVEL_RATIO = 3, 1.15  # sizes of one shape, and their least ratio, that show a variable load
_LEVELS_S = 4 * TOGETHER_S  # the time in which they must come
_BUSY_STEPS, _BUSY_S = 3, 600.0  # that many starts within this time show a device that cycles
_MISSED_OVERLAPS = 5  # two separate loads would have run together by the time chance expects this many
_DURATION_RATIO = 2.5  # resistors whose runs differ by more are different things
_FORSAKEN_S = 6 * HOUR_S


def gather_levels(activity: HouseActivity, device: LearntDevice, step: Signature) -> None:
    """A load that runs at many levels is first taken for several devices of one shape, which take turns."""
    features, episodes = step.features(), activity.episodes
    episodes[device].steps.append((activity.time_s, features))
    if is_element(features) or activity.is_frequent(device):
        return
    variances, kin = change_variances(features), dict[LearntDevice, list[float]]()
    for other, episode in episodes.items():
        for time_s, earlier in episode.steps:
            if activity.time_s - time_s < _LEVELS_S and distance(earlier - features, variances) < GATE / 2:
                kin.setdefault(other, []).append(earlier[0])
    sizes = np.sort(np.concatenate(list(kin.values())))
    varied = is_distinctive(features) and 1 + np.sum(np.diff(sizes) > math.log(_LEVEL_RATIO)) >= _LEVELS

    def belongs(each: LearntDevice) -> bool:
        known = each.has_many_levels and each.changes and each.changes.distance(step) < GATE
        busy = len(kin.get(each, ())) > _BUSY_STEPS
        return not activity.is_frequent(each) and bool(each.habits.episodes == 1 or known or busy)

    if not (varied or any(episodes[each].is_changing for each in kin)) or not belongs(device):
        return
    if varied:
        device.learn_change(step)
        episodes[device].changes += 1
    for other in activity.devices:
        if other is not device and (belongs(other) if other in kin else _vary_alike(activity, device, other)):
            activity.merge(device, other)
            return


def absorb_stray(
    activity: HouseActivity, device: LearntDevice, run: Sequence[Signature], seconds: float
) -> bool:
    """After a device's first run: whether it was only an odd run of a device that is often seen."""
    distances: dict[LearntDevice, float] = {}
    for other in activity.devices:
        steps = activity.episodes[other].steps if other in activity.episodes else []
        busy = len(steps) >= _BUSY_STEPS and activity.time_s - seconds - steps[-_BUSY_STEPS][0] < _BUSY_S
        frequent = activity.is_frequent(other) and not device.is_element and not _overlaps(device, other)
        if other is not device and (frequent or (busy and _could_last(other, seconds))):
            among_changes = busy and seconds < 2 * TOGETHER_S
            distances[other] = min(_rough_distance(each.features(), other, among_changes) for each in run)
    return activity.knows_habits and _absorb(activity, device, distances)


def merge_duplicate(activity: HouseActivity, device: LearntDevice) -> None:
    """Two devices of about one signature that never run together are one."""
    if not activity.is_variable(device):
        for other in activity.devices:
            settled = other is not device and other.established and not activity.is_variable(other)
            if settled and _are_duplicates(activity, device, other):
                activity.merge(device, other)
                return


def tidy(activity: HouseActivity) -> None:
    """Clears away unnamed devices that were seen once or twice, hours ago, if near another or brief."""
    for device in activity.devices:
        habits = device.habits
        if (
            device.name
            or habits.episodes > 2
            or activity.devices.watched_s - habits.last_used_s < _FORSAKEN_S
        ):
            continue
        distances = {
            other: 2 * _rough_distance(device.main.features, other, _hosted(device, other) >= habits.episodes)
            for other in activity.devices
            if other.habits.runs > 2 * habits.runs
            and _could_last(other, habits.longest_s)
            and (other.has_many_levels or not _overlaps(device, other))
        }
        absorbed = (habits.runs <= 1 or not device.is_element) and _absorb(activity, device, distances)
        if (
            not absorbed
            and habits.runs <= 1
            and habits.longest_s < 2 * TOGETHER_S
            and not device.has_many_levels
        ):
            activity.devices.forget(device.id)


def _absorb(activity: HouseActivity, stray: LearntDevice, distances: dict[LearntDevice, float]) -> bool:
    nearest = min(distances, key=distances.__getitem__, default=None)
    if stray.name or not nearest or distances[nearest] > GATE:
        return False
    activity.devices.absorb(nearest.id, stray.id)
    return True


def _rough_distance(features: Floats, device: LearntDevice, among_changes: bool) -> float:
    """To the nearest of the device's well-known signatures, at twice their usual spread."""
    known = [each for each in device.clusters if each.count >= _BUSY_STEPS and each.role is not Role.INRUSH]
    distances = [distance(features - each.features, 4 * each.spread) for each in known]
    if among_changes and device.changes and device.has_many_levels and not is_element(features):
        distances.append(distance(features - device.changes.features, ROUGH_VARIANCES))
    return min(distances, default=math.inf)


def _are_duplicates(activity: HouseActivity, first: LearntDevice, second: LearntDevice) -> bool:
    one, two = first.main, second.main
    if (
        distance(one.features - two.features, 4 * ROUGH_VARIANCES) > GATE / 2
        or not 2 / 3 < _ratio(one, two) < 1.5
    ):
        return False
    ratio = (first.habits.longest_s + TOGETHER_S) / (second.habits.longest_s + TOGETHER_S)
    if not is_distinctive(one.features) and not 1 / _DURATION_RATIO < ratio < _DURATION_RATIO:
        return False
    overlaps = _overlaps(first, second)
    close = not overlaps and min(one.distance(two.centre), two.distance(one.centre)) < _CLOSE
    if is_element(one.features) or is_element(two.features):
        young = min(first.habits.runs, second.habits.runs) <= _BUSY_STEPS
        return (
            close
            and young
            and all(each.is_element and not hosts_of(activity, each) for each in (first, second))
        )
    expected = first.habits.episodes * activity.share(second) + second.habits.episodes * activity.share(first)
    return close or (activity.knows_habits and expected > _MISSED_OVERLAPS * (1 + overlaps))


def _vary_alike(activity: HouseActivity, first: LearntDevice, second: LearntDevice) -> bool:
    if not (
        first.changes and second.changes and activity.is_variable(first) and activity.is_variable(second)
    ):
        return False
    return (
        is_distinctive(first.changes.features) and second.changes.distance(first.changes.centre) < _CLOSE / 2
    )


def _ratio(first: Cluster, second: Cluster) -> float:
    return first.centre.size / second.centre.size


def _could_last(device: LearntDevice, seconds: float) -> bool:
    return seconds < 2 * device.habits.longest_s + TOGETHER_S


def _hosted(guest: LearntDevice, host: LearntDevice) -> int:
    return guest.company.get(host.id, Company()).hosted


def _overlaps(first: LearntDevice, second: LearntDevice) -> int:
    return sum(one.company.get(two.id, Company()).overlaps for one, two in ((first, second), (second, first)))
