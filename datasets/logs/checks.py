"""Checks that a mains is one series of power, in one unit and by one clock. Each fault spoils the total."""

from itertools import pairwise

import numpy as np
import pandas as pd

from ...golden.errors import InputError
from .grid import MAX_SILENCE
from .log import Watts
from .names import parse_name
from .series import SECOND, Series, Times
from .units import CODES

_WINDOW = 10  # readings
CUT = "cut the file in two there"


def check_one_clock(series: Series) -> None:
    """For times since the start, which begin again whenever the logger does."""
    direction = 1 if sum(np.sign(np.diff(times)).sum() for times, _ in series.blocks()) >= 0 else -1
    row, last = 0, None
    for times, _ in series.blocks():
        steps = np.diff(times, prepend=times[0] if last is None else last) * direction
        if len(back := np.flatnonzero(steps < -2 * SECOND)):
            cause = f"the time goes back at line {series.line(row + int(back[0]))}, as when a logger restarts"
            raise InputError(f"{cause}; {CUT}, or give the seconds between rows with --interval")
        row, last = row + len(times), times[-1]


def check_one_unit(series: Series, name: str) -> None:
    """W and kW differ by more than a house's base load ever does, and readings in kW have fractions."""
    stride = len(series) // (1 << 20) + 1
    values = np.concatenate([part[::stride].copy() for _, part in series.blocks()])
    rows = np.flatnonzero((np.abs(values) > 0) & ~np.isin(values, CODES))
    windows = values[rows[: len(rows) // _WINDOW * _WINDOW]].reshape(-1, _WINDOW)
    level = np.sort(windows, axis=1)[:, _WINDOW // 2]
    # Beside milliwatts, which unlike an error code vary, the watts are the small ones.
    milli = len(np.unique(level[np.abs(level) > 100_000])) > 1 and parse_name(name).watts_per_unit != 1e-3
    small = np.abs(level) < (25_000 if milli else 25)
    # A house that exports or has a battery comes near zero too, but briefly or from both sides.
    usual = np.percentile(np.abs(level[~small]), 10) if np.sum(~small) >= 3 else 0
    for begin, end in pairwise([0, *(np.flatnonzero(np.diff(small)) + 1), len(level)]):
        if len(low := level[begin:end]) < 3 or not small[begin] or np.mean(np.diff(low > 0)) > 0.1:
            continue
        base = np.percentile(np.abs(low), 10)
        if 150 < usual / base < 6000 and (milli or (base < 5 and np.mean(low % 1 != 0) > 0.5)):
            near = rows[((begin or end) - 1) * _WINDOW :][: 2 * _WINDOW]
            row = int(near[1 + np.abs(np.diff(np.log(np.abs(values[near])))).argmax()]) * stride
            place = f"{'at' if stride == 1 else 'near'} line {series.line(min(row, len(series) - 1))}"
            cause = f"{name!r} changes a thousandfold {place}, as when W becomes {'mW' if milli else 'kW'}"
            raise InputError(f"{cause}; {CUT}, or give --unit if it is all in one unit")


def check_one_series(times: Times, values: Watts, name: str, interval: float) -> None:
    """Several values at one time, or a stretch of time that comes twice, are series that have no label."""
    signs = np.sign(np.diff(times))
    rows = np.argsort(times, kind="stable") if abs(signs.sum()) == len(signs) else np.lexsort((values, times))
    rows = rows[np.append(True, (np.diff(times[rows]) != 0) | (np.diff(values[rows]) != 0))]
    times, values, steps = times[rows], values[rows], np.diff(times[rows])
    # A logger that is faster than its clock ticks gives one time to neighbours, but they are nearly equal.
    burst = steps < np.minimum(steps, MAX_SILENCE * SECOND).mean() / 10
    jumps, same = burst & (np.abs(np.diff(values)) > 0.1 * np.abs(values[1:])), (steps == 0) & (interval > 2)
    ordered = abs(signs.sum()) > 0.8 * np.count_nonzero(signs)
    again = ordered & (np.abs(np.diff(rows)) > 20) & (steps < MAX_SILENCE * SECOND)
    for clashes, most in ((same, len(times) / 50 + 1), (jumps, len(times) / 4 + 5), (again, 50)):
        if clashes.sum() > most:
            at = int(np.argmax(clashes))
            minutes = ". If a spreadsheet dropped the seconds, save them too" * (interval == 60)
            raise InputError(
                f"{name!r} has several values at one time, such as {values[at]:g} and {values[at + 1]:g} at "
                f"{pd.Timestamp(times[at], unit='ms').floor('s')}, and no column tells them apart; export "
                f"each series with its name. If the clock was set back, {CUT} or give --timezone{minutes}"
            )


def check_not_a_counter(times: Times, values: Watts, name: str) -> None:
    """Some counters are named "power", and some step seldom. They stand far above what they gain."""
    steps = np.diff(values[np.argsort(times, kind="stable")])
    rises, falls = steps[steps > 0], np.sum(steps < 0)
    if len(rises) < 2 or len(rises) < 20 * falls:
        return
    named = parse_name(name).quantity == "power"
    slight = np.median(rises) < (1e-4 if named else 1e-2) * values.min() and len(steps) > 20
    uneven = len(rises) > 50 * max(falls, 1) and np.ptp(rises) > 0.2 * rises.mean()  # unlike a ramp
    if slight or uneven or (not named and len(rises) >= 10):
        remedy = "export the meter's power, name it with --mains, or give --unit if this is power"
        raise InputError(f"{name!r} only rises, like an energy counter; {remedy}")
