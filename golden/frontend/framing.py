"""Framing: finds the boundaries of mains periods from the voltage's zero crossings.

The hardware needs to keep only the last 2 × `box` samples, one running sum, the state of a Schmitt trigger
and the last boundary.
"""

from collections.abc import Iterator
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np

from ..integers import Integers
from .settings import SAMPLE_BITS, TIME_BITS, Registers


class Period(NamedTuple):
    """Times are in samples, with TIME_BITS fraction bits. Sample n lasts from time n to n + 1."""

    start: int
    end: int

    @property
    def samples(self) -> slice:
        """From the first sample at or after its start, up to but without the first at or after its end."""
        return slice(-(-self.start >> TIME_BITS), -(-self.end >> TIME_BITS))


def slope(voltage: Integers, box: int) -> Integers:
    """The framing filter: the sum of the last `box` samples less the sum of the `box` before them.

    It is 0 until there are enough samples. A DC offset cancels exactly, noise is averaged, and unlike a
    recursive high-pass filter it has no settling time.
    """
    total = np.concatenate([[0], np.cumsum(voltage)])
    level = np.zeros(len(voltage), np.int64)
    level[2 * box - 1 :] = total[2 * box :] - 2 * total[box:-box] + total[: -2 * box]
    return level


def crossings(level: Integers, hysteresis: int) -> Integers:
    """Times at which `level` first reaches zero after being beyond ±`hysteresis`."""
    return _crossings(level, hysteresis, 0)[0]


def _crossings(level: Integers, hysteresis: int, now: int) -> tuple[Integers, int]:
    """The crossings from sample `now` on, and the sample at which to resume once `level` has grown."""
    beyond = np.flatnonzero(np.abs(level) > hysteresis)
    reached = {True: np.flatnonzero(level <= 0), False: np.flatnonzero(level >= 0)}
    times: list[int] = []
    while (index := np.searchsorted(beyond, now)) < len(beyond):
        armed = beyond[index]
        candidates = reached[bool(level[armed] > 0)]
        if (index := np.searchsorted(candidates, armed)) == len(candidates):
            return np.array(times, np.int64), int(armed)
        now = int(candidates[index])
        before, after = abs(int(level[now - 1])), abs(int(level[now]))
        times.append((now << TIME_BITS) - (after << TIME_BITS) // (before + after))
    return np.array(times, np.int64), max(len(level), now)


def boundaries(voltage: Integers, registers: Registers) -> Integers:
    """The times at which periods begin: every second zero crossing of the framing filter.

    The first may be rising or falling, so any two periods of input hold a whole one.
    """
    if len(voltage) < 2 * registers.box:
        return np.zeros(0, np.int64)
    return crossings(slope(voltage >> SAMPLE_BITS, registers.box), registers.hysteresis)[::2]


def periods(voltage: Integers, registers: Registers) -> Iterator[Period]:
    return Framer(registers).periods(voltage)


class Framer:
    """Finds the same periods in a voltage however it is cut into pieces."""

    def __init__(self, registers: Registers) -> None:
        self._registers, self._searched, self._odd, self._boundary = registers, 0, False, list[int]()

    def periods(self, voltage: Integers) -> Iterator[Period]:
        """The periods that no earlier call gave, for a `voltage` that has grown since.

        A period whose length is outside `shortest` to `longest` is dropped, which leaves a gap.
        """
        registers = self._registers
        if len(voltage) < 2 * registers.box:
            return iter(())
        level = slope(voltage >> SAMPLE_BITS, registers.box)
        times, self._searched = _crossings(level, registers.hysteresis, self._searched)
        found = [*self._boundary, *times[self._odd :: 2].tolist()]
        self._odd, self._boundary = self._odd != len(times) % 2, found[-1:]
        return (
            period
            for period in starmap(Period, pairwise(found))
            if registers.shortest <= period.samples.stop - period.samples.start <= registers.longest
        )

    @property
    def needed(self) -> int:
        """The first sample that may still be read."""
        return max(self._searched - self._registers.longest - 2 * self._registers.box - 2, 0)

    def forget(self, samples: int) -> None:
        """Notes that the caller has dropped this many `samples` from the start of the voltage."""
        self._searched -= samples
        self._boundary = [time - (samples << TIME_BITS) for time in self._boundary]
