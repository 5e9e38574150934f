"""The things that may happen in a house, each with its rate and the step that it would make."""

import math
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from .activity import TOGETHER_S
from .device import LearntDevice
from .gaussians import IDENTITY, SECOND, VARS, WATTS, along
from .load import FollowedLoad
from .signature import Floats, Signature, size_of


class MoveKind(Enum):
    START = auto()  # of a new load
    RESTART = auto()  # of one that had paused
    STOP = auto()
    SETTLE = auto()  # the end of an inrush
    CHANGE = auto()  # of level
    STRAIN = auto()  # a motor's watts alone change, as its mechanical load does
    CLOUD = auto()  # its edge
    BASE = auto()  # the stop of something that was not known to run


class Move(NamedTuple):
    kind: MoveKind
    rate: float  # in each second
    mean: Floats
    covariance: Floats
    loads: tuple[FollowedLoad, ...] = ()
    device: LearntDevice | None = None  # whose stage it looks like


# Of all loads there are: resistors, motors and electronics. For each, its share, and then the deviations of
# its vars, its third harmonic and its others, over its size.
_FAMILIES = ((0.4, 0.05, 0.012, 0.008), (0.35, 0.4, 0.12, 0.04), (0.25, 0.45, 0.4, 0.25))
FAMILY_SHARES = [each[0] for each in _FAMILIES]
_FAMILY_SPREADS = np.array(
    [np.diag([2, reactive, third, third, *[other] * 6]) ** 2 for _, reactive, third, other in _FAMILIES]
)

# Deviations, as shares of a size: between two steps of an element, and more for any other load.
_REPEAT, _LOOSE_REPEAT = 0.015, 0.03
_SHAPE, _LOOSE_SHAPE = 0.003, 0.009
_SAG, _SAG_IN_SUN = 0.03, 0.15  # of a motor's watts, that the balance has not followed
_SAG_S = 60.0  # which that takes
_SPOILT_ODDS, _SPOILT_SAG = 0.1, 0.25  # that it has missed far more, and how much
_RARE_CHANGE_RATE = 1e-5  # of a load that has long been steady
_JOINT_ODDS = 0.3  # that loads which belong together stop in one step
INRUSH_S = 15.0


def unknown_loads(step: Signature) -> Floats:
    """The covariances of a load of each family, about a resistor of the step's watts."""
    return _FAMILY_SPREADS * step.size**2


def stops(load: FollowedLoad, tracked: Floats, time_s: float, *, sunny: bool) -> Move:
    """`tracked` is the covariance of the balance's estimate."""
    rate = load.stop_rate(time_s)
    sag = (_SAG_IN_SUN if sunny else _SAG) * load.looseness * load.watts
    sag *= min((time_s - load.stepped_s) / _SAG_S, 1)
    return Move(
        MoveKind.STOP, rate, -load.powers, tracked + _repeat(load, load.powers) + sag**2 * WATTS, (load,)
    )


def spoilt_stop(stop: Move) -> Move:
    """Now and then the balance has lost track of a motor's watts. Its other powers still show the stop."""
    miss = _SPOILT_SAG * stop.mean[0] * max(stop.loads[0].looseness, 0.3)
    return stop._replace(rate=_SPOILT_ODDS * stop.rate, covariance=stop.covariance + miss**2 * WATTS)


def joint_stops(singles: list[Move]) -> Iterator[Move]:
    """Of loads that started together, or are one device's."""
    groups = set[tuple[int, ...]]()
    for first in (each.loads[0] for each in singles):
        own = [at for at, each in enumerate(singles) if _belong_together(first, each.loads[0])]
        groups |= {tuple(own), *((at, other) for at in own for other in own if at < other)}
    for group in sorted(each for each in groups if len(each) > 1):
        moves = [singles[at] for at in group]
        yield Move(
            MoveKind.STOP,
            _JOINT_ODDS * min(each.rate for each in moves),
            np.sum([each.mean for each in moves], axis=0),
            np.sum([each.covariance for each in moves], axis=0),
            tuple(each.loads[0] for each in moves),
        )


def restarts(load: FollowedLoad, volts: float, time_s: float) -> Move:
    rate = 0.5 * (load.pulses + 0.1) / (load.pulses + 3) / (time_s - load.stepped_s + 30)
    shift = math.log(volts / load.latest.volts)
    powers = load.latest.powers * math.exp(shift * load.exponent)
    covariance = _repeat(load, powers) + along(shift * load.looseness * powers) + load.noise
    sag = 2 * _SAG * load.looseness * powers[0]
    return Move(MoveKind.RESTART, rate, powers, covariance + sag**2 * WATTS, (load,))


def settles(load: FollowedLoad, time_s: float) -> Iterator[Move]:
    """A motor's inrush has another power factor than its run."""
    rate, size = 0.5 / (max(time_s - load.started_s, 0) + 1) ** 2, size_of(load.powers)
    covariance = along(0.3 * load.powers) + size**2 * (0.12**2 * (WATTS + VARS) + 0.02**2 * IDENTITY)
    yield Move(MoveKind.SETTLE, rate, -0.5 * load.powers, covariance, (load,))
    if level := load.settles_to:
        yield Move(
            MoveKind.SETTLE, 3 * rate, level.mean - load.powers, level.covariance + load.noise, (load,)
        )


def strains(load: FollowedLoad, step: Signature, time_s: float) -> Move:
    rate = 1 / 8000 + 3 / (time_s - max(load.stepped_s, load.strained_s) + 30) ** 2
    covariance = (0.2 * load.watts) ** 2 * WATTS + min(step.size, load.watts / 3) ** 2 * (
        0.07**2 * VARS + 0.01**2 * IDENTITY
    )
    return Move(MoveKind.STRAIN, rate, 0 * load.powers, covariance, (load,))


def changes(load: FollowedLoad, step: Signature, time_s: float) -> Iterator[Move]:
    """A load keeps about its shape at any level. Most of its steps are of one size, and some are larger."""
    since_s = max(time_s - load.stepped_s, 0)
    # That a load has just stepped makes another step likely, unless it is a heater that has come on.
    rate = load.change_rate(time_s) + _RARE_CHANGE_RATE + 3 * load.looseness / (since_s + 30) ** 2
    rate += 0.1 / (since_s + 30) * load.variable
    usual = size_of(load.usual_step)
    shape = load.usual_step / usual
    pause = min(since_s / 120, 1)  # after which it may run at another setting
    spread = along(0.25 * (shape - shape[0] * IDENTITY[0])) + (0.15 * pause * load.variable) ** 2 * SECOND
    spread += ((_SHAPE + _LOOSE_SHAPE * load.looseness) * (1 + pause * load.variable)) ** 2 * IDENTITY
    sizes = ((0.9, usual), (0.1, 3.5 * usual)) if load.variable else ((1, 0.7 * usual),)
    for share, size in sizes:
        covariance = along(size * shape) + min(step.size, 1.5 * size) ** 2 * spread
        yield Move(MoveKind.CHANGE, share * rate, 0 * shape, covariance, (load,))


def _repeat(load: FollowedLoad, powers: Floats) -> Floats:
    shape = (_SHAPE + _LOOSE_SHAPE * load.looseness) * size_of(powers)
    return along((_REPEAT + _LOOSE_REPEAT * load.looseness) * powers) + shape**2 * IDENTITY


def _belong_together(first: FollowedLoad, second: FollowedLoad) -> bool:
    return first.device == second.device or abs(first.started_s - second.started_s) < TOGETHER_S
