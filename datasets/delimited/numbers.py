"""Long tables of numbers. The first lines tell the layout, and pandas reads the rest."""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice, zip_longest
from typing import BinaryIO, TextIO

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...golden.errors import InputError
from .cells import (
    COMMENT,
    SEPARATORS,
    is_blank,
    is_comment,
    is_missing,
    is_numbering,
    open_text,
    plain,
    split,
)

MAX_COLUMNS = 64
_HEAD_LINES = 1000  # the numbers must begin within these
_SAMPLE_ROWS = 20
_SAMPLE_CHARACTERS = 4096  # of a row
_LINE_CHARACTERS = 1 << 16  # a longer line is a whole series
_BLOCK_CELLS = 1 << 22  # at most, even if every line is empty
_NO_TABLE = f"no table with two or more columns of numbers begins in the first {_HEAD_LINES} lines"
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)


@dataclass(frozen=True, eq=False)
class Numbers:
    """A block of rows."""

    preamble: list[str]  # the lines above the table's numbers: titles, names, units
    separator: str
    values: NDArray[np.float64]  # rows × columns; NaN for other text; ISO 8601 times as Unix seconds
    text: str
    first_line: int  # the number of the text's first line in the file
    lines: NDArray[np.int64]  # each row's index among the text's lines

    def locate(self, row: int) -> str:
        line = int(self.lines[row])
        text = next(islice(io.StringIO(self.text), line, None), "")
        return f"line {self.first_line + line} ({text.strip()[:80]!r})"


def read_numbers(stream: BinaryIO, whole: Callable[[], bytes]) -> Iterator[Numbers]:
    """`whole` gives all the bytes at once, which only a table with one series to a line needs."""
    with _text(stream) as text:
        yield from _read(text, whole)


def _read(text: TextIO, whole: Callable[[], bytes]) -> Iterator[Numbers]:
    head = list(islice(iter(partial(text.readline, _LINE_CHARACTERS), ""), _HEAD_LINES))
    if any(len(line) >= _LINE_CHARACTERS for line in head):
        text = _text(whole())
        head = list(islice(text, _HEAD_LINES))
    head = list(map(plain, head))
    filled = [line for line in head if not is_blank(line) and not is_comment(line)]
    sample = [line[:_SAMPLE_CHARACTERS] for line in filled[-_SAMPLE_ROWS:]]
    separator = max(SEPARATORS, key=lambda separator: _share_of_numbers(sample, separator))
    if not _share_of_numbers(sample, separator):
        raise InputError(_NO_TABLE)
    rows = [split(line, separator) for line in sample]
    if max(map(len, rows)) > MAX_COLUMNS:
        upright = _transposed(filled, separator)
        yield from read_numbers(io.BytesIO(upright), lambda: upright)
        return

    counts = [count_numbers(column) for column in zip_longest(*rows, fillvalue="")]
    numeric = [index for index, count in enumerate(counts) if 2 * count > max(counts)]
    start = _first_row(head, separator, numeric)
    width = max(len(row) for row in rows[len(rows) // 2 :])
    decimal = "," if any("," in cell and _NUMBER.fullmatch(cell) for row in rows for cell in row) else "."
    for line, block in _blocks("".join(head[start:]), text, start + 1, _BLOCK_CELLS // width):
        try:
            values, lines = _parse(block, separator, decimal, width)
        except ValueError as error:
            raise InputError(f"the table from line {line} on is malformed ({error})") from error
        yield Numbers(head[:start], separator, values, block, line, lines)


def _text(contents: bytes | BinaryIO) -> TextIO:
    # Numbers are ASCII, so a stray byte in an instrument's title does no harm.
    return open_text(contents, errors="replace")


def _blocks(opening: str, text: TextIO, line: int, size: int) -> Iterator[tuple[int, str]]:
    """Whole lines, about `size` characters at a time, under the number of the first."""
    while block := opening + text.read(size):
        rest = text.readline(_LINE_CHARACTERS)
        block, opening = block + rest, ""
        following = line + block.count("\n")
        if len(rest) == _LINE_CHARACTERS and not rest.endswith("\n"):
            raise InputError(f"line {following} has over {_LINE_CHARACTERS:,} characters; mend or delete it")
        yield line, block
        line = following


def count_numbers(cells: Iterable[str]) -> int:
    return sum(_NUMBER.fullmatch(cell) is not None for cell in cells)


def _share_of_numbers(sample: list[str], separator: str) -> float:
    """How well `separator` explains the lines: the mean share of cells that are numbers."""
    rows = [split(line, separator) for line in sample]
    shares = [count_numbers(row) / sum(map(bool, row)) for row in rows if len(row) > 1 and any(row)]
    return sum(shares) / max(len(rows), 1)


def _transposed(lines: list[str], separator: str) -> bytes:
    """A table that was saved with one series to a line, turned upright."""
    rows = [split(line, separator) for line in lines[: MAX_COLUMNS + 1]]
    if len(rows) > MAX_COLUMNS:
        raise InputError(
            f"has more than {MAX_COLUMNS} columns and rows; keep only the series that are needed"
        )
    series = [row for row in rows if sum(map(bool, row)) > MAX_COLUMNS]
    if len(series) < 2:
        raise InputError(_NO_TABLE)
    upright = zip_longest(*([cell.replace("\t", " ") for cell in row] for row in series), fillvalue="")
    return "\n".join(map("\t".join, upright)).encode()


def _first_row(head: list[str], separator: str, numeric: list[int]) -> int:
    for start, line in enumerate(head):
        cells = [] if is_blank(line) or is_comment(line) else split(line[:_SAMPLE_CHARACTERS], separator)
        if len(cells) <= numeric[-1] or is_numbering(cells):
            continue
        if all(_NUMBER.fullmatch(cells[index]) or is_missing(cells[index]) for index in numeric):
            return start
    raise InputError(_NO_TABLE)


def _parse(
    block: str, separator: str, decimal: str, width: int
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    # The header sets the width, whatever the block begins with.
    text = separator.join(map(str, range(width))) + "\n" + plain(block)
    if "#" in block:
        # Comments and blank lines stay as empty rows, so that rows keep their line numbers.
        text = re.sub(rf"\n{COMMENT}[^\n]*", "\n", text)
    rows = pd.read_csv(
        # pandas ends a cell at a zero byte, which would leave a plausible number where a disk lost the rest.
        io.BytesIO(text.replace("\0", "?").encode()),
        sep=r"\s+" if separator == " " else separator,
        decimal=decimal,
        usecols=range(width),
        index_col=False,
        skipinitialspace=True,
        skip_blank_lines=False,
        keep_default_na=False,
        na_values=[""],
        low_memory=False,
    ).dropna(how="all")
    return np.array([_floats(cells, decimal) for _, cells in rows.items()]).T, rows.index.to_numpy()


def _floats(cells: pd.Series, decimal: str) -> NDArray[np.float64]:
    if cells.dtype.kind in "iuf":
        return cells.to_numpy(np.float64)
    cells = cells.astype(str).str.strip()
    if cells.head(_SAMPLE_ROWS).str.match(r"\d{4}-\d\d-\d\d[T ]\d\d:").any():
        times = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True)
        return np.asarray((times - pd.Timestamp(0, tz="UTC")).dt.total_seconds(), np.float64)
    if decimal == ",":
        # Swapped, not replaced: among decimal commas a point may group thousands.
        cells = cells.str.translate(str.maketrans(",.", ".,"))
    return pd.to_numeric(cells, errors="coerce").to_numpy(np.float64)
