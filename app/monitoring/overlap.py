"""Recognises a recording by its samples, so that none is counted twice, however it was stored or cut.

Each row has a rolling hash of the 1,024 rows that end with it. A recording's fingerprint keeps a few of those
hashes as probes, and each later recording is searched for them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]
Stretch = tuple[int, int]  # the first row, and the one after the last

_HALF = 512
_WINDOW = 2 * _HALF  # rows in a hash, and so in the least overlap that is found
_MOST_PROBES = 128
_FILTER_BITS = 20
_MIXERS = np.array([0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB], np.uint64)


@dataclass(frozen=True)
class Fingerprint:
    rows: int
    stride: int
    probes: tuple[int, ...]  # the hashes of every `stride`-th row from the 1,024th on, and of the last row
    start: float | None  # in the time column's own unit, if there is one

    def __post_init__(self) -> None:
        if (
            not (0 < self.rows < 2**62 and 0 < self.stride < 2**62)
            or len(self.probes) != len(self._regular) + 1
        ):
            raise ValueError("the probes do not fit the rows")

    @property
    def places(self) -> NDArray[np.int64]:
        return np.array([*self._regular, self.rows - 1])

    @property
    def _regular(self) -> range:
        return range(_WINDOW - 1, self.rows, self.stride)


class OverlapSearch:
    """Takes a recording's rows, a piece at a time, and finds where it lies against each of `others`."""

    def __init__(self, others: Sequence[Fingerprint]) -> None:
        self._others, self._rows, self._start = others, 0, None
        self._recent = np.zeros(_WINDOW, np.uint64)
        self._stride, self._probes, self._last = _HALF, list[int](), 0

        self._wanted = np.unique(np.array([probe for each in others for probe in each.probes], np.uint64))
        self._filter = np.zeros(1 << _FILTER_BITS, bool)  # spares nearly every row the search of `_wanted`
        self._filter[_filter_index(self._wanted)] = True
        self._times_seen, self._seen_at = np.zeros((2, len(self._wanted)), np.int64)
        self._suggested: list[int] = []  # the offset against each other, by the time columns
        self._expected: dict[int, int] = {}  # the suggestions that the rows so far agree with

    def take(
        self, voltage: NDArray[np.float64], current: NDArray[np.float64], time: NDArray[np.float64] | None
    ) -> None:
        """Takes the columns as they are in the file, so that no scale or polarity changes the fingerprint.

        Several phases come as (row, column), and the order of those columns does not change it either.
        """
        if not self._rows:
            self._start = None if time is None else float(time[0])
            self._suggested = [_suggested(each, time) for each in self._others]
            self._expected = dict(enumerate(self._suggested))
        hashes, first = self._hashes(voltage, current), self._rows
        self._rows, self._last = first + len(hashes), int(hashes[-1])

        while self._rows > _MOST_PROBES * self._stride:
            self._stride, self._probes = 2 * self._stride, self._probes[::2]
        due = _WINDOW - 1 + len(self._probes) * self._stride
        self._probes += hashes[due - first :: self._stride].tolist()
        if self._others:
            self._look(hashes, first)

    @property
    def fingerprint(self) -> Fingerprint:
        return Fingerprint(self._rows, self._stride, (*self._probes, self._last), self._start)

    def offsets(self) -> Iterator[int | None]:
        """For each of the others, the row of it at which this recording begins; None if they share no rows.

        The two must agree until one of them ends. A wave that repeats exactly fits at many offsets, so only
        the time columns can place it. If those say that the two do not overlap, they are believed, unless one
        recording is a whole copy of the other.
        """
        for number, other in enumerate(self._others):
            expected = self._expected.get(number)
            if expected is not None and self._shared(other, expected).any():
                yield expected
                continue
            is_apart = not -self._rows < self._suggested[number] < other.rows
            index = np.searchsorted(self._wanted, np.array(other.probes, np.uint64))
            seen, implied = self._times_seen[index], other.places - self._seen_at[index]
            fitting = (
                offset
                for offset in np.unique(implied[seen == 1]).tolist()
                if ((seen > 1) | (seen == 1) & (implied == offset))[self._shared(other, offset)].all()
                and (not is_apart or (offset, other.rows) == (0, self._rows))
            )
            yield next(fitting, None)

    def _hashes(self, voltage: NDArray[np.float64], current: NDArray[np.float64]) -> Hashes:
        """Each row's hash. Summing twice gives the rows triangular weights, so their order matters."""
        # Single precision forgives a conversion between formats, and adding zero drops the sign of a zero.
        bits = ((each.astype(np.float32) + np.float32(0)).view(np.uint32) for each in (voltage, current))
        v, i = (each.reshape(len(each), -1).sum(axis=1, dtype=np.uint64) for each in bits)
        mixed = v * _MIXERS[:1] + i * _MIXERS[1:2]
        mixed = np.concatenate([self._recent, (mixed ^ mixed >> np.uint64(32)) * _MIXERS[2:]])
        self._recent, sums = mixed[-_WINDOW:], mixed.cumsum().cumsum()
        return sums[_WINDOW:] - (sums[_HALF:-_HALF] << np.uint64(1)) + sums[:-_WINDOW]

    def _look(self, hashes: Hashes, first: int) -> None:
        rows = np.flatnonzero(self._filter[_filter_index(hashes)])
        index = np.searchsorted(self._wanted, hashes[rows]) % len(self._wanted)
        found = self._wanted[index] == hashes[rows]
        np.add.at(self._times_seen, index[found], 1)
        self._seen_at[index[found]] = first + rows[found]

        for number, offset in list(self._expected.items()):
            other = self._others[number]
            here = self._shared(other, offset) & (other.places - offset >= first)
            if (hashes[other.places[here] - offset - first] != np.array(other.probes, np.uint64)[here]).any():
                del self._expected[number]

    def _shared(self, other: Fingerprint, offset: int) -> NDArray[np.bool_]:
        """Which probes of `other` cover only rows that have been read, if the two lie at that offset."""
        rows = other.places - offset
        return (rows >= (_WINDOW - 1 if offset else 0)) & (rows < self._rows)


def uncovered(rows: int, covered: Sequence[Stretch]) -> list[Stretch]:
    """The stretches of that many rows that are not `covered`. Those may overlap, or pass the end."""
    left, reached = list[Stretch](), 0
    for start, stop in [*sorted(covered), (rows, rows)]:
        if min(start, rows) > reached:
            left.append((reached, min(start, rows)))
        reached = max(reached, stop)
    return left


def _suggested(other: Fingerprint, time: NDArray[np.float64] | None) -> int:
    """The offset that the time columns imply. Without them it is 0, as when a file has grown."""
    if time is None or other.start is None or time[-1] <= time[0]:
        return 0
    return round(np.clip((time[0] - other.start) / (time[-1] - time[0]) * (len(time) - 1), -(2**61), 2**61))


def _filter_index(hashes: Hashes) -> NDArray[np.int64]:
    return (hashes >> np.uint64(64 - _FILTER_BITS)).view(np.int64)
