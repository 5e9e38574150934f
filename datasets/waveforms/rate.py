"""Finding a recording's sample rate."""

import math
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import numpy as np
from numpy.typing import NDArray

from ...golden.errors import InputError
from .labels import TIME, unit
from .recording import HIGHEST_RATE, LOWEST_RATE
from .roles import is_index
from .table import Column, Table

_TOLERANCE = 0.002  # for rounded time stamps
_UNEVENNESS = 0.6  # of a step: more than rounding adds, less than a lost sample does
_DRIFT_S, _DRIFT = 0.05, 2e-5  # in seconds, and of the time so far: a crystal that warms up
# A clock that merely counts from power-up would need years to reach these, so they are taken for dates.
_YEARS = range(2000, 2100)
_IGNORE_TIME = "skip the time column with - in --columns and give --rate"
_RANGE = f"{LOWEST_RATE:,.0f}–{HIGHEST_RATE:,.0f} Hz"


def check_rate(rate: float) -> None:
    if not in_range(rate):
        raise InputError(f"--rate {rate:g} is outside {_RANGE}; it is the number of samples a second")


def sample_rate(table: Table, clock: Column | None, given: float | None) -> float:
    """From the time column, else the rate variable. `given` stands in for them, but must agree with them."""
    step = None if clock is None else _even_step(table, clock)
    if clock is not None and step is not None and not is_index(clock):
        rate = _from_times(clock, step, given)
    elif table.rate is not None:
        rate = _checked(table.rate, given, "the rate variable", "correct the variable, in hertz")
    elif given is not None:
        rate = given
    else:
        raise InputError("the sample rate is missing: no column gives times in seconds; give --rate in hertz")
    return min(max(round(rate, 3), LOWEST_RATE), HIGHEST_RATE)


def _from_times(clock: Column, step: float, given: float | None) -> float:
    role, seconds = unit(clock.label)
    if role == TIME:
        return _checked(1 / (step * seconds), given, "the time column", _IGNORE_TIME)
    if given is not None and any(agree(given, per_second / step) for per_second in (1e3, 1e6, 1e9)):
        return given
    remedy = _IGNORE_TIME if given else "if it is in ms or µs, give --rate"
    return _checked(1 / step, given, "the time column, read as seconds,", remedy)


def _checked(stated: float, given: float | None, source: str, remedy: str) -> float:
    if given is not None and not agree(given, stated):
        raise InputError(
            f"--rate is {given:g}, but {source} gives {stated:g} Hz; leave out --rate, or {remedy}"
        )
    if not in_range(stated):
        raise InputError(f"{source} gives a sample rate of {stated:g} Hz, outside {_RANGE}; {remedy}")
    return given or stated


class Clock:
    """Holds a long file's times to the step of its opening, since samples are timed by counting them."""

    def __init__(self, opening: Table, clock: Column, rate: float) -> None:
        self._step, self._rate = _even_step(opening, clock), rate
        self._start = float(clock.values[0])
        self._epoch = None if is_index(clock) else opening.epoch or datetime.fromtimestamp(0, UTC)
        self._last, self._rows = self._start - self._step, 0

    @property
    def start(self) -> datetime | None:
        """When the first sample was taken, if the times are dates. Plain numbers may be Unix time."""
        if self._epoch is None:
            return None
        seconds = self._start / 10.0 ** round(math.log10(self._step * self._rate))  # from ms, µs or ns
        with suppress(OverflowError):
            start = self._epoch + timedelta(seconds=seconds)
            return start if start.year in _YEARS else None
        return None

    def check(self, table: Table, clock: Column) -> None:
        """Takes each part of the file in turn, from the first row on."""
        times = table.finite(clock, TIME, f", or {_IGNORE_TIME}")
        _check_steps(np.diff(times, prepend=self._last), self._step, table.locate)
        rows = self._rows + np.arange(len(times))
        astray = np.abs((times - self._start) / self._step - rows) > _DRIFT_S * self._rate + _DRIFT * rows
        if astray.any():
            raise InputError(
                f"the times have drifted from the opening's {self._rate:g} Hz at "
                f"{table.locate(int(astray.argmax()))}; cut it where the rate changes, or {_IGNORE_TIME}"
            )
        self._last, self._rows = float(times[-1]), self._rows + len(times)


def _even_step(table: Table, clock: Column) -> float:
    times = table.finite(clock, TIME, f", or {_IGNORE_TIME}")
    steps = np.diff(times)
    _check_steps(steps, float(np.median(steps)), lambda step: table.locate(step + 1))
    # The span, because rounding biases the usual step.
    return float(times[-1] - times[0]) / len(steps)


def _check_steps(steps: NDArray[np.float64], usual: float, locate: Callable[[int], str]) -> None:
    for fault, rows in (
        ("goes backwards", steps < 0),
        ("repeats", steps == 0),
        ("has a gap or an uneven step", np.abs(steps - usual) > _UNEVENNESS * usual),
    ):
        if rows.any():
            raise InputError(
                f"the time or index {fault} at {locate(int(rows.argmax()))}; samples must be in "
                f"order and evenly spaced. If they are and the times are only coarse, {_IGNORE_TIME}"
            )


def in_range(rate: float) -> bool:
    return LOWEST_RATE * (1 - _TOLERANCE) <= rate <= HIGHEST_RATE * (1 + _TOLERANCE)


def agree(rate: float, other: float) -> bool:
    return math.isclose(rate, other, rel_tol=_TOLERANCE)
