"""Which devices only work while another, their host, does. A washer's heater does, and a kettle does not."""

import math

from .activity import HouseActivity
from .clusters import Cluster
from .device import Company, LearntDevice

_PRIOR_ODDS = 0.3  # that a device depends on one that it has met
_LOYALTY = 0.92  # of a dependent stage's uses, those in which its host is seen at work
_WITHOUT_GUEST, _LEAST_WITHOUT_GUEST = 0.7, 0.05  # the odds of a host's episode without it, and of any number
_MARGIN_S = 360.0  # by which an episode seems longer to what may meet it
_WAKING = 2.0  # chance meetings are that much likelier, since people use things at the same hours
_LEAST_CHANCE = 0.05
_MET_HEATER = 0.9  # the probability that it is the host's, of an element that has seldom been seen without it


def hosts_of(activity: HouseActivity, device: LearntDevice, stage: Cluster) -> dict[int, float]:
    """The probability that the stage depends on each device, which may be its own."""
    odds, habits, usage = dict[int, float](), device.habits, stage.usage
    if len(device.stages) > 1:
        if usage.rejoins > usage.uses / 2:
            odds[device.id] = _odds(activity, device, usage.rejoins, usage.uses - usage.rejoins) / _PRIOR_ODDS
    else:
        for host_id, company in device.company.items():
            host = activity.devices.find(host_id)
            if host and company.hosted > habits.runs / 2 and _may_host(activity, host, stage):
                apart = max(habits.runs - company.hosted, 0) * habits.episodes / max(habits.runs, 1)
                alone = max(
                    _WITHOUT_GUEST ** max(host.habits.episodes - company.meetings, 0), _LEAST_WITHOUT_GUEST
                )
                odds[host.id] = _odds(activity, host, company.meetings, apart) * alone
    return {host_id: each / (1 + sum(odds.values())) for host_id, each in odds.items()}


def rate_factor(activity: HouseActivity, hosts: dict[int, float], at_work: dict[int, float]) -> float:
    """How much more often than usual a stage with those hosts starts, while those devices are at work."""
    factor = 1 - sum(hosts.values())
    for host_id, probability in hosts.items():
        present, share = at_work.get(host_id, 0), _chance(activity, activity.devices[host_id]) / _WAKING
        factor += probability * (present * _LOYALTY / share + (1 - present) * (1 - _LOYALTY))
    return factor


def has_heater(activity: HouseActivity, host: LearntDevice) -> float:
    """The probability that an element of that device is already known."""
    if host.has_element:
        return 1.0
    lacking = 1.0
    for guest in activity.devices:
        if guest.company.get(host.id, Company()).hosted > guest.habits.runs / 2 and guest.has_element:
            lacking *= 1 - max(hosts_of(activity, guest, guest.stages[0]).get(host.id, 0), _MET_HEATER)
    return 1 - lacking


def _may_host(activity: HouseActivity, host: LearntDevice, guest: Cluster) -> bool:
    # A kettle and a toaster may be used together every morning.
    heater_alone = all(each.is_element for each in host.stages)
    return not activity.is_background(host) and not (heater_alone and guest.is_element)


def _odds(activity: HouseActivity, host: LearntDevice, together: float, apart: float) -> float:
    chance = _chance(activity, host)
    evidence = together * math.log(_LOYALTY / chance) + apart * math.log((1 - _LOYALTY) / (1 - chance))
    return _PRIOR_ODDS * math.exp(min(evidence, 30))


def _chance(activity: HouseActivity, host: LearntDevice) -> float:
    """That any other load meets it at work."""
    margins = _MARGIN_S * host.habits.episodes / max(host.habits.active_s, _MARGIN_S)
    return min(max(_WAKING * activity.share(host) * (1 + margins), _LEAST_CHANCE), 0.7)
