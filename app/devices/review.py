"""Second thoughts about a running load, from how long it has run and from what the base load has done."""

import numpy as np

from .activity import TOGETHER_S
from .balance import RunningLoad
from .base_load import BaseLoad
from .device import BRISK_S
from .signature import LEAST_WATTS, Signature, size_of
from .spread import is_distinctive, is_element
from .switchboard import Switchboard

_INRUSH_OVER_S = 10.0
_OUTLASTED = 1.3  # times a rival's longest run, after which the load is not the rival's
_OVERDUE, _OVERDUE_S = 3, 120.0  # times its device's longest run, and a margin, after which a load is suspect
_UNPROVEN_S = 1800.0  # for which a new device is believed under the sun
_STILL_S = 900.0  # a brisk device's motor keeps no level for so long
_KNOWN_RUNS = 3  # from which that longest run is trusted
_BASE_WANDER = 0.06  # the share of the always-on load by which the base may lie below it
_ALIGNED = 0.75  # the cosine of the angle between a shortfall and the load that explains it


def review(board: Switchboard, base: BaseLoad, volts: float) -> None:
    """Mends at most one load at a time, since that changes what the others should be held against."""
    for load in board.balance.loads:
        if load.watts < LEAST_WATTS / 2:
            board.balance.release(load)
            return
        if (
            _identify_again(board, base, load, volts)
            or _outlast_rivals(board, load)
            or _expire(board, base, load)
        ):
            return
    if load := _missing(board, base):
        board.balance.release(load)


def _identify_again(board: Switchboard, base: BaseLoad, load: RunningLoad, volts: float) -> bool:
    """For a load that was taken for an inrush or a brisk device, and has not gone on to behave as one."""
    device, seconds = board.device_of(load), board.activity.time_s - load.started_s
    alone = device.is_brisk and load.steady and len(board.activity.episodes[device].steps) <= 1
    stray = alone and seconds > 2 * BRISK_S and not is_element(load.start.features())
    if not stray and not (load.rushing and seconds > _INRUSH_OVER_S):
        return False
    load.recognise(Signature(volts, load.powers.copy()))
    found = board.explainer(load.start).starts(load.start, load)
    known = next((each for _, each in found if not (stray and each.is_brisk)), None)
    if known or not base.sunny:
        board.hand_over(load, known)
    else:
        board.balance.release(load)
    return True


def _outlast_rivals(board: Switchboard, load: RunningLoad) -> bool:
    if not load.rivals:
        return False
    seconds = board.activity.time_s - load.changed_s
    devices = {found for each in (load.device, *load.rivals) if (found := board.activity.devices.find(each))}
    if sum(seconds < _OUTLASTED * each.habits.longest_s + TOGETHER_S for each in devices) > 1:
        return False
    board.hand_over(load, max(devices, key=lambda each: (each.habits.longest_s, each.id)))
    return True


def _expire(board: Switchboard, base: BaseLoad, load: RunningLoad) -> bool:
    """A load that runs far longer than its device ever has is another's, or its stop was missed."""
    device, seconds = board.device_of(load), board.activity.time_s - load.changed_s
    habits, resistor = device.habits, not is_distinctive(load.start.features())
    if device.is_brisk and seconds > _STILL_S and not is_element(load.start.features()):
        board.balance.release(load)
        return True
    if base.sunny and (resistor or habits.runs <= 1):
        # The balance cannot vouch for it, so it is believed for little longer than it has been seen to run.
        limit_s = _OUTLASTED * habits.longest_s + _OVERDUE_S if habits.runs > 1 else _UNPROVEN_S
        if expired := seconds > min(limit_s, 2 * _UNPROVEN_S):
            habits.longest_s = min(seconds, max(habits.longest_s, _UNPROVEN_S))
            habits.runs += device.is_element
            board.balance.release(load)
        return expired
    known = habits.runs >= _KNOWN_RUNS and board.activity.knows_habits and not device.name and not load.rivals
    if not known or seconds < _OVERDUE * habits.longest_s + _OVERDUE_S:
        return False
    if resistor and load.seen and load.steady and not device.has_dependent_stage:
        found = board.explainer(load.start).starts(load.start, load)
        board.hand_over(load, next((each for _, each in found if each.habits.longest_s > seconds / 2), None))
    else:
        habits.longest_s *= 1.5  # so that a device whose habits have changed is soon trusted again
        board.balance.release(load)
    return True


def _missing(board: Switchboard, base: BaseLoad) -> RunningLoad | None:
    """The load that best explains a fall of the base, below its always-on level or since that load began.

    A load that is thought to run, and does not, takes its own powers out of the base.
    """
    balance, best, least_miss = board.balance, None, np.inf
    shortfall = base.shortfall(balance.base)
    least = max(_BASE_WANDER * (base.always_on_watts or 0), LEAST_WATTS)

    for load in balance.loads:
        powers = base.without_sun(load.powers)
        size = size_of(powers)
        if size < LEAST_WATTS + base.sunny * load.watts / 10:
            continue
        fall = base.without_sun(balance.fall_since(load))
        if (
            size > 2 * LEAST_WATTS
            and size_of(fall - powers) < size / 4
            and (base.sunny or not base.generating)
        ):
            return load
        explained = float(shortfall @ powers) / size
        miss = size_of(shortfall - powers)
        if explained > max(least, size / 2, _ALIGNED * size_of(shortfall)) and miss < least_miss:
            best, least_miss = load, miss
    return best
