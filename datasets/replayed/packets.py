"""What a core that watches a replayed house would report, worked out on mean periods for speed."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...golden.frontend.settings import Settings
from ...golden.house.settings import CONDUCTANCE_FRACTION, MAX_SETTLING_WINDOWS, POWER_UNIT_BITS, Watch
from ...golden.house.steps import Load, Reference, StepFinder
from .house import ReplayedHouse
from .profile import Floats
from .traces import DAY_S

_SETTINGS = Settings()
_UNIT_WATTS = _SETTINGS.volts_per_code * _SETTINGS.amperes_per_code * 2**POWER_UNIT_BITS
_CALMING_WINDOWS = 40  # after these the step detector's noise margin has died away
_HELD_WINDOWS = MAX_SETTLING_WINDOWS + 2  # for which the monitor waits to see whether a window began an event
_BATCH = 2048  # of mean periods


class ReplayedStep(NamedTuple):
    """What lies behind an event."""

    reference: Floats  # the mean period from before it
    middles_s: Floats  # of that window, and of the settled one
    changes: Floats  # in each appliance's watts between the two

    @property
    def cause(self) -> int:
        return int(np.abs(self.changes).argmax())


class ReplayedPacket(NamedTuple):
    end_s: float  # of its window
    period: Floats  # the voltage and the current; at an event, the current is the step's
    began_s: float | None = None  # of an event
    step: ReplayedStep | None = None


class FoundStep(NamedTuple):
    """Each is the number of a window."""

    reference: int
    onset: int
    settled: int


def packets(house: ReplayedHouse, spacing_s: float) -> Iterator[ReplayedPacket]:
    """Each event, and a window without one at least `spacing_s` after the last. Lost packets are left out."""
    rng, window_s = np.random.default_rng(house.seed), _SETTINGS.periods / house.mains.hertz
    for day in range(house.days):
        edges = day * DAY_S + np.arange(round(DAY_S / window_s) + 1) * window_s
        volts, watts = house.watched_power(edges[:-1], edges[1:])
        heard = rng.random(len(volts)) >= house.lost_share
        steps = {each.settled: each for each in find_steps(volts, watts.sum(axis=0)) if heard[each.settled]}
        for window in steps:
            heard[max(window - _HELD_WINDOWS, 0) : window + 1] = False
        windows = np.union1d(_spaced(np.flatnonzero(heard), spacing_s / window_s), list(steps)).astype(int)
        for batch in np.array_split(windows, len(windows) // _BATCH + 1):
            references = np.array([steps[each].reference for each in batch if each in steps], int)
            earlier = iter(house.mean_periods(edges[references], edges[references + 1], rng))
            periods = house.mean_periods(edges[batch], edges[batch + 1], rng)
            for window, period in zip(batch.tolist(), periods, strict=True):
                began_s, behind = None, None
                if step := steps.get(window):
                    reference, both = next(earlier), [step.reference, window]
                    period[..., 1, :] -= reference[..., 1, :]
                    behind = ReplayedStep(
                        reference, edges[both] + window_s / 2, np.diff(watts[:, both])[:, 0]
                    )
                    began_s = float(edges[step.onset] + window_s / 2)
                yield ReplayedPacket(float(edges[window + 1]), period, began_s, behind)


def find_steps(volts: Floats, watts: Floats) -> Iterator[FoundStep]:
    """The golden step detector, on each window's figures. It is spared those in which it cannot act."""
    least_step = round(Watch().step_watts / _UNIT_WATTS)
    powers = np.floor(watts / _UNIT_WATTS).astype(int)
    conductances = np.abs(powers) * 2**CONDUCTANCE_FRACTION / (volts / _SETTINGS.volts_per_code) ** 2
    conductances = (conductances * 2**POWER_UNIT_BITS).astype(int)
    moving = np.flatnonzero(np.abs(np.diff(powers)) > least_step // 2) + 1
    for spell in np.split(moving, np.flatnonzero(np.diff(moving) > _CALMING_WINDOWS) + 1):
        if not len(spell):
            return
        first, stop = max(spell[0] - 3, 0), spell[-1] + MAX_SETTLING_WINDOWS + 3
        finder, reference = StepFinder(), first
        loads = map(Load, powers[first:stop].tolist(), conductances[first:stop].tolist())
        for window, load in enumerate(loads, first):
            decision = finder(load, least_step)
            if decision.onset:
                yield FoundStep(reference, window - decision.onset, window)
            if decision.reference is not Reference.SAME:
                reference = window - (decision.reference is Reference.PREVIOUS)


def _spaced(windows: NDArray[np.intp], least_apart: float) -> list[int]:
    chosen, due = [], -np.inf
    for window in windows.tolist():
        if window >= due:
            chosen.append(window)
            due = window + least_apart
    return chosen
