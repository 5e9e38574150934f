"""Finding a load that is thought to run, and does not. It takes its own powers out of the base."""

import math

import numpy as np

from .base_load import BaseLoad
from .gaussians import IDENTITY, WATTS, along, distances, log_density
from .load import FollowedLoad
from .signature import LEAST_WATTS, Floats, size_of
from .switchboard import Switchboard

# How far the base wanders in the long run: as a share of the always-on load, and in VA for its small loads.
_WANDER, _SMALL_LOADS, _WANDER_S = 0.1, 7.0, 1800.0
_LEAST_WANDER = 0.05  # of that variance, in however short a time
_ANY_RISE = 8.0  # the squared distance that no rise of the base exceeds
_OVERRUN = 1.5  # times the longest run that its own pulses make likely
_SHAPE_SLACK = 1.3  # times the watts that go with its vars and harmonics
_SUN_WATTS, _SUN_ERROR = 3000.0, 0.003  # the latter is of the direction of its powers
# The odds that a stop is missed: of a steady load, under the sun, and of one that has changed its level.
_MISSED, _MISSED_IN_SUN, _MISSED_CHANGE = 0.03, 0.15, 0.3
_MISSED_IF_SMALL = 0.5  # more, for one near the least step


def review(board: Switchboard, base: BaseLoad) -> None:
    """Releases at most one load at a time, since that changes what the others should be held against.

    A load has gone if the base would be more as it was before, and as it usually is, without it. The longer
    it has outlasted its device's usual runs, the less evidence that takes.
    """
    now, time_s = board.balance.base, board.activity.time_s
    if not (loads := [each for each in board.balance.loads if each.on and each.base is not None]):
        return
    wander = _SMALL_LOADS**2 * (IDENTITY + WATTS)
    sun = 0 * IDENTITY
    if base.always_on is not None:
        wander += along(_WANDER * base.always_on)
    if base.sunny:
        sun = along(_SUN_WATTS * base.sun) + (_SUN_ERROR * size_of(now)) ** 2 * IDENTITY
    powers = np.array([each.powers for each in loads])
    shares = np.array([min((time_s - each.started_s) / _WANDER_S + _LEAST_WANDER, 1) for each in loads])
    moved, spreads = now - np.array([each.base for each in loads]), shares[:, None, None] * wander + sun
    for load, own, spread in zip(loads, moved, spreads, strict=True):
        if load.is_element and load.overrun(time_s - load.stepped_s) > _OVERRUN:
            board.release(
                load
            )  # if it does run, then another heater of its size was taken for its next pulse
            return
        if load.variable and _trim(board, load, own, spread, sunny=base.sunny):
            return
    evidence = _evidence(moved, powers, spreads)
    if base.always_on is not None:
        above = np.tile(now - base.always_on, (len(loads), 1))
        evidence = (
            evidence + _evidence(above, powers, [wander + sun] * len(loads), floor=not base.sunny)
        ) / 2
    odds = evidence + [_prior_odds(board, each, sunny=base.sunny) for each in loads]
    if odds.max() > 0:
        board.release(loads[int(odds.argmax())])


def _evidence(
    moved: Floats, powers: Floats, spreads: Floats | list[Floats], *, floor: bool = False
) -> Floats:
    """For each load, the logarithm of how much better the base's movement is explained without it.

    With `floor`, no rise is very unlikely, since it may be a load whose start was missed.
    """
    both = np.vstack([moved, moved + powers])
    fits = distances(both, np.concatenate([spreads] * 2))[0]
    densities = log_density(np.where(floor & (both[:, 0] > 0), np.minimum(fits, _ANY_RISE), fits), 0 * fits)
    return densities[len(powers) :] - densities[: len(powers)]


def _trim(board: Switchboard, load: FollowedLoad, moved: Floats, spread: Floats, *, sunny: bool) -> bool:
    """The errors of a load's many steps add up. It gives back what the base has lost in its shape."""
    step = load.usual_step
    weights = np.linalg.solve(spread, step)
    excess = step * min(-(weights @ moved) / (weights @ step + 1), load.watts / max(step[0], 1))
    if sunny and step[1:] @ step[1:] > 0:
        # Only its vars and harmonics can be followed, so they say how many watts it may have.
        share = max((load.powers - excess)[1:] @ step[1:] / (step[1:] @ step[1:]), 0)
        excess = excess * (excess[0] > 0)
        excess[0] = max(excess[0], load.watts - _SHAPE_SLACK * share * step[0])
    if trimmed := excess[0] > LEAST_WATTS:
        board.balance.shift_base(excess)
        board.balance.change(load, -excess, IDENTITY)
    return bool(trimmed)


def _prior_odds(board: Switchboard, load: FollowedLoad, *, sunny: bool) -> float:
    """The logarithm of the odds that it has stopped unseen by now."""
    lasting = load.chance_of_lasting(board.activity.time_s - load.stepped_s)
    missed = _MISSED_CHANGE if not load.steady or load.variable else _MISSED_IN_SUN if sunny else _MISSED
    missed += _MISSED_IF_SMALL * min(2 * LEAST_WATTS / max(load.watts, 1), 1) ** 2
    return math.log(missed * (1.02 - lasting) / lasting)
