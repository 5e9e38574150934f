"""When a log begins and ends, and how far apart its readings are."""

from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

import numpy as np

from ...golden.errors import InputError
from .grid import MAX_SILENCE
from .series import DAY, HOUR, SECOND, Series, Times

MAX_INTERVAL, MAX_YEARS = 60, 10
_NONE = np.zeros(0, np.int64)


class Span(NamedTuple):
    first: int  # milliseconds
    last: int
    interval: float  # seconds
    left_out: int = 0  # readings
    hours: Times = _NONE  # those with readings, counted from 1970


def find_span(parts: list[Series], *, statistics_first: bool = False, sparse: bool = False) -> Span:
    """Of the parts together. With `statistics_first`, hourly means ahead of the readings are left out.

    A `sparse` series has a row only when it changes, which may be seldom.
    """
    hours, counts = count_hours(times for part in parts for times in part.times())
    low, high = _without_strays(hours // 24, counts)
    if statistics_first:
        off_the_hour = (t[(t % HOUR != 0) & (t >= low)] for part in parts for t in part.times())
        low = min((int(t.min()) - MAX_SILENCE * SECOND for t in off_the_hour if len(t)), default=low)
    first, last, count = high, low, 0
    for times in (t[(t >= low) & (t < high)] for part in parts for t in part.times()):
        first, last, count = int(times.min(initial=first)), int(times.max(initial=last)), count + len(times)
    if first == last:
        raise InputError("the mains has readings at only one time")
    hours = hours[(hours >= first // HOUR) & (hours <= last // HOUR)]
    interval = _interval(max(parts, key=len), first, last, sparse)
    check_length(len(hours) * HOUR / SECOND)
    return Span(first, last, interval, int(counts.sum()) - count, hours)


def count_hours(blocks: Iterable[Times]) -> tuple[Times, Times]:
    """The hours that have rows, and how many each has."""
    counted = [np.unique(times // HOUR, return_counts=True) for times in chain(blocks, [_NONE])]
    hours, places = np.unique(np.concatenate([hours for hours, _ in counted]), return_inverse=True)
    return hours, np.bincount(places, np.concatenate([counts for _, counts in counted])).astype(np.int64)


def check_length(seconds: float) -> None:
    if (years := seconds / (365.25 * 86400)) > MAX_YEARS:
        raise InputError(f"holds {years:.1f} years, and the limit is {MAX_YEARS}; cut it into shorter files")


def check_interval(seconds: float) -> None:
    if seconds > MAX_INTERVAL + 1:  # a logger that aims at the longest interval may be a second late
        found = f"{seconds:.0f} s" + (f" ({seconds / 60:.0f} minutes)" if seconds >= 120 else "")
        needed = f"telling appliances apart needs {MAX_INTERVAL} s or less"
        raise InputError(f"the readings are {found} apart, and {needed}; export them at a finer interval")


def _without_strays(days: Times, counts: Times) -> tuple[int, int]:
    """The first and last midnight, but for the few rows of a clock that was not yet set or was misread."""
    starts = np.append(0, np.flatnonzero(np.diff(days) > 30) + 1)
    firsts, lasts, sizes = days[starts], np.maximum.reduceat(days, starts), np.add.reduceat(counts, starts)
    in_1970 = firsts < 365
    main = np.argmax(np.where(in_1970, 0, sizes))
    years_away = np.maximum(firsts[main] - lasts, firsts - lasts[main]) > 2 * 365
    kept = (sizes > 10) & ~in_1970 & ~(years_away & (sizes < 0.1 * sizes.sum()))
    kept |= len(np.unique(days)) == sizes.sum()  # so coarse that every reading stands alone
    kept[main] = True
    return int(firsts[kept].min()) * DAY, int(lasts[kept].max() + 1) * DAY


def _interval(series: Series, first: int, last: int, sparse: bool) -> float:
    times, _ = series.sample()
    every = np.diff(np.sort(times[(times >= first) & (times <= last)]))
    steps = every[every > 0] / SECOND if every.any() else np.array([(last - first) / SECOND])
    interval = float(np.median(steps))
    if np.mean(np.abs(steps - interval) <= 0.2 * interval) <= 0.6:
        # Where readings come in bursts, the median is only the step within a burst.
        interval = round(float(steps[steps <= max(interval, MAX_SILENCE)].mean()), 3)
    if sparse and interval > MAX_INTERVAL:  # only the shortest steps show how often it is polled
        interval = float(np.percentile(steps, 10, method="lower"))
    if interval == 60 and np.sum(every == 0) > 0.6 * len(every):
        cause = "several rows share each minute, so a spreadsheet may have dropped the seconds"
        raise InputError(f"{cause}: save them too, or delete the time column and give --interval")
    check_interval(interval)
    return interval
