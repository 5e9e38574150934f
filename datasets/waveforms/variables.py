"""Finding the series and the rate among a file's named variables."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...golden.errors import InputError
from ..delimited.numbers import MAX_COLUMNS
from .labels import named_role, unit
from .rate import agree, in_range
from .stored import Stored
from .table import Column

_RATE = re.compile(r"(f_?s|sr|s?rate|sampl(e|es|ing)_?(rate|freq|frequency|per_?second))(_?k?hz)?")
# These may also mean something else, such as the mains' frequency, so they count only within the range.
_FREQUENCY = re.compile(r"(freq|frequency)(_?k?hz)?")
_STEP = re.compile(r"(dt|t_?s|(t|x|time|wf|sampl(e|ing))?_?(interval|inc|increment|step|period))(_[mun]?s)?")


@dataclass(frozen=True, eq=False)
class Variable:
    label: str
    array: Any  # of real numbers; NumPy's, or one like it that reads only the part that is asked for
    gain: float | None = None
    names: Sequence[str] = ()  # of a matrix's series


@dataclass(frozen=True, eq=False)
class _Series:
    label: str
    variable: Variable
    axis: int  # along which time runs
    place: tuple[int, ...]  # on the other axes

    def __len__(self) -> int:
        return self.variable.array.shape[self.axis]

    def read(self, start: int, stop: int) -> NDArray[np.float64]:
        rows = slice(min(start, len(self)), min(stop, len(self)))
        return np.array(self.variable.array[*self.place[: self.axis], rows, *self.place[self.axis :]], float)


def stored_variables(variables: Iterable[Variable]) -> Stored:
    """The longest vectors, and any other that is named as time, voltage or current."""
    found, scalars = [], []
    for variable in variables:
        if variable.array.size == 1:
            scalars.append(variable)
        elif variable.array.size:
            found += _series(variable)
    if not found:
        raise InputError(f"holds no vector of real numbers, nor a matrix of up to {MAX_COLUMNS} of them")
    longest = max(map(len, found))
    kept = [series for series in found if len(series) == longest or named_role(series.label)]
    return Stored(
        lambda start, stop: [Column(each.label, each.read(start, stop), each.variable.gain) for each in kept],
        list(map(len, kept)),
        sum(len(each) * each.variable.array.dtype.itemsize for each in kept),
        _rate(scalars),
    )


def _series(variable: Variable) -> Iterator[_Series]:
    shape = variable.array.shape
    axis = len(shape) - 1 - int(np.argmax(shape[::-1]))
    others = shape[:axis] + shape[axis + 1 :]
    count = variable.array.size // shape[axis]
    if count <= MAX_COLUMNS and count == max(others, default=1):
        labels = variable.names if len(variable.names) == count else [variable.label] * count
        for label, place in zip(labels, np.ndindex(others), strict=True):
            yield _Series(label, variable, axis, place)


def _rate(scalars: Iterable[Variable]) -> float | None:
    """None where there are several, since the user must then choose."""
    stated, likely = [], []
    for scalar in scalars:
        name = re.sub(r"\W+", "_", scalar.label.casefold()).strip("_")
        if not any(pattern.fullmatch(name) for pattern in (_RATE, _FREQUENCY, _STEP)):
            continue
        value = float(np.asarray(scalar.array[()]).item())
        if _STEP.fullmatch(name):
            likely.append(1 / (value * unit(name)[1]) if value else 0)
        else:
            (stated if _RATE.fullmatch(name) else likely).append(value * (1e3 if name.endswith("khz") else 1))
    rates = list(filter(in_range, stated)) or list(filter(in_range, likely)) or stated[-1:]
    return rates[0] if rates and all(agree(rate, rates[0]) for rate in rates[1:]) else None
