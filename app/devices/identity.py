"""Which device a load is, from its signature and from how it is being used."""

import math
from typing import NamedTuple

import numpy as np

from .activity import EPISODE_PAUSE_S, REJOINS, HouseActivity
from .clusters import Cluster
from .device import LearntDevice
from .gaussians import IDENTITY, WATTS, along, distances, log_density
from .hosts import has_heater, hosts_of, rate_factor
from .load import FollowedLoad
from .signature import Floats
from .usage import LENGTHS, PAUSES, PULSES

# Homes have appliances that are much alike, and all elements have one shape. So the stage that fits best has
# unknown neighbours. They count for this many uses, and their size differs from its own by about this share.
_NEIGHBOUR_USES, _NEIGHBOUR_RESISTORS, _NEIGHBOUR_ELEMENTS, _NEIGHBOUR_SIZE = 0.25, 0.5, 1.5, 0.45
_NEIGHBOUR_DISTANCE, _ELEMENT_DISTANCE = 8.0, 1.0  # squared; however odd a load is, they fit it that well
_ELEMENT_SHAPE = 0.025  # of its size, by which a motor may spoil an element's step
_HEATER_S = 1500.0  # within which a new programme brings its heater
_DRUM_HEATER_S = 3600.0  # the same for a drum, however long it has been known without one
_UNKNOWN_HOST = 0.3  # the probability that a motor which is still in doubt is a stage's host
_RUSH_S = 5.0  # after which an inrush would have been seen
_GATE = 60.0  # the squared distance beyond which a stage is not considered
_SET_WATTS = 150.0  # smaller resistors, such as lamps, come in sets
_PUNCTUALITY = 0.85  # the share of a cycling device's starts that keep to its usual pauses


class Guess(NamedTuple):
    probability: float  # of the device
    device: LearntDevice
    stage: Cluster  # the likeliest of its stages


def guesses(
    activity: HouseActivity, load: FollowedLoad, *, ended: bool, rushing: bool = False
) -> list[Guess]:
    """Best first. What their probabilities leave is that of a new device.

    With `rushing`, the load's level may be only its inrush.
    """
    table, signature = activity.devices.table, load.signature
    means, covariances = table.powers(signature.volts)
    noise = IDENTITY if load.variable else load.noise
    if load.is_element:  # whatever shape it has is that of a motor which stepped with it
        noise = noise + (_ELEMENT_SHAPE * signature.size) ** 2 * (IDENTITY - WATTS)
    tried = (means[:, 0] - signature.watts) ** 2 < _GATE * (covariances[:, 0, 0] + noise[0, 0])
    tried &= table.variable if load.variable else ~table.variable if load.is_element else True
    tried &= ~table.inrush | (rushing and not load.is_element)
    tried &= table.ids != load.device * load.provisional
    if not len(stages := np.flatnonzero(tried)):
        return []
    fits, volumes = distances(signature.powers - means[stages], covariances[stages] + noise)
    densities = np.exp(log_density(fits, volumes))
    near = np.flatnonzero(fits < _GATE)
    if not len(near):
        return []
    nearest = near[densities[near].argmax()]
    neighbours = _neighbours(load, means[stages[nearest]], covariances[stages[nearest]] + noise)
    at_work = _at_work(activity, load)
    new = neighbours * (activity.rate_of_one + _new_heater_rate(activity, load))

    found = dict[LearntDevice, list[tuple[float, int]]]()
    for at, density in zip(stages[near].tolist(), densities[near].tolist(), strict=True):
        device, stage = table.entries[at]
        weight = (
            _rate(activity, load, at, at_work)
            * density
            * _odds_of_use(activity, load, device, stage, ended=ended)
        )
        found.setdefault(device, []).append((weight, at))
    sums = {device: sum(weight for weight, _ in own) for device, own in found.items()}
    total = sum(sums.values()) + new
    return sorted(
        (Guess(sums[device] / total, device, table.entries[max(own)[1]][1]) for device, own in found.items()),
        key=lambda each: -each.probability,
    )


def _at_work(activity: HouseActivity, load: FollowedLoad) -> dict[int, float]:
    """The probability of each device that it was at work when the load began."""
    at_work = dict[int, float]()
    for other in load.company:
        for device_id, probability in {**other.guesses, other.device: 1.0}.items():
            if device := activity.devices.find(device_id):
                at_work[device.id] = max(at_work.get(device.id, 0), probability)
    return at_work


