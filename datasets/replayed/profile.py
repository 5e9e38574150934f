"""Power over time, and recovering it from a plug meter's readings, which are means over 6 s."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from ...golden.transformer.appliances import READING_SECONDS

Floats = NDArray[np.floating]

_EDGE_S = 1e-3  # how long a switching takes
_STEP_WATTS = 12  # a smaller change between two readings is drift
_LEVEL_SHARE = 0.08  # by which two readings of one level may differ


@dataclass(frozen=True, eq=False)
class PowerProfile:
    """Straight lines between knots."""

    times: Floats
    watts: Floats

    @staticmethod
    def of_pulses(starts: ArrayLike, ends: ArrayLike, watts: ArrayLike) -> "PowerProfile":
        """Pulses that do not overlap, in order."""
        times = np.column_stack([starts, np.add(starts, _EDGE_S), ends, np.add(ends, _EDGE_S)])
        levels = np.zeros_like(times)
        levels[:, 1] = levels[:, 2] = watts
        return PowerProfile(np.maximum.accumulate(np.append(-1.0, times)), np.append(0.0, levels))

    def at(self, times: Floats) -> Floats:
        return np.interp(times, self.times, self.watts)

    def joules(self, times: Floats) -> Floats:
        """From the first knot until each of `times`."""
        knot = np.maximum(np.searchsorted(self.times, times, side="right") - 1, 0)
        return self._joules[knot] + (times - self.times[knot]) * (self.watts[knot] + self.at(times)) / 2

    def times_of_rises(self, watts: float) -> Floats:
        """When it passes `watts` on the way up."""
        return self.times[:-1][(self.watts[:-1] < watts) & (self.watts[1:] >= watts)]

    def __mul__(self, other: "PowerProfile") -> "PowerProfile":
        """Nearly exact, since one of the two only ever switches."""
        times = np.union1d(self.times, other.times)
        return PowerProfile(times, self.at(times) * other.at(times))

    @cached_property
    def _joules(self) -> Floats:
        return np.append(0, np.cumsum(np.diff(self.times) * (self.watts[1:] + self.watts[:-1]) / 2))


def sharpened(readings: Floats, rng: Generator) -> PowerProfile:
    """For a load with any number of levels.

    A change that takes one or two readings is a step, placed so that it keeps their energy. A longer or a
    smaller one is a ramp. Where a load changes faster than the meter reads, the steps fall at random.
    """
    middles = (np.arange(len(readings)) + 0.5) * READING_SECONDS
    changes = np.diff(readings)
    direction = np.sign(changes) * (np.abs(changes) > _STEP_WATTS)
    bounds = np.flatnonzero(np.diff(direction, prepend=0, append=0))
    first, last = bounds[:-1], bounds[1:]  # the readings before and after each change in one direction
    sharp = np.abs(readings[last] - readings[first]) < 2 * np.maximum.reduceat(
        np.abs(np.append(changes, 0)), bounds
    )[:-1] * np.where(last - first <= 2, 1.01, 0.7)
    first, last = (each[(direction[first] != 0) & sharp] for each in (first, last))

    sums, before, after = np.cumsum(readings), readings[first], readings[last]
    readings_before = (sums[last - 1] - sums[first] - (last - first - 1) * after) / (before - after)
    jitter = rng.uniform(-0.45, 0.45, len(first)) * np.where(last - first == 1, 1, 0.1)
    edges = middles[first] + (0.5 + readings_before + jitter) * READING_SECONDS
    inside = np.zeros(len(readings) + 1)
    inside[first + 1] += 1
    inside[last] -= 1
    kept = np.cumsum(inside)[:-1] == 0
    times = np.concatenate([middles[kept], edges, edges + _EDGE_S])
    order = np.argsort(times)
    return PowerProfile(times[order], np.concatenate([readings[kept], before, after])[order])


def split_switched(readings: Floats, least_watts: float, *, flutter: bool) -> tuple[PowerProfile, Floats]:
    """Parts a stage that is either fully on or off, such as a heater, from the readings of the rest.

    The stage is on in readings over `least_watts` that keep their level. In any other reading that it touches
    it is on for a part of the time. With `flutter`, brief rises on top of the stage are the rest's.
    """
    large = readings > least_watts
    if not large.any():
        return PowerProfile.of_pulses([], [], 0), readings
    index, level = np.arange(len(readings)), np.abs(np.diff(readings)) < _LEVEL_SHARE * readings[1:]
    rated = np.percentile(readings[large], 90)
    padded = np.pad(readings, 1, mode="edge")
    higher = np.maximum(padded[:-2], padded[2:]) > (1 + 2 * _LEVEL_SHARE) * readings
    three_alike = np.append(level, False) & np.append(False, level)
    full = large & ((readings > 0.9 * rated) | (_widened(three_alike, 1) & ~higher))
    touched = _widened(full, 2) | large

    # While the stage is on, the rest carries on at the level that it has before or after.
    earlier = np.maximum.accumulate(np.where(touched, 0, index))
    later = np.minimum.accumulate(np.where(touched, index[-1], index)[::-1])[::-1]
    rest = np.minimum(np.maximum(*np.where(touched, 0, readings)[[earlier, later]]), readings)
    stage = np.interp(index, index[full], (readings - rest)[full])
    if flutter:
        lowest = sliding_window_view(np.pad(stage, 3, mode="edge"), 7).min(axis=1)
        steady = sliding_window_view(np.pad(lowest, 3, mode="edge"), 7).max(axis=1)
        rest, stage = rest + (stage - steady) * full, steady
    duty = (readings - rest) / np.maximum(stage, 1)
    duty = np.where(duty > 0.8, 1, duty * (duty > 0.1))
    starts, ends = _pulses(duty)
    return PowerProfile.of_pulses(starts, ends, 1) * PowerProfile(
        (index + 0.5) * READING_SECONDS, stage
    ), rest


def _pulses(duty: Floats) -> tuple[Floats, Floats]:
    """One pulse for each hump of `duty`, with the hump's area and its centre."""
    before, after = np.append(0, duty[:-1]), np.append(duty[1:], 0)
    begins = (before == 0) | ((duty < before) & (duty <= after))
    hump, on = np.cumsum(begins & (duty > 0))[duty > 0] - 1, np.flatnonzero(duty > 0)
    widths = np.bincount(hump, duty[on])
    centres = np.bincount(hump, duty[on] * (on + 0.5)) / widths
    return (centres - widths / 2) * READING_SECONDS, (centres + widths / 2) * READING_SECONDS


def _widened(marks: NDArray[np.bool_], by: int) -> NDArray[np.bool_]:
    return np.convolve(marks, np.ones(2 * by + 1), "same") > 0
