"""What a file holds, whatever its format, before its columns have a meaning."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from ...golden.errors import InputError


@dataclass(frozen=True, eq=False)
class Column:
    label: str  # name and unit as the file gives them; may be empty
    values: NDArray[np.float64]
    gain: float | None = None  # the file's own factor from these numbers to the label's unit


@dataclass(frozen=True, eq=False)
class Table:
    columns: list[Column]
    locate: Callable[[int], str]  # where the user finds a row, such as "line 17"
    rate: float | None = None  # hertz, where the file states it
    is_part: bool = False  # whether the file may have other rows
    epoch: datetime | None = None  # when the time column reads 0, where the format says so

    def __len__(self) -> int:
        return max(len(column.values) for column in self.columns)

    def part(self, start: int, stop: int) -> "Table":
        columns = [replace(column, values=column.values[start:stop]) for column in self.columns]
        return replace(self, columns=columns, locate=lambda row: self.locate(start + row), is_part=True)

    def finite(self, column: Column, role: str, remedy: str = "") -> NDArray[np.float64]:
        bad = np.flatnonzero(~np.isfinite(column.values))
        if len(bad):
            count = "" if self.is_part else f" in {len(bad)} of {len(column.values)} rows, first"
            raise InputError(
                f"the {role} is empty, NaN, infinite or not a number{count} at {self.locate(int(bad[0]))}; "
                f"mend it or cut the file short of it{remedy}"
            )
        return column.values


def joined(tables: Sequence[Table]) -> Table:
    """The rows of consecutive tables with the same columns."""
    starts = np.cumsum([0, *map(len, tables)])

    def locate(row: int) -> str:
        index = int(np.searchsorted(starts, row, side="right")) - 1
        return tables[index].locate(row - int(starts[index]))

    columns = [
        replace(parts[0], values=np.concatenate([part.values for part in parts]))
        for parts in zip(*(table.columns for table in tables), strict=True)
    ]
    return replace(tables[0], columns=columns, locate=locate)
