"""CSV and other text files: matching the rows above the numbers to the columns."""

import re
from collections.abc import Callable, Iterator
from typing import BinaryIO

import numpy as np

from ...golden.errors import InputError
from ..delimited.cells import SEPARATORS, is_blank, split
from ..delimited.numbers import Numbers, count_numbers, read_numbers
from .labels import is_unit, named_role
from .table import Column, Table


def read_text(stream: BinaryIO, whole: Callable[[], bytes], *, needs_names: bool) -> Iterator[Table]:
    labels = []
    for numbers in read_numbers(stream, whole):
        labels = labels or _labels(numbers, needs_names)
        yield Table(list(map(Column, labels, numbers.values.T)), numbers.locate)


def _labels(numbers: Numbers, needs_names: bool) -> list[str]:
    width = numbers.values.shape[1]
    used = int(np.flatnonzero(np.isfinite(numbers.values).any(axis=0)).max(initial=0)) + 1
    lines = [line.lstrip("#%/ ") for line in numbers.preamble if not is_blank(line)]
    rows = [cells for line in lines if (cells := _fit(line, numbers.separator, used))]
    if needs_names and lines and not rows and _names_columns(split(lines[-1], numbers.separator)):
        raise InputError(
            f"the header {lines[-1].strip()!r} does not match the {used} columns below it; name them with "
            "--columns, or if commas are decimal marks too, save the file with another separator"
        )
    units = next(filter(_gives_units, reversed(rows)), [])
    rows = [row for row in rows if row is not units]
    names = next(filter(_names_columns, reversed(rows)), rows[-1] if rows else [])
    if _names_columns(names) and rows[-1] is not names and count_numbers(rows[-1]):
        raise InputError(
            f"the row below the header ({lines[-1].strip()!r}) mixes text and numbers; mend or delete it"
        )
    return [" ".join(row[index] for row in (names, units) if index < len(row)) for index in range(width)]


def _fit(line: str, separator: str, used: int) -> list[str]:
    """The line's cells if it has one for each column; titles and notes have not."""
    cells = split(line, separator)
    if separator == " " or len(cells) < used:
        # numpy.savetxt writes whatever header it is given, and "Time (s)" is one name among spaces.
        joined = re.sub(r"\s+(?=[(\[])", "", line)
        splits = (split(joined, other) for other in SEPARATORS)
        cells = next((cells for cells in splits if len(cells) == used), [])
    return cells if sum(map(bool, cells)) > 1 else []


def _names_columns(cells: list[str]) -> bool:
    return len({named_role(cell) for cell in cells} - {None}) > 1


def _gives_units(cells: list[str]) -> bool:
    return sum(map(is_unit, cells)) > 1 and not any(named_role(cell) for cell in cells if not is_unit(cell))