def _rate(activity: HouseActivity, load: FollowedLoad, at: int, at_work: dict[int, float]) -> float:
    """How often the stage with that place in the table starts in such company."""
    table = activity.devices.table
    device, stage = table.entries[at]
    hosts = hosts_of(activity, device, stage)
    lately = float(load.pauses.get(device.id, math.inf) < EPISODE_PAUSE_S)
    at_work = {**at_work, device.id: max(at_work.get(device.id, 0), lately)}
    least = _UNKNOWN_HOST * any(each.provisional and not each.is_drum for each in load.leaders)
    present = {each: max(at_work.get(each, 0), least) for each in hosts}
    rate = table.uses[at] * activity.rate_of_one * rate_factor(activity, hosts, present)
    again = (stage.usage.rejoins + REJOINS) / (device.habits.active_s + 2 * EPISODE_PAUSE_S)
    return max(rate, at_work[device.id] * again)


def _new_heater_rate(activity: HouseActivity, load: FollowedLoad) -> float:
    """A motor that has just stepped may be running a programme, whose heater has yet to be seen.

    Each of its episodes without one makes that less likely.
    """
    rates = [0.0]
    for leader in load.leaders if load.is_element else ():
        known, rate = leader.guesses if leader.provisional else {}, 0.0
        for device_id, probability in {**known, leader.device: 1 - sum(known.values())}.items():
            if (host := activity.devices.find(device_id)) and not activity.is_background(host):
                own = 1 / (host.habits.episodes + 1) / (host.habits.active_s / 4 + _HEATER_S)
                if leader.is_drum:
                    own = max(own, 1 / _DRUM_HEATER_S)
                rate += probability * (1 - has_heater(activity, host)) * own
        rates.append(rate)
    return max(rates)


def _neighbours(load: FollowedLoad, mean: Floats, covariance: Floats) -> float:
    """Their uses times the load's density among them."""
    powers = load.signature.powers
    fits, volumes = distances((powers - mean)[None], (covariance + along(_NEIGHBOUR_SIZE * mean))[None])
    if load.is_element:
        return _NEIGHBOUR_ELEMENTS * math.exp(log_density(np.minimum(fits, _ELEMENT_DISTANCE), volumes)[0])
    uses = _NEIGHBOUR_USES if load.is_distinctive else _NEIGHBOUR_RESISTORS
    return uses * math.exp(log_density(np.minimum(fits, _NEIGHBOUR_DISTANCE), volumes)[0])


def _odds_of_use(
    activity: HouseActivity, load: FollowedLoad, device: LearntDevice, stage: Cluster, *, ended: bool
) -> float:
    """How much likelier this use is for that stage than for any load."""
    if _is_taken(activity, load, device):
        return 0.0
    usage = stage.usage
    odds = LENGTHS.odds(usage.lengths, load.length_s(activity.time_s), at_least=not ended)
    odds *= PULSES.odds(usage.pulses, load.pulses, at_least=not ended)
    if not (load.is_element or load.variable) and (load.inrush or activity.time_s - load.began_s > _RUSH_S):
        odds *= usage.odds_of_rush(rushed=load.inrush is not None)
    if activity.is_frequent(device) and usage.pauses.any() and device.id in load.pauses:
        odds *= 1 - _PUNCTUALITY + _PUNCTUALITY * _dueness(usage.pauses, load.pauses[device.id])
    return odds


def _dueness(pauses: Floats, pause_s: float) -> float:
    """How much likelier a start is after that pause than at any time."""
    at = PAUSES.bin(pause_s)
    rate = pauses[at] / (pauses[at:].sum() + 0.1) / (PAUSES.width * max(pause_s, PAUSES.least))
    return float(rate * PAUSES.quantile(pauses, 0.5))


def _is_taken(activity: HouseActivity, load: FollowedLoad, device: LearntDevice) -> bool:
    """Whether the stage was already running, as another load."""
    in_sets = not load.is_distinctive and load.start.watts < _SET_WATTS and not activity.is_frequent(device)
    return not (load.variable or in_sets) and any(
        not each.variable and activity.devices.find(each.device) is device and each.is_like(load)
        for each in load.beside
    )
