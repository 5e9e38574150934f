"""Giving each load a device, and learning from it once its use is over.

A load whose device is in doubt gets a provisional one of its own. That becomes part of a known device when
the doubt is gone, so no known device is charged for a guess.
"""

import math
from dataclasses import replace

from . import duplicates, stages
from .activity import EPISODE_PAUSE_S, HouseActivity
from .clusters import Cluster, Role
from .device import LearntDevice
from .identity import Guess, guesses
from .load import Load
from .usage import LENGTHS

# The probability of a known device at which a load is given to it, if no other may have more than this share.
_SURE, _RIVAL = 0.85, 0.04
_SURE_IF_NAMED = 0.7
_DOUBTFUL = 0.4  # below this it is taken away again
_SURE_AT_END = 0.7
_NEW = 0.25  # the probability of a new device at which a provisional one is kept


def assign(activity: HouseActivity, load: Load, *, rushing: bool = False) -> Cluster | None:
    """By all that has been seen of it so far. Gives the stage that it most probably is."""
    found, load.judged_s = guesses(activity, load, ended=False, rushing=rushing), activity.time_s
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
    elif not any(each.device.id == load.device and each.probability > _DOUBTFUL for each in found):
        _set_apart(activity, load)
    stage = found[0].stage if found and found[0].probability > _DOUBTFUL else None
    load.usual = stage and stage.usage
    return stage


def conclude(activity: HouseActivity, load: Load) -> None:
    """Its use is over."""
    devices, found = activity.devices, guesses(activity, load, ended=True)
    stage = None
    if (
        len(found) > 1
        and found[1].probability > _RIVAL
        and duplicates.unite(activity, found[0].device, found[1].device)
    ):
        found = guesses(activity, load, ended=True)
    if found and found[0].probability > (_DOUBTFUL if found[0].device.id == load.device else _SURE_AT_END):
        _give(activity, load, found[0].device)
        stage = found[0].stage
    elif not load.provisional:
        return
    elif host := stages.adopter(activity, load):
        devices.absorb(host, activity.device_of(load))
        return
    elif 1 - sum(each.probability for each in found) < _NEW:
        devices.forget(load.device)  # it was one of several known devices, and nobody can say which
        return
    device = activity.device_of(load)
    pause_s, load.guesses = load.pauses.get(device.id, math.inf), {}
    together = any(devices.find(each.device) is device for each in load.company)
    cluster = load.cluster(activity.time_s, pause_s, rejoined=together or pause_s < EPISODE_PAUSE_S)
    if stage and stage.role is Role.CHANGES and not load.variable:
        cluster = replace(cluster, count=0.25)  # one step says little of the usual size
    if stage:
        devices.learn(device, cluster, stage)
    else:
        devices.relearn(device, [cluster])
    if load.inrush and not load.variable:
        devices.learn(device, Cluster.of(load.inrush, Role.INRUSH, cluster.usage))
    _count_use(activity, load, device)
    stages.note_use(activity, load)
    if device := devices.find(device.id):
        duplicates.merge_duplicate(activity, device)


def _is_sure(found: list[Guess]) -> bool:
    best, rivals = found[0], sum(each.probability for each in found[1:])
    return (
        best.probability > _SURE_IF_NAMED
        if best.device.name
        else best.probability > _SURE and rivals < _RIVAL
    )


def _give(activity: HouseActivity, load: Load, device: LearntDevice) -> None:
    if load.provisional:
        activity.devices.absorb(device, activity.device_of(load))
    load.device, load.provisional, load.cycling = device.id, False, activity.is_frequent(device)
    activity.follow_edits()


def _set_apart(activity: HouseActivity, load: Load) -> None:
    load.device, load.provisional = activity.devices.discover(load.signature, load.appliance).id, True
    load.cycling = False
    activity.follow_edits()


def _count_use(activity: HouseActivity, load: Load, device: LearntDevice) -> None:
    habits, began_s, ended_s = device.habits, activity.watched(load.began_s), activity.watched(load.stepped_s)
    if not habits.runs or began_s - habits.last_used_s > EPISODE_PAUSE_S:
        habits.episodes += 1
        habits.active_s += ended_s - began_s
    else:
        habits.active_s += max(ended_s - habits.last_used_s, 0)
    habits.runs, habits.joules = habits.runs + 1, habits.joules + load.joules
    alone = not any(each.variable or each.provisional for each in load.company)
    habits.clear_runs += load.seen and load.stopped and not load.changes and alone
    habits.last_used_s = max(habits.last_used_s, ended_s)
