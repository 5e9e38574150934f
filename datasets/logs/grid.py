"""From readings at any times to one value every 6 s."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...golden.transformer.appliances import READING_SECONDS
from ...golden.transformer.status import runs
from .log import Watts
from .series import HOUR, SECOND, Series, Times

MAX_SILENCE = 180  # seconds
BIN = READING_SECONDS * SECOND
MAX_BINS = MAX_SILENCE // READING_SECONDS
_MARGIN = MAX_BINS + 1  # bins at each end, for readings just outside that are held into the grid
_KEPT = 10 * 60 * SECOND  # of a shortened gap, at each end


class TimeGrid(NamedTuple):
    origin: int  # milliseconds
    length: int
    interval: float  # seconds for which a reading holds when a gap follows it
    cuts: Times  # rows of the first and last time of each stretch that is left out

    @classmethod
    def covering(cls, first: int, last: int, interval: float, hours: Times) -> "TimeGrid":
        """`hours` have readings. If the rest are ten times as many, and two days more, they are left out."""
        gaps = np.flatnonzero((np.diff(hours) > 1) & ((last - first) // HOUR > 11 * len(hours) + 48))
        cuts = np.stack([(hours[gaps] + 1) * HOUR + _KEPT, hours[gaps + 1] * HOUR - _KEPT], axis=1)
        cuts += (first - cuts) % BIN
        held = round(interval * SECOND) if interval > READING_SECONDS else 1
        return cls(first, math.ceil((last + held - first - np.diff(cuts).sum()) / BIN), interval, cuts)

    def since_origin(self, times: Times) -> Times:
        """In milliseconds, without what is left out."""
        following = np.searchsorted(self.cuts[:, 1], times, side="right") if len(self.cuts) else 0
        begins, removed = np.append(self.cuts[:, 0], 1 << 62), np.append(0, np.diff(self.cuts).cumsum())
        return np.minimum(times, begins[following]) - removed[following] - self.origin

    def skips(self) -> tuple[tuple[int, int], ...]:
        places = self.since_origin(self.cuts[:, 0]) // BIN
        return tuple(zip(places.tolist(), (np.diff(self.cuts)[:, 0] // BIN).tolist(), strict=True))

    def sample(self, series: Series, *, until_changed: bool = False) -> Watts:
        """Each bin's mean. An empty bin holds the last reading, unless it lies in a long silence.

        With `until_changed` no silence is too long, and only a row without a reading begins a gap.
        """
        means, latest, filled = self._bin(series, until_changed)
        filled[0] = True  # nothing is held before the first reading
        lengths = np.diff(silences := runs(~filled))[:, 0]
        latest[~filled] = np.repeat(latest[silences[:, 0] - 1], lengths)
        if until_changed:
            for begin, end in runs(np.isnan(latest)):
                if begin and end - begin < MAX_BINS:
                    latest[begin:end] = latest[begin - 1]
        else:
            own = max(math.ceil(self.interval / READING_SECONDS - 0.1), 1)
            for begin, end in silences[lengths >= MAX_BINS].tolist():
                # The last reading may fall late in its bin, and still holds for a whole interval.
                if end < len(latest) or begin + own < _MARGIN + self.length:
                    latest[begin - 1 + own : end] = np.nan
        np.copyto(latest, means, where=~np.isnan(means))
        return latest[_MARGIN:-_MARGIN]

    def _bin(self, series: Series, until_changed: bool) -> tuple[Watts, Watts, NDArray[np.bool_]]:
        """Each bin's mean, its latest row, and whether it has one."""
        size = self.length + 2 * _MARGIN
        totals, counts = np.zeros(size, np.float32), np.zeros(size, np.float32)
        latest, latest_at = np.full(size, np.nan, np.float32), np.full(size, -1, np.int16)
        earlier: tuple[int, float] | None = None
        for times, values in series.blocks():
            order = np.argsort(times, kind="stable")
            times, values = self.since_origin(times[order]) + _MARGIN * BIN, values[order]
            if before := int(np.searchsorted(times, 0)):
                row = int(times[before - 1]), float(values[before - 1])
                earlier = row if earlier is None or row[0] >= earlier[0] else earlier
            values = values if until_changed else _without_edges(times // BIN, values)
            keep = (times >= 0) & (times < size * BIN) & (until_changed | ~np.isnan(values))
            keep[1:] &= (times[1:] != times[:-1]) | (values[1:] != values[:-1])  # a row written twice
            bins, offsets = np.divmod(times[keep], BIN)
            if not len(bins):
                continue
            values = values[keep]
            begins = np.flatnonzero(np.diff(bins, prepend=-1))
            ends, bins = np.append(begins[1:], len(values)) - 1, bins[begins]
            totals[bins] += np.add.reduceat(np.nan_to_num(values), begins, dtype=np.float64)
            counts[bins] += np.add.reduceat(~np.isnan(values), begins, dtype=np.int64)
            newer = offsets[ends] >= latest_at[bins]
            latest[bins[newer]], latest_at[bins[newer]] = values[ends[newer]], offsets[ends[newer]]
        if until_changed and earlier and latest_at[0] < 0:
            latest[0], latest_at[0] = earlier[1], 0
        with np.errstate(invalid="ignore"):
            return np.divide(totals, counts, out=totals), latest, latest_at >= 0


def _without_edges(bins: Times, values: Watts) -> Watts:
    """A bin at the edge of a dropout belongs to it if most of its rows do."""
    if not np.isnan(values).any():
        return values
    places = np.cumsum(np.diff(bins, prepend=bins[0]) > 0)
    void = np.pad(np.bincount(places, np.isnan(values)) / np.bincount(places), 1, mode="edge")
    return np.where(((void[1:-1] > 0.5) & (np.abs(void[2:] - void[:-2]) == 1))[places], np.nan, values)
