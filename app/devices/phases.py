"""From each clamp's signature to the whole house's, and from each phase's part of a step to its loads.

docs/phases.md has the rules. Every phase is in step with the first, so signatures add up across phases.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ...golden.house.supply import Supply
from .signature import ORDERS, Floats, Signature, size_of

_LIVE_SHARE = 0.5  # of the highest voltage; a phase with less has lost its supply
_FOLLOWING = 1.5  # by up to this many times the voltage's relative change, a phase's current follows it
_CROSSTALK = 0.025  # of the largest phase's step, which a clamp beside it may show
_SAME_CURRENT = 0.12  # the distance between two parts of one current, as a share of their size
_SAME_SHAPE, _LEAST_RATIO = 0.1, 0.7  # of two parts of one load, and their sizes' ratio
_UNBALANCE = 0.3  # of a three-phase load; 1 % in the voltages makes up to 10 % in a motor's currents
# A dryer's heater draws at least these watts on each leg, and its drum adds a motor's current to one.
_HEATER_WATTS, _HEATER_SHAPE, _DRUM_SHARE, _DRUM_HARMONICS = 300.0, 0.12, 0.45, 0.35
_DRUM_DEGREES = (-10, 80)

Parts = dict[int, Floats]  # each phase's powers, by its number


class LoadStep(NamedTuple):
    """One load's switching."""

    phases: tuple[int, ...]
    signature: Signature


def solar_shares(supply: Supply, volts: Sequence[float]) -> list[float]:
    """The share of the panels' lane that each phase is fed. It is their current that is equal."""
    if not supply.solar:
        return [0.0] * len(volts)
    clamped = volts[supply.solar[0] - 1]
    ratios = [each / clamped if clamped > _LIVE_SHARE * max(volts) else 1.0 for each in volts]
    return [ratio / len(supply.solar) * (phase in supply.solar) for phase, ratio in enumerate(ratios, 1)]


def consumed(clamps: Sequence[Signature], supply: Supply) -> list[Signature]:
    """What each phase's loads draw: the grid's part and the panels'. In a step, that takes a cloud out."""
    grid = clamps[: len(supply.phases)]
    shares = solar_shares(supply, [each.volts for each in grid])
    return [
        Signature(each.volts, each.powers + share * clamps[-1].powers)
        for each, share in zip(grid, shares, strict=True)
    ]


def whole(phases: Sequence[Signature]) -> Signature:
    return Signature(_mean_volts(phases), np.sum([each.powers for each in phases], axis=0))


def load_steps(
    steps: Sequence[Signature], before: Sequence[Signature], supply: Supply, least_watts: float
) -> list[LoadStep]:
    """The loads that made each phase's step in consumption, the largest first. There may be none.

    Of each phase's consumption `before` the step, only the volts and the watts are used. It may be empty.
    """
    sizes = {phase: step.size for phase, step in enumerate(steps, 1)}
    for phase, (step, earlier) in enumerate(zip(steps, before, strict=False), 1):
        sizes[phase] -= _FOLLOWING * abs(earlier.watts * (step.volts / earlier.volts - 1))
    largest = max(sizes.values())
    least_part = max(_CROSSTALK * largest, min(least_watts / 2, largest / 2))
    parts = {phase: steps[phase - 1].powers for phase, size in sizes.items() if size > least_part}
    found = [
        LoadStep(tuple(load), Signature(_mean_volts(steps), np.sum(list(load.values()), axis=0)))
        for load in _loads(parts, supply.lags)
        if sum(sizes[phase] for phase in load) > least_watts / 2
    ]
    found.sort(key=lambda each: -abs(each.signature.watts))
    # The core has seen the whole step, but a further load must be an event in its own right.
    return [
        each
        for at, each in enumerate(found)
        if abs(each.signature.watts) >= (least_watts if at else least_watts / 2)
    ]


def _mean_volts(phases: Sequence[Signature]) -> float:
    highest = max(each.volts for each in phases)
    live = [each.volts for each in phases if each.volts > _LIVE_SHARE * highest]
    return sum(live) / len(live)


def _loads(parts: Parts, lags: Sequence[int]) -> Iterator[Parts]:
    if len(parts) == 3 and _is_balanced(parts.values()):
        yield parts
        return
    for first, second in combinations(parts, 2):
        pair, turn = {each: parts[each] for each in (first, second)}, lags[second - 1] - lags[first - 1]
        rest = {phase: powers for phase, powers in parts.items() if phase not in pair}
        one, two = pair.values()
        alike, third = _is_alike(one, two), (one + two) / 2
        if alike and any(size_of(each - third) < size_of(each) for each in rest.values()):
            # A three-phase load has switched together with another on one of its phases.
            yield dict.fromkeys(parts, third)
            yield {phase: powers - third for phase, powers in rest.items()}
            return
        if alike or _is_between(one, two, turn) or (len(lags) == 2 and _is_dryer(one, two)):
            yield from filter(None, (pair, rest))
            return
    yield from ({phase: powers} for phase, powers in parts.items())


def _is_balanced(parts: Iterable[Floats]) -> bool:
    mean = np.mean(rows := list(parts), axis=0)
    return all(size_of(each - mean) < _UNBALANCE * size_of(mean) for each in rows)


def _is_alike(first: Floats, second: Floats) -> bool:
    smaller, larger = sorted(map(size_of, (first, second)))
    distance = size_of(first / size_of(first) - second / size_of(second))
    return distance < _SAME_SHAPE and smaller > _LEAST_RATIO * larger


def _is_between(first: Floats, second: Floats, turn: int) -> bool:
    """Whether one current leaves by the first phase and returns by the second, which lags by `turn`°."""
    returned = -first.view(np.complex128) * np.exp(-1j * np.radians(turn) * np.array(ORDERS))
    # Each part lacks a resistor's share of its own phase's distortion, so harmonics agree only roughly.
    error = np.abs(returned - second.view(np.complex128)) * np.where(np.array(ORDERS) == 1, 1, 0.5)
    return size_of(error) < _SAME_CURRENT * size_of(second)


def _is_dryer(first: Floats, second: Floats) -> bool:
    """Whether one leg has a heater alone, and the other that heater and a motor."""
    for heater, other in ((first, second), (second, first)):
        drum = (other - heater) * math.copysign(1, other[0] - heater[0])
        if (
            abs(heater[0]) > _HEATER_WATTS
            and size_of(heater[1:]) < _HEATER_SHAPE * abs(heater[0])
            and size_of(drum) < _DRUM_SHARE * abs(heater[0])
            and size_of(drum[2:]) < _DRUM_HARMONICS * size_of(drum)
            and _DRUM_DEGREES[0] < math.degrees(math.atan2(drum[1], drum[0])) < _DRUM_DEGREES[1]
        ):
            return True
    return False
