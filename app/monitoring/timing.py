"""When a step began: more finely than the windows tell, and as a time of day."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from .ticks import Tick

_NOISE = 0.03  # of a step
# An inrush hides how much of its window it filled. This guess is never far from either end.
_INRUSH_SHARE = 0.65


def time_of_day(start: datetime | None, seconds: float) -> datetime | None:
    """That long after `start`, in this computer's time zone. A start without a zone stays without one."""
    if start is None:
        return None
    time = start + timedelta(seconds=seconds)
    return time.astimezone() if time.tzinfo else time


def step_time(ticks: Sequence[Tick]) -> float:
    """The time of the event in the last tick.

    The mean power of the window in which the step began tells for what share of it the load had changed.
    """
    house = ticks[-1].house
    before = house.power - house.step
    by_age = {ticks[-1].windows_since(tick): tick for tick in ticks if tick.result.house}
    shares = {age: (tick.house.power - before) / house.step for age, tick in by_age.items()}
    if house.onset not in by_age or house.onset + 1 not in by_age:  # those packets were lost, or never sent
        return max(ticks[-1].end_s - (house.onset + 0.5) * _window_seconds(ticks), 0.0)

    first, earlier = by_age[house.onset], by_age[house.onset + 1]
    peak = max(share for age, share in shares.items() if age < house.onset)
    share = shares[house.onset] / peak
    # The step may have begun in the window before, by too little to be noticed there.
    if share > 1 - 4 * _NOISE and _NOISE < shares[house.onset + 1] < 1 and not earlier.house.onset:
        return earlier.end_s - shares[house.onset + 1] / max(share, 1) * _window_seconds(ticks)
    most = _INRUSH_SHARE if max(share, peak) > 1 + _NOISE else 1
    return first.end_s - min(max(share, 0), most) * _window_seconds(ticks)


def _window_seconds(ticks: Sequence[Tick]) -> float:
    """The shortest tick is one window. A longer one also holds lost packets, or a break in the mains."""
    return min((tick.end_s - tick.start_s for tick in ticks if tick.end_s > tick.start_s), default=0.0)
