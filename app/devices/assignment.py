"""Giving each load a device, and learning from it once its use is over.

A load whose device is in doubt gets a provisional one of its own. That becomes part of a known device when
the doubt is gone, so no known device is charged for a guess.
"""

import math
from dataclasses import replace

from . import duplicates, stages
from .activity import EPISODE_PAUSE_S, HOUR_S, HouseActivity
from .clusters import Cluster, ClusterTable, Role
from .device import LearntDevice
from .gaussians import Gaussian
from .identity import Guess, guesses
from .load import FollowedLoad
from .usage import LENGTHS

# The probability at which a load is given to a known device, and the most that the others may then have.
_SURE, _RIVAL = 0.85, 0.04
_SURE_IF_NAMED = 0.7  # its owner has vouched for it, and watches for it
_DOUBTFUL = 0.5  # below this it is taken away again
_SURE_AT_END = 0.7  # when no more evidence will come
# The probability of a new device at which a provisional one is kept. A part of a programme is given more
# chance, since its company will tell it from its like.
_NEW, _NEW_IN_PROGRAMME = 0.75, 0.3
_NEW_HOUSE_S = 2 * HOUR_S  # in which most loads are new, and the known devices have hardly been seen
_CLEAR_PULSES = 10
_SINGLE_STEP = 0.25  # of a signature


def assign(activity: HouseActivity, load: FollowedLoad, *, rushing: bool = False) -> Cluster | None:
    """By all that has been seen of it so far. Gives the stage that it most probably is."""
    found, load.judged_s = _guesses(activity, load, ended=False, rushing=rushing), activity.time_s
    load.guesses = {each.device.id: each.probability for each in found if each.probability > _RIVAL}
    if not load.lasting:
        shares = LENGTHS.prior + sum(
            p * (LENGTHS.shares(stage.usage.lengths) - LENGTHS.prior) for p, _, stage in found
        )
        load.lasting = shares[::-1].cumsum()[::-1].tolist()
    if found and _is_sure(found):
        _give(activity, load, found[0].device)
    elif load.provisional:
        device = activity.device_of(load)
        if device.clusters[0].role is not load.role or load.inrush:
            activity.devices.relearn(device, [Cluster.of(load.signature, load.role)])
    elif not _is_upheld(load, found):
        _set_apart(activity, load)
    stage = found[0].stage if found and found[0].probability > _DOUBTFUL else None
    load.usual, load.settles_to = stage and stage.usage, None
    if stage and stage.role is Role.INRUSH:
        level = max(found[0].device.stages, key=lambda each: each.usage.rushes)
        load.settles_to = Gaussian(*(each[0] for each in ClusterTable([level]).powers(load.start.volts)))
    return stage


def conclude(activity: HouseActivity, load: FollowedLoad) -> None:
    """Its use is over."""
    devices, found = activity.devices, _guesses(activity, load, ended=True)
    stage = None
    if (
        len(found) > 1
        and found[1].probability > _RIVAL
        and duplicates.unite(activity, found[0].device, found[1].device)
    ):
        found = _guesses(activity, load, ended=True)
    if not load.provisional and not _is_upheld(load, found):
        _set_apart(activity, load)  # too late for its energy, but its next use will have a device
        found = [each for each in found if devices.find(each.device.id)]  # one may have made room
    if found and found[0].probability > (_SURE_AT_END if load.provisional else _DOUBTFUL):
        _give(activity, load, found[0].device)
        stage = found[0].stage
    elif load.provisional and (host := stages.adopter(activity, load)):
        devices.absorb(host, activity.device_of(load))
        return
    elif load.provisional and _stays_doubtful(activity, load, found):
        devices.forget(load.device)
        return
    device = activity.device_of(load)
    pause_s, load.guesses = load.pauses.get(device.id, math.inf), {}
    together = any(devices.find(each.device) is device for each in load.company)
    cluster = load.cluster(activity.time_s, pause_s, rejoined=together or pause_s < EPISODE_PAUSE_S)
    if stage and stage.role is Role.CHANGES and not load.variable:
        cluster = replace(cluster, count=_SINGLE_STEP)  # one step says little of the usual size
    if stage or load.vouched:
        devices.learn(device, cluster, stage)
    else:
        devices.relearn(device, [cluster])
    if load.inrush and not load.variable:
        devices.learn(device, Cluster.of(load.inrush, Role.INRUSH, cluster.usage))
    _count_use(activity, load, device)
    stages.note_use(activity, load)
    if device := devices.find(device.id):
        duplicates.merge_duplicate(activity, device)


def _guesses(
    activity: HouseActivity, load: FollowedLoad, *, ended: bool, rushing: bool = False
) -> list[Guess]:
    found = guesses(activity, load, ended=ended, rushing=rushing)
    if load.vouched:
        return [each._replace(probability=1.0) for each in found if each.device.id == load.device]
    return found


def _is_sure(found: list[Guess]) -> bool:
    best, rivals = found[0], sum(each.probability for each in found[1:])
    return (
        best.probability > _SURE_IF_NAMED
        if best.device.name
        else best.probability > _SURE and rivals < _RIVAL
    )


def _is_upheld(load: FollowedLoad, found: list[Guess]) -> bool:
    likely = bool(found) and found[0].device.id == load.device and found[0].probability > _DOUBTFUL
    return likely or load.vouched


def _stays_doubtful(activity: HouseActivity, load: FollowedLoad, found: list[Guess]) -> bool:
    """Whether it may well have been a known device. Its energy is then no device's."""
    if activity.devices.watched_s < _NEW_HOUSE_S and load.is_plain:
        found = [each for each in found if each.device.name]
    least = _NEW_IN_PROGRAMME if load.variable or (load.is_element and load.leaders) else _NEW
    shared = any(each.device == load.device for each in activity.loads if each is not load)
    return 1 - sum(each.probability for each in found) < least and not shared


def _give(activity: HouseActivity, load: FollowedLoad, device: LearntDevice) -> None:
    if load.provisional:
        activity.devices.absorb(device, activity.device_of(load))
    load.device, load.provisional, load.cycling = device.id, False, activity.is_frequent(device)
    activity.follow_edits()


def _set_apart(activity: HouseActivity, load: FollowedLoad) -> None:
    load.device, load.provisional = activity.devices.discover(load.signature, load.appliance).id, True
    load.cycling = False
    activity.follow_edits()


def _is_clear(load: FollowedLoad) -> bool:
    """Whether it surely was a load, and not what was left of others' steps."""
    doubts = (each.variable or (each.provisional and not each.is_element) for each in load.company)
    alone = load.is_element or not any(doubts)
    return load.pulses >= _CLEAR_PULSES or (load.is_plain and alone)


def _count_use(activity: HouseActivity, load: FollowedLoad, device: LearntDevice) -> None:
    habits, began_s, ended_s = device.habits, activity.watched(load.began_s), activity.watched(load.stepped_s)
    if not habits.runs or began_s - habits.last_used_s > EPISODE_PAUSE_S:
        habits.episodes += 1
        habits.active_s += ended_s - began_s
    else:
        habits.active_s += max(ended_s - habits.last_used_s, 0)
    habits.runs, habits.joules = habits.runs + 1, habits.joules + load.joules
    habits.clear_runs += _is_clear(load)
    habits.last_used_s = max(habits.last_used_s, ended_s)
