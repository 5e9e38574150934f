"""Local times across clock changes. Only the order of the rows tells the two autumn hours apart."""

from datetime import tzinfo

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...golden.errors import InputError
from .grid import MAX_SILENCE
from .series import HOUR, SECOND, Series, Times
from .span import count_hours

# Month and first possible day of the Sunday on which clocks go back in Europe, North America and Australasia.
_SUNDAYS = ((10, 25), (11, 1), (4, 1))
_HOURS = (1, 2, 3)


def repeated_hours(series: Series, zone: tzinfo | None) -> Times:
    """The local hours, counted from 1970, that came twice. Without a zone, the rows must show it."""
    hours, counts = count_hours(times for times, _ in series.blocks())
    local = _local(hours * HOUR)
    if zone:
        ways = (np.full(len(local), summer) for summer in (True, False))
        early, late = (local.tz_localize(zone, ambiguous=way, nonexistent="shift_forward") for way in ways)
        suspect = np.asarray(early != late)
    else:
        dates = [(local.month == month) & np.isin(local.day - day, range(7)) for month, day in _SUNDAYS]
        suspect = np.any(dates, axis=0) & (local.day_of_week == 6) & np.isin(local.hour, _HOURS)

    repeated, rows = [], dict(zip(hours.tolist(), counts.tolist(), strict=True))
    for hour, times in _rows_in(series, hours[suspect]):
        turned = _second_pass(times, HOUR // 2 if zone else HOUR - MAX_SILENCE * SECOND).any()
        fewer, usual = sorted(rows.get(hour + step, 0) for step in (-1, 1))
        if not turned and fewer and usual >= 100 and 1.8 * usual < len(times):
            cause = f"the clocks went back after {_local(times[:1])[0]:%Y-%m-%d %H}:59"
            raise InputError(f"{cause}, and the two hours' rows are mixed; export them unsorted, or in UTC")
        if turned or zone:
            repeated.append(hour)
    return np.array(repeated, np.int64)


def unfold(series: Series, repeated: Times, zone: tzinfo | None) -> Series:
    """The series in UTC or, without a zone, by a clock that never goes back."""
    if zone is None and not len(repeated):
        return series
    unfolded = Series()
    passes = {hour: _second_pass(times, HOUR // 2) for hour, times in _rows_in(series, repeated)}
    for times, values in series.blocks():
        hours, second = times // HOUR, np.zeros(len(times), bool)
        for hour, flags in passes.items():
            rows = np.flatnonzero(hours == hour)
            second[rows], passes[hour] = flags[: len(rows)], flags[len(rows) :]
        if zone is None:
            unfolded.append(times + HOUR * (np.searchsorted(repeated, hours) + second), values)
        elif (zoned := _local(times).tz_localize(zone, ambiguous=~second, nonexistent="NaT")).hasnans:
            cause = f"{_local(times)[zoned.isna()][0]} never was in {zone}, whose clocks skipped that hour"
            remedy = "if the logger ignores summer time, give --timezone UTC or leave it out"
            raise InputError(f"{cause}; {remedy}")
        else:
            unfolded.append(zoned.tz_convert(None).to_numpy("datetime64[ms]").astype(np.int64), values)
    return unfolded


def _local(times: Times) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(times.astype("datetime64[ms]"))


def _rows_in(series: Series, hours: Times) -> list[tuple[int, Times]]:
    kept = [times[np.isin(times // HOUR, hours)] for times, _ in series.blocks()] if len(hours) else []
    times = np.concatenate([np.zeros(0, np.int64), *kept])
    return [(hour, times[times // HOUR == hour]) for hour in hours.tolist()]


def _second_pass(times: Times, least_turn: int) -> NDArray[np.bool_]:
    """Which rows of one local hour came after the clock went back. They may be newest first."""
    steps = np.diff(times)
    direction = 1 if np.sign(steps).sum() >= 0 else -1
    turns = np.flatnonzero(steps * direction <= -least_turn)
    if len(turns) != 1:
        return np.zeros(len(times), bool)
    return (np.arange(len(times)) > turns[0]) == (direction > 0)
