"""Telling from the company that devices keep which of them are stages of one appliance."""

import math
from collections.abc import Sequence
from itertools import permutations

from .activity import LEAST_SHAPE, TOGETHER_S, HouseActivity
from .clusters import Role
from .device import MEETING_S, Company, LearntDevice
from .hosts import hosts_of
from .load import FollowedLoad

_PROOFS = 3  # joint starts or stops
_LEAD_S = 4.0  # a controller starts its stages this fast; a person seldom does
_MOSTLY, _OFTEN = 0.75, 0.3  # shares of a device's starts, uses or episodes
_PAUSE_S, _MINOR_JOULES = 300.0, 54_000.0
_LARGE_WATTS = 600.0  # two larger loads are two appliances, however often they are used together
_ALIGNED = 0.95
_SURE = 0.96  # the probability at which a device becomes a stage of its host


def note_start(activity: HouseActivity, load: FollowedLoad) -> None:
    """A device that nearly always follows another within seconds is a stage of it."""
    device = activity.device_of(load)
    device.habits.starts += 1
    for other in activity.loads:
        if other.on and other.seen and other.steady and activity.time_s - other.started_s < _LEAD_S:
            leader = activity.devices.find(other.device)
            if leader and leader is not device and not other.is_element and leader.watts < _LARGE_WATTS:
                company = device.company.setdefault(leader.id, Company())
                company.joint_starts += 1
                if company.joint_starts >= max(
                    _PROOFS, _MOSTLY * leader.habits.starts, _OFTEN * device.habits.episodes
                ):
                    activity.merge(leader, device)
                    return


def note_joint_stop(activity: HouseActivity, loads: Sequence[FollowedLoad]) -> None:
    """Loads that start one after another and stop in one step, time and again, are one device's."""
    for first, second in permutations([each for each in loads if each.seen and not each.variable], 2):
        earlier, later = activity.devices.find(first.device), activity.devices.find(second.device)
        if earlier and later and earlier is not later and 0 < second.started_s - first.started_s < TOGETHER_S:
            company = later.company.setdefault(earlier.id, Company())
            company.joint_stops += 1
            if company.joint_stops >= max(_PROOFS, max(earlier.habits.episodes, later.habits.episodes) / 2):
                activity.merge(earlier, later)


def adopter(activity: HouseActivity, load: FollowedLoad) -> LearntDevice | None:
    """For a use that is of no known stage: the device whose programme it most probably was a part of.

    That is one which was at work throughout, and has a motor of its shape or has used far more.
    """
    for other in sorted(load.company, key=lambda each: -each.joules):
        host = activity.devices.find(other.device)
        if (
            not host
            or host.id == load.device
            or other.is_element
            or load.is_element
            or activity.is_background(host)
        ):
            continue
        throughout = other.began_s < load.began_s + TOGETHER_S and (
            other.on or other.stepped_s > load.stepped_s - _PAUSE_S
        )
        working = (other.variable or other in load.beside) and activity.time_s - other.began_s > 3 * _PAUSE_S
        if (
            throughout
            and working
            and load.joules < max(other.joules, host.habits.joules / (host.habits.episodes + 1))
        ):
            programme = other.variable or (host.has_element and len(host.stages) > 1)
            if (programme and load.joules < _MINOR_JOULES) or (
                other.pulses > 1 and _have_one_shape(activity, load, other)
            ):
                return host
    return None


def _have_one_shape(activity: HouseActivity, first: FollowedLoad, second: FollowedLoad) -> bool:
    """At another level, a motor's vars and harmonics keep their proportions."""
    one, two = activity.shape_of(first), activity.shape_of(second)
    smaller, larger = sorted(math.sqrt(each @ each) for each in (one, two))
    return smaller > max(LEAST_SHAPE, larger / 3) and float(one @ two) > _ALIGNED * smaller * larger


def note_use(activity: HouseActivity, load: FollowedLoad) -> None:
    """Counts the company of a use that is over, and joins its device to a host once that is beyond chance."""
    devices, device, began_s = activity.devices, activity.device_of(load), activity.watched(load.began_s)
    running = {devices.find(each.device) for each in load.beside}
    for host in {devices.find(each.device) for each in load.company if _is_real(activity, each)}:
        if host and host is not device:
            company = device.company.setdefault(host.id, Company())
            company.meetings += not company.hosted or began_s - company.met_s > MEETING_S
            company.hosted, company.met_s = company.hosted + 1, began_s
            company.overlaps += host in running
    hosts = hosts_of(activity, device, device.stages[0])
    host = devices[max(hosts, key=hosts.__getitem__, default=device.id)]
    if host is not device and hosts[host.id] > _SURE and _may_join(host, device):
        devices.relearn(device, [each.with_usage(rejoins=each.usage.uses) for each in device.clusters])
        activity.merge(host, device)


def _is_real(activity: HouseActivity, load: FollowedLoad) -> bool:
    """One step proves nothing of a device that has no one level, since others' steps fit it too."""
    device = activity.devices.find(load.device)
    varies = device and any(each.role is Role.CHANGES and each.count > 1 for each in device.stages)
    return not varies or load.is_element or load.pulses > 1 or load.changes > 0


def _may_join(host: LearntDevice, guest: LearntDevice) -> bool:
    meetings = guest.company[host.id].meetings
    return host.habits.runs > 0 and meetings >= 2 and min(host.watts, guest.watts) < _LARGE_WATTS
