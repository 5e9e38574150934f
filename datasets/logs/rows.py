"""A table's rows with their times. None is read through a surplus cell or a changed header."""

import re
from collections.abc import Iterator

import numpy as np

from ...golden.errors import InputError
from ..delimited.cells import is_comment, is_missing, split
from ..delimited.chunks import Chunk
from .checks import CUT
from .names import parse_name
from .series import SECOND, Progress, Times
from .span import check_interval, check_length
from .table import LogTable
from .times import NO_TIME, TimeColumn
from .values import Losses


class Rows:
    """One pass over the table. Without a clock, every row is a step of `interval` seconds."""

    def __init__(self, table: LogTable, clock: TimeColumn | None, interval: float) -> None:
        if not (clock or interval):
            remedy = "give the seconds between rows with --interval, or the times' --time-format"
            raise InputError(f"has no column of dates and times; {remedy}")
        check_interval(0 if clock else interval)
        self._table, self._clock, self._interval = table, clock, interval
        self.count, self._steps, self.losses = 0, 0, Losses()

    def read(self, columns: list[int], texts: list[int], progress: Progress) -> Iterator[tuple[Times, Chunk]]:
        clock, surplus = self._clock, len(self._table.names)
        timing = clock.columns if clock else (0,)
        texts = [*texts, *(timing if clock and clock.spelling else ())]
        for chunk in self._table.chunks({*columns, *timing, surplus}, texts, progress):
            spilt = _spilt_row(chunk, surplus) if "" in self._table.sample[-1] else -1
            times, kept = self._timed(clock, chunk) if clock else self._counted(chunk)
            if not kept.all():
                times, chunk = times[kept], chunk._replace(cells=chunk.cells[kept])
            for row in np.flatnonzero(chunk.cells[surplus].notna() | (chunk.cells.index == spilt)).tolist():
                if not str(chunk.cells[surplus].iat[row]).startswith("#"):
                    cause = f"{chunk.locate(row)} has too many cells for {surplus} columns"
                    raise InputError(f"{cause}; mend it, or save the numbers without commas in them")
            yield times, chunk

    def _timed(self, clock: TimeColumn, chunk: Chunk) -> tuple[Times, np.ndarray]:
        cells = clock.cells(chunk.cells)
        kept = (times := clock.parse(cells)) != NO_TIME
        for index, line in _lines(chunk, ~kept):
            # Rows without a digit there are empty, or are a footer.
            if not self._is_header(chunk, index, line) and re.search(r"\d", cell := str(cells.iat[index])):
                self.losses.add(1, cell)
        self.count += int(kept.sum())
        return times, kept

    def _counted(self, chunk: Chunk) -> tuple[Times, np.ndarray]:
        """The empty lines and words that end a single column are no steps."""
        first = chunk.cells[0]
        numeric = first.notna() if first.dtype.kind in "iuf" else first.astype(str).str.match(r"[-+.,]*\d")
        kept, real = np.ones((2, len(first)), bool)
        for index, line in _lines(chunk, ~numeric.to_numpy(bool)):
            empty = not line and not self._table.blank_rows
            kept[index] = not (empty or self._is_header(chunk, index, line) or is_comment(line))
            real[index] = kept[index] and (len(self._table.names) > 1 or bool(line and is_missing(line)))
        steps = self._steps + np.cumsum(kept)
        self.count, self._steps = int(steps[real].max(initial=self.count)), self._steps + int(kept.sum())
        check_length(self._steps * self._interval)
        return np.rint((steps - 1) * self._interval * SECOND).astype(np.int64), kept

    def _is_header(self, chunk: Chunk, index: int, line: str) -> bool:
        """Whether it is the header again, as where files were joined. Another header is refused."""
        layout = self._table.layout
        cells = [cell for cell in split(line.lstrip("\ufeff# ").casefold(), layout.separator) if cell]
        header = [cell.lstrip("# ").casefold() for cell in layout.header if cell]
        if not (cells and header) or (is_comment(line) and cells[0] != header[0]):
            return False
        # A row of units may come again too.
        units = len(cells) < len(header) and set(cells) <= set(" ".join(layout.names).casefold().split())
        if cells == header or units:
            return True
        wordy = not any(re.fullmatch(r"[-+.,\d]+|.*\d:\d\d.*|.*\d ?k?w", cell) for cell in cells)
        named = any(c in header or (parse_name(c).watts_per_unit and c.count(" ") < 2) for c in cells)
        if (wordy and named) or (cells[0] == header[0] and len(cells) > 1):
            raise InputError(f"the header changes at {chunk.locate(index)}; {CUT}")
        return False


def _spilt_row(chunk: Chunk, width: int) -> int:
    """The first in which an unquoted 2,302 has pushed out only an empty last cell, or else -1."""
    uneven = (width - 1) * len(chunk.cells) < chunk.text.count(",") < width * len(chunk.cells)
    found = uneven and re.search(rf'(?m)^(?=.*,-?\d\d?,\d{{3}}\b)([^,"\n]*,){{{width}}}$', chunk.text)
    return chunk.text.count("\n", 0, found.start()) if found else -1


def _lines(chunk: Chunk, rows: np.ndarray) -> list[tuple[int, str]]:
    lines = chunk.text.split("\n") if rows.any() else []
    return [(index, lines[index].strip()) for index in np.flatnonzero(rows).tolist()]
