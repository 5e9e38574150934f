"""From readings at any times to one value every 6 s."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...golden.transformer.appliances import READING_SECONDS
from .log import Watts
from .series import SECOND, Series

MAX_SILENCE = 180  # seconds
BIN = READING_SECONDS * SECOND
_MAX_BINS = MAX_SILENCE // READING_SECONDS
_MARGIN = _MAX_BINS + 1  # bins at each end, for readings just outside that are held into the grid


@dataclass(frozen=True)
class Grid:
    origin: int  # milliseconds
    length: int
    interval: float  # seconds for which a reading holds when a gap follows it

    @classmethod
    def covering(cls, first: int, last: int, interval: float) -> "Grid":
        held = round(interval * SECOND) if interval > READING_SECONDS else 1
        return cls(first, math.ceil((last + held - first) / BIN), interval)

    def sample(self, series: Series, *, until_changed: bool = False) -> Watts:
        """Each bin's mean. An empty bin holds the last reading, unless it lies in a long silence.

        With `until_changed` no silence is too long, and only a row without a reading begins a gap.
        """
        means, latest, filled = self._bin(series, until_changed)
        bins = np.flatnonzero(filled).astype(np.int32)
        if not len(bins):
            return np.full(self.length, np.nan, np.float32)
        steps = np.diff(bins, append=np.int32(len(filled)))
        latest[bins[0] :] = np.repeat(latest[bins], steps)
        if until_changed:
            for begin, end in runs(np.isnan(latest)):
                if begin and end - begin < _MAX_BINS:
                    latest[begin:end] = latest[begin - 1]
        else:
            long = steps > _MAX_BINS
            own = math.ceil(self.interval / READING_SECONDS - 0.1)
            for begin, step in zip(bins[long].tolist(), steps[long].tolist(), strict=True):
                latest[begin + max(own, 1) : begin + step] = np.nan
            # The last reading may fall late in its bin, and still holds for a whole interval.
            if bins[-1] + own + 1 >= _MARGIN + self.length:
                latest[bins[-1] :] = latest[bins[-1]]
        np.copyto(latest, means, where=~np.isnan(means))
        return latest[_MARGIN:-_MARGIN]

    def _bin(self, series: Series, until_changed: bool) -> tuple[Watts, Watts, NDArray[np.bool_]]:
        """Each bin's mean, its latest row, and whether it has one."""
        size, origin = self.length + 2 * _MARGIN, self.origin - _MARGIN * BIN
        totals, counts = np.zeros(size, np.float32), np.zeros(size, np.float32)
        latest, latest_at = np.full(size, np.nan, np.float32), np.full(size, -1, np.int16)
        earlier: tuple[int, float] | None = None
        for times, values in series.blocks():
            order = np.argsort(times, kind="stable")
            times, values = times[order] - origin, values[order]
            if before := int(np.searchsorted(times, 0)):
                row = int(times[before - 1]), float(values[before - 1])
                earlier = row if earlier is None or row[0] >= earlier[0] else earlier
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


def blank_dead_meter(mains: Watts) -> None:
    """No house draws exactly nothing for long; loggers write 0 when the meter is silent."""
    for begin, end in runs(mains == 0):
        if end - begin > _MAX_BINS:
            mains[begin:end] = np.nan


def runs(mask: NDArray[np.bool_]) -> list[list[int]]:
    """The beginning and end of each stretch that is true."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2).tolist()
