"""Long tables in which every column is wanted as numbers."""

import io
import re
from collections.abc import Callable, Iterator
from itertools import islice, zip_longest
from typing import BinaryIO, NamedTuple, TextIO

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...golden.errors import InputError
from .cells import open_text, plain, split
from .chunks import LINE_CHARACTERS, parse, read_blocks, read_head
from .layout import HEAD_LINES, Knows, TextLayout, sniff

MAX_COLUMNS = 64
_DATE_AND_HOUR = r"\d{4}-\d\d-\d\d[T ]\d\d:"
_ZONELESS = _DATE_AND_HOUR + r"[\d:.,]+"
_NO_TABLE = f"no table with two or more columns of numbers begins in the first {HEAD_LINES} lines"


class Numbers(NamedTuple):
    """A block of rows."""

    layout: TextLayout
    preamble: list[str]  # the lines above the table's numbers: titles, settings, names, units
    values: NDArray[np.float64]  # rows × columns; NaN for other text; ISO 8601 times as Unix seconds
    locate: Callable[[int], str]  # where the user finds a row
    zoneless: bool  # whether it has ISO 8601 times that name no time zone, and so were read as UTC


def read_numbers(stream: BinaryIO, whole: Callable[[], bytes], knows: Knows) -> Iterator[Numbers]:
    """`whole` gives all the bytes at once, which only a table with one series to a line needs."""
    with open_text(stream) as text:
        head = read_head(text)
        if max(map(len, head), default=0) >= LINE_CHARACTERS:
            text = open_text(whole())
            head = list(map(plain, islice(text, HEAD_LINES)))
        layout = sniff([line[:4096] for line in head], knows)
        if len(layout.names) > MAX_COLUMNS:
            text = _transposed(head, layout.separator)
            layout = sniff(head := read_head(text), knows)
        if (width := len(layout.names)) < 2:
            raise InputError(_NO_TABLE)
        commas = any(re.fullmatch(r"(?i)[-+]?\d*,\d+(e.?\d+)?", cell) for row in layout.rows for cell in row)
        for line, block in read_blocks(text, head, layout.first, width):
            chunk = parse(line, block, layout, set(range(width)), mark="," if commas else ".")
            chunk = chunk._replace(cells=chunk.cells.dropna(how="all"))
            values = np.array([floats(cells, commas) for _, cells in chunk.cells.items()]).T
            first_row = chunk.cells[:1].to_numpy().flat
            zoneless = any(re.fullmatch(_ZONELESS, str(cell).strip()) for cell in first_row)
            yield Numbers(layout, head[: layout.first], values, chunk.locate, zoneless)


def _transposed(lines: list[str], separator: str) -> TextIO:
    """A table that was saved with one series to a line, turned upright."""
    rows = (split(line, separator) for line in lines if not line.startswith("#"))
    series = list(islice((row for row in rows if sum(map(bool, row)) > MAX_COLUMNS), MAX_COLUMNS + 1))
    if len(series) > MAX_COLUMNS:
        raise InputError(f"has more than {MAX_COLUMNS} columns and rows; keep only what is needed")
    if len(series) < 2:
        raise InputError(_NO_TABLE)
    upright = zip_longest(*([cell.replace("\t", " ") for cell in row] for row in series), fillvalue="")
    return io.StringIO("\n".join(map("\t".join, upright)) + "\n")


def floats(cells: pd.Series, commas: bool | None = None) -> NDArray[np.float64]:
    if cells.dtype.kind in "iuf":
        return cells.to_numpy(np.float64)
    cells = cells.astype(str).str.strip()
    if cells.head(20).str.match(_DATE_AND_HOUR).any():
        times = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True)
        return np.asarray((times - pd.Timestamp(0, tz="UTC")).dt.total_seconds(), np.float64)
    if cells.str.contains(",").any() if commas is None else commas:
        # Swapped, not replaced: among decimal commas a point may group thousands.
        cells = cells.str.translate(str.maketrans(",.", ".,"))
    return pd.to_numeric(cells, errors="coerce").to_numpy(np.float64)
