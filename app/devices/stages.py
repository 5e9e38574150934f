"""Telling from the company that devices keep which of them are stages of one appliance."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations

from .activity import TOGETHER_S, HouseActivity
from .balance import RunningLoad
from .clusters import Cluster, Role
from .device import Company, LearntDevice
from .spread import is_element

_PROOFS = 3  # joint starts, stops or episodes; one fewer with a host that runs at many levels
_LEAD_S = 4.0  # a controller starts its stages this fast; a person seldom does
_MOSTLY, _OFTEN = 0.75, 0.5  # shares of a device's starts or episodes
_CHANCE = 0.005  # of two devices' meetings, below which they are no coincidence
_HOST_SHARE = 0.25  # a device that is at work for more of the time meets everything
_LEAST_HOST_WATTS = 25.0


def may_start(activity: HouseActivity, device: LearntDevice, cluster: Cluster) -> bool:
    """Whether the company is right for that stage of the device to start now.

    A kettle's element and a dishwasher's may be the same size, but the dishwasher's only heats while its
    pump, its host, is at work. So an element that has only been seen with a host needs that host. And one
    that starts beside a possible host, which is too new to have shown its heater, is kept apart for now.
    """
    if cluster.role is Role.DEPENDENT:
        return _is_hosting(activity, device)
    if device.name or not device.is_element:
        return True
    if hosts := hosts_of(activity, device):
        return any(_is_hosting(activity, each) for each in hosts)
    return activity.is_at_work(device) or not any(
        _awaits_heater(activity, each) for each in activity.episodes
    )


def hosted_rate(activity: HouseActivity, device: LearntDevice) -> float:
    """How often in a second it starts in the company that is now at work."""
    hosts = [each for each in hosts_of(activity, device) if activity.is_at_work(each)]
    return max((device.company[each.id].hosted / (each.habits.active_s + 1) for each in hosts), default=0)


def note_start(activity: HouseActivity, device: LearntDevice, loads: Sequence[RunningLoad]) -> None:
    """Counts the device's company, and makes it a stage of its host once that is beyond chance."""
    new_episode = activity.episodes[device].began_s == activity.time_s
    running = {each.device for each in loads}
    device.habits.starts += 1
    for host, episode in activity.episodes.items():
        if host is not device and activity.is_at_work(host):
            company = device.company.setdefault(host.id, Company())
            company.hosted += new_episode
            company.host_episodes += device.id not in episode.guests
            company.overlaps += host.id in running
            episode.guests.add(device.id)
    if leader := _leader(activity, device, loads):
        activity.merge(leader, device)
        return
    for host, company in _companions(activity, device):
        proofs = _PROOFS - (activity.is_variable(host) and _is_usual(host, company))
        if company.host_episodes >= proofs and activity.share(host) ** company.host_episodes < _CHANCE:
            if device.is_element and not device.name:
                device.clusters = [replace(each, role=Role.DEPENDENT) for each in device.clusters]
            activity.merge(host, device)
            return


def note_joint_stop(activity: HouseActivity, loads: Sequence[RunningLoad]) -> None:
    """Loads that start one after another and stop in one step, time and again, are one device's."""
    for first, second in permutations([each for each in loads if each.seen and not each.changing], 2):
        earlier, later = activity.devices.find(first.device), activity.devices.find(second.device)
        if earlier and later and earlier is not later and 0 < second.started_s - first.started_s < TOGETHER_S:
            company = later.company.setdefault(earlier.id, Company())
            company.joint_stops += 1
            if company.joint_stops >= max(
                _PROOFS, _OFTEN * max(earlier.habits.episodes, later.habits.episodes)
            ):
                activity.merge(earlier, later)


def hosts_of(activity: HouseActivity, device: LearntDevice) -> list[LearntDevice]:
    """The devices that it has seldom been seen without, and that have often brought it."""
    return [host for host, company in _companions(activity, device) if _is_usual(host, company)]


def _leader(
    activity: HouseActivity, device: LearntDevice, loads: Sequence[RunningLoad]
) -> LearntDevice | None:
    """A device that this one nearly always follows within seconds, and seldom starts without."""
    recent = {each.device for each in loads if each.seen and activity.time_s - each.started_s < _LEAD_S}
    for leader in (activity.devices[each] for each in sorted(recent - {device.id})):
        company = device.company.setdefault(leader.id, Company())
        company.joint_starts += 1
        follows = company.joint_starts >= max(_PROOFS, _MOSTLY * leader.habits.starts)
        if follows and company.overlaps >= _MOSTLY * device.habits.starts and not leader.is_element:
            return leader
    return None


def _is_hosting(activity: HouseActivity, host: LearntDevice) -> bool:
    """One step of a brisk device proves nothing, since it has so many signatures that others' steps fit."""
    return activity.is_at_work(host) and (not host.is_brisk or len(activity.episodes[host].steps) > 1)


def _companions(activity: HouseActivity, device: LearntDevice) -> list[tuple[LearntDevice, Company]]:
    return [
        (host, company)
        for host_id, company in device.company.items()
        if company.hosted >= _MOSTLY * device.habits.episodes
        and (host := activity.devices.find(host_id))
        and host.id == host_id
        and _may_host(activity, host)
    ]


def _is_usual(host: LearntDevice, company: Company) -> bool:
    # Not every wash is a hot one.
    return company.host_episodes >= _OFTEN * host.habits.episodes * (0.6 if host.has_many_levels else 1)


def _may_host(activity: HouseActivity, device: LearntDevice) -> bool:
    seldom = activity.share(device) < _HOST_SHARE and not activity.is_frequent(device)
    return activity.knows_habits and seldom and not device.is_element


def _awaits_heater(activity: HouseActivity, host: LearntDevice) -> bool:
    return (
        host.habits.episodes <= _PROOFS
        and activity.is_at_work(host)
        and _may_host(activity, host)
        and host.watts >= _LEAST_HOST_WATTS
        and not any(is_element(each.features) for each in host.clusters)
        and not any(each.is_element and host in hosts_of(activity, each) for each in activity.devices)
    )
