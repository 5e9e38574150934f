"""When a log begins and ends, and how far apart its readings are."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...golden.errors import InputError
from .grid import MAX_SILENCE
from .series import DAY, HOUR, SECOND, Series

MAX_INTERVAL = 30  # seconds
MAX_YEARS = 10
_JITTER = 1  # second, by which a logger that aims at the longest interval may be late
_SAMPLE_READINGS = 1 << 20


@dataclass(frozen=True)
class Span:
    first: int  # milliseconds
    last: int
    interval: float  # seconds
    left_out: int = 0  # readings


def find_span(parts: list[Series], *, statistics_first: bool = False) -> Span:
    """Of the parts together. With `statistics_first`, hourly means ahead of the readings are left out."""
    days: Counter[int] = Counter()
    for part in parts:
        for times in part.times():
            days.update(
                dict(zip(*(a.tolist() for a in np.unique(times // DAY, return_counts=True)), strict=True))
            )
    if not days:
        raise InputError("the mains has no readings")
    first_day, last_day = _without_strays(days)
    low, high = first_day * DAY, (last_day + 1) * DAY
    if statistics_first:
        low = _after_statistics(parts, low)

    first, last, count = high, low, 0
    for part in parts:
        for times in part.times():
            times = times[(times >= low) & (times < high)]
            first, last = int(times.min(initial=first)), int(times.max(initial=last))
            count += len(times)
    if first == last:
        raise InputError("the mains has readings at only one time")
    interval = _interval(max(parts, key=len), first, last)
    check_length((last - first) / SECOND)
    return Span(first, last, interval, days.total() - count)


def check_length(seconds: float) -> None:
    if (years := seconds / (365.25 * 86400)) > MAX_YEARS:
        raise InputError(f"spans {years:.1f} years, and the limit is {MAX_YEARS}; cut it into shorter files")


def check_interval(seconds: float, remedy: str = "export the meter's power at a finer interval") -> None:
    if seconds > MAX_INTERVAL + _JITTER:
        found = f"{seconds:.0f} s" + (f" ({seconds / 60:.0f} minutes)" if seconds >= 120 else "")
        raise InputError(
            f"the readings are {found} apart, and telling appliances apart needs {MAX_INTERVAL} s or less; "
            + remedy
        )


def _without_strays(counts: Counter[int]) -> tuple[int, int]:
    """The first and last day, but for the few rows of a clock that was not yet set or was misread."""
    days = np.array(sorted(counts))
    groups = np.split(days, np.flatnonzero(np.diff(days) > 30) + 1)
    sizes = np.array([sum(counts[day] for day in group.tolist()) for group in groups])
    unset = np.array([group[0] < 365 for group in groups])  # in 1970
    main = groups[int(np.argmax(np.where(unset, 0, sizes)))]
    if len(days) == counts.total():
        return int(days[0]), int(days[-1])  # so coarse that every reading stands alone
    kept = [main]
    for group, size, in_1970 in zip(groups, sizes, unset, strict=True):
        years_away = max(main[0] - group[-1], group[0] - main[-1]) > 2 * 365
        if size > 10 and not in_1970 and not (years_away and size < 0.1 * sizes.sum()):
            kept.append(group)
    return int(min(group[0] for group in kept)), int(max(group[-1] for group in kept))


def _after_statistics(parts: list[Series], low: int) -> int:
    off_the_hour = (times[(times % HOUR != 0) & (times >= low)] for part in parts for times in part.times())
    firsts = [int(times.min()) for times in off_the_hour if len(times)]
    return min(firsts) - MAX_SILENCE * SECOND if firsts else low


def _usual(steps: NDArray[np.float64]) -> float:
    median = float(np.median(steps))
    if np.mean(np.abs(steps - median) <= 0.2 * median) > 0.6:
        return median
    # Where readings come in bursts, the median is only the step within a burst.
    return round(float(steps[steps <= max(median, MAX_SILENCE)].mean()), 3)


def _interval(series: Series, first: int, last: int) -> float:
    """A long series is sampled by whole days, so that its order does not matter."""
    stride = len(series) // _SAMPLE_READINGS + 1
    sample = [
        times[(times >= first) & (times <= last) & ((times - first) // DAY % stride == 0)]
        for times in series.times()
    ]
    times = np.sort(np.concatenate(sample))
    steps = np.diff(times)
    if not (steps > 0).any():
        return (last - first) / SECOND
    interval = _usual(steps[steps > 0] / SECOND)
    if interval == 60 and np.mean(steps == 0) > 0.6:
        check_interval(
            interval,
            "several rows share each time, so a spreadsheet may have dropped the seconds: "
            "save them too, or delete the time column and give --interval",
        )
    check_interval(interval)
    return interval
