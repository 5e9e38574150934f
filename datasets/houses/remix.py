"""Training windows: a real house's background, with appliance runs from any house added to it.

A few houses have only a few models of each appliance. Stretching and scaling their runs, and showing each
against every background, is what carries over to a house that the model has not seen.
"""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d, median_filter

from ...golden.errors import InputError
from ...golden.transformer.appliances import READING_SECONDS, Appliance
from ...golden.transformer.status import Flags, runs
from ..logs.log import Watts
from .house import MeteredHouse
from .mix import Mix

_FULL_DAYS, _FULL_RUNS = 30, 30  # more of one house adds no variety
_EDGE_WATTS = 50
_MISREAD = 1.5  # times the mains: a plug that reads more is out of step with it, or not behind it
_MOSTLY_ON = 0.1  # of the time
_BRIEF_READINGS, _BRIEF_TRIES = 50, 3


class RemixedWindow(NamedTuple):
    mains: Watts
    watts: Watts  # NaN where the house cannot tell
    on: Flags


class _Habit(Enum):
    MOSTLY_ON = auto()
    LONG = auto()
    BRIEF = auto()


class _Donor(NamedTuple):
    house: MeteredHouse
    anchors: NDArray[np.int64]  # the readings at which the appliance is on
    peak: float
    weight: float


class Remixer:
    def __init__(
        self, houses: Sequence[MeteredHouse], appliances: Sequence[Appliance], window: int, mix: Mix
    ) -> None:
        self._appliances, self._window, self._mix = appliances, window, mix
        usable = [(house, starts) for house in houses if len(starts := house.starts(window, 7))]
        if not usable:
            raise InputError(f"no house has {window} unbroken readings of its mains and an appliance")
        self._houses, self._starts = zip(*usable, strict=True)
        days = np.array([7 * len(starts) * READING_SECONDS / 86_400 for starts in self._starts])
        self._weights = np.sqrt(np.minimum(days, _FULL_DAYS))
        self._data_sets = np.array([house.data_set for house in self._houses])
        self._donors = [
            [_donor(house, row) for house in houses if house.on[row].any()] for row in range(len(appliances))
        ]
        self._habits = [_habit(donors, row) for row, donors in enumerate(self._donors)]
        self.brief = [habit == _Habit.BRIEF for habit in self._habits]

    def batch(self, random: Generator, size: int) -> RemixedWindow:
        return RemixedWindow(*map(np.stack, zip(*(self._draw(random) for _ in range(size)), strict=True)))

    def _draw(self, random: Generator) -> RemixedWindow:
        mix, house = self._mix, self._measured(random, self._weights)
        if random.random() < mix.real:
            unseen = house.watts > _MISREAD * np.maximum(house.mains, 0)
            return RemixedWindow(house.mains, np.where(unseen, np.float32("nan"), house.watts), house.on)
        rest, watts, on = _rest(house) * _factor(random, mix.scale), house.watts.copy(), house.on.copy()
        if random.random() < mix.crowded:
            other = self._measured(random, self._weights * (self._data_sets == house.data_set))
            rest += (extra := _rest(other)) - extra.min() * random.random()
            unmetered = np.isnan(other.watts)  # they may be in that background
        else:
            unmetered = np.zeros_like(on)
        unmetered |= np.isnan(watts)
        np.nan_to_num(watts, copy=False)
        for row, habit in enumerate(self._habits):
            if habit == _Habit.BRIEF:
                for _ in range(random.binomial(_BRIEF_TRIES, mix.brief)):
                    run, running = self._run(random, row, house.data_set)
                    watts[row], on[row] = np.maximum(watts[row], run), on[row] | running
            elif random.random() < (mix.added * (not on[row].any()) if habit == _Habit.LONG else mix.swapped):
                watts[row], on[row] = self._run(random, row, house.data_set)
        mains = rest + np.power(np.float32(mix.apparent), random.random(len(watts), np.float32) ** 2) @ watts
        if random.random() < mix.coarse:
            mains, watts, on = _coarsened(RemixedWindow(mains, watts, on), int(random.integers(2, 6)))
        return RemixedWindow(mains, np.where(unmetered, np.float32("nan"), watts), on)

    def _measured(self, random: Generator, weights: NDArray[np.float64]) -> MeteredHouse:
        number = _choice(random, weights)
        start = random.choice(self._starts[number])
        return self._houses[number][start : start + self._window]

    def _run(self, random: Generator, row: int, data_set: str) -> tuple[Watts, Flags]:
        mix, donors = self._mix, self._donors[row]
        if random.random() >= mix.foreign:
            donors = [donor for donor in donors if donor.house.data_set == data_set] or donors
        house, anchors, peak, _ = donors[_choice(random, np.array([donor.weight for donor in donors]))]
        steps = (np.arange(self._window) - random.integers(self._window)) * _factor(random, mix.stretch)
        at = np.clip(random.choice(anchors) + np.rint(steps).astype(np.int64), 0, len(house.mains) - 1)
        # The limit says how large such appliances usually are, so one beyond it also stands in for those.
        usual = min(1, self._appliances[row].limit / peak) if random.random() < 0.5 else 1
        scale = _factor(random, mix.brief_scale if self._habits[row] == _Habit.BRIEF else mix.scale)
        return np.nan_to_num(house.watts[row, at]) * (usual * scale), house.on[row, at]


def _donor(house: MeteredHouse, row: int) -> _Donor:
    anchors = np.flatnonzero(house.on[row])
    weight = min(len(runs(house.on[row])), _FULL_RUNS) ** 0.5
    return _Donor(house, anchors, float(np.nanpercentile(house.watts[row, anchors], 95)), weight)


def _habit(donors: Sequence[_Donor], row: int) -> _Habit:
    if np.median([donor.house.on[row].mean() for donor in donors]) > _MOSTLY_ON:
        return _Habit.MOSTLY_ON
    lengths = [np.median(np.diff(runs(donor.house.on[row]))) for donor in donors]
    return _Habit.BRIEF if np.median(lengths) < _BRIEF_READINGS else _Habit.LONG


def _rest(house: MeteredHouse) -> Watts:
    """The mains without the metered appliances. Meters lag each other, which leaves spikes at each edge."""
    metered = np.nansum(house.watts, axis=0)
    rest = house.mains - metered
    near_edge = maximum_filter1d(np.abs(np.diff(metered, prepend=metered[0])), 5) > _EDGE_WATTS
    rest = np.where(near_edge, median_filter(rest, 9, mode="nearest"), rest)
    return np.maximum(rest, min(house.mains.min(), max(0, np.percentile(rest, 20))))


def _coarsened(window: RemixedWindow, readings: int) -> RemixedWindow:
    firsts = np.arange(0, len(window.mains), readings)
    counts = np.diff(firsts, append=len(window.mains))

    def held(values: Watts) -> Watts:
        return np.repeat(np.add.reduceat(values, firsts, axis=-1) / counts, counts, axis=-1).astype(
            np.float32
        )

    return RemixedWindow(held(window.mains), held(window.watts), held(window.on.astype(np.float32)) > 0.3)


def _factor(random: Generator, largest: float) -> float:
    return largest ** random.uniform(-1, 1)


def _choice(random: Generator, weights: NDArray[np.float64]) -> int:
    return int(random.choice(len(weights), p=weights / weights.sum()))
