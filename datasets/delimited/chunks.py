"""Tables of any length whose cells may be text. The first lines tell the layout; the rest comes in chunks."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import pandas as pd

from ...golden.errors import InputError
from ..contents import check_size, open_contents
from .cells import SEPARATORS, is_blank, is_comment, is_missing, is_numbering, open_text, split

MAX_BYTES = 16 << 30
MAX_COLUMNS = 1000
CHUNK_CELLS = 1 << 19
_HEAD_LINES = 1000  # the rows must begin within these
_LINE_CHARACTERS = 1 << 16
_DATUM = re.compile(
    r"[-+−]?[\d.,]*\d[\d.,]*(e[-+]?\d+)?( ?k?W)?|.*\d:\d\d.*|\d+[-/.]\d+[-/.]\d+", re.IGNORECASE
)
_RULE = re.compile(r"(?=.*(---|===))[-=+:|,;\s]*")  # drawn under a header
_TIME = re.compile(r"(\S+[ T])?\d\d?:\d\d|^\d{10}")
_DATE_THEN_TIME = re.compile(r"\d+[-/.]\d+[-/.]\d+ +\d\d?:\d\d\S*")


@dataclass(frozen=True, eq=False)
class Table:
    path: Path
    separator: str
    names: list[str]  # "column 1" and so on where there is no header
    sample: list[list[str]]  # each column's cells in the first rows
    skip: int  # lines above the first row
    blank_rows: bool  # whether an empty line is a row: in a single column it is an empty cell
    above: list[str]  # the lines above the first that holds a number

    def headed_above(self, line: int) -> "Table":
        """With the header sought above that line, for callers that know the rest to be none."""
        skip, names = _header(self.above[:line], self.separator, self.sample)
        return replace(self, skip=skip, names=names)

    def chunks(
        self, columns: Collection[int], progress: Callable[[float], None] | None = None
    ) -> Iterator[pd.DataFrame]:
        """The given columns as strings, under their indices."""
        with open_contents(self.path, MAX_BYTES) as (stream, fraction):
            text = open_text(stream, errors="replace")
            for _ in range(self.skip):
                text.readline(_LINE_CHARACTERS)
            try:
                for chunk in pd.read_csv(
                    text,
                    sep=r"\s+" if self.separator == " " else self.separator,
                    names=range(len(self.names)),
                    usecols=sorted(columns),
                    index_col=False,
                    dtype=object,
                    na_filter=False,
                    skipinitialspace=True,
                    skip_blank_lines=not self.blank_rows,
                    chunksize=CHUNK_CELLS // max(len(self.names), 2),
                    low_memory=False,
                ):
                    check_size(stream.tell(), MAX_BYTES)
                    yield chunk
                    if progress:
                        progress(fraction())
            except (pd.errors.ParserError, csv.Error) as error:
                raise InputError(f"the table from line {self.skip + 1} on is malformed ({error})") from error


def open_table(path: Path) -> Table:
    with open_contents(path, MAX_BYTES) as (stream, _):
        # Times and numbers are ASCII, so a stray byte in a title or a name does no harm.
        text = open_text(stream, errors="replace")
        head = list(islice(iter(lambda: text.readline(_LINE_CHARACTERS), ""), _HEAD_LINES))
    if any(len(line) >= _LINE_CHARACTERS for line in head):
        raise InputError(f"has lines of over {_LINE_CHARACTERS:,} characters; give each reading a row")
    filled = {index: line for index, line in enumerate(head) if not is_blank(line) and not is_comment(line)}
    separator = _separator(list(filled.values()))
    rows = {index: split(line, separator) for index, line in filled.items()}
    rows = {index: row for index, row in rows.items() if _holds_data(row)}
    if not rows:
        raise InputError(f"no row of readings begins in the first {_HEAD_LINES} lines")
    width = Counter(map(len, reversed(rows.values()))).most_common(1)[0][0]
    if width > MAX_COLUMNS:
        raise InputError(f"has more than {MAX_COLUMNS:,} columns; give each reading a row")
    first = _first_row(rows, width)
    body = [row + [""] * width for index, row in rows.items() if index >= first]
    sample = [[row[column] for row in body] for column in range(width)]
    above = ["\n" if _RULE.fullmatch(line) else line for line in head[:first]]
    skip, names = _header(above, separator, sample)
    # Some programs on Windows leave every second line empty.
    spaced = len(head) > 3 and not any(map(str.strip, head[1::2]))
    return Table(path, separator, names, sample, skip, blank_rows=width == 1 and not spaced, above=above)


def _holds_data(row: list[str]) -> bool:
    return any(_DATUM.fullmatch(cell) for cell in row)


def _separator(lines: list[str]) -> str:
    sample = lines[-20:]
    for separator in SEPARATORS:
        rows = [split(line, separator) for line in sample]
        if 2 * sum(len(row) > 1 and _holds_data(row) for row in rows) >= max(len(rows) - 1, 1):
            # "power" above "230,5" is one column with decimal commas.
            lone = separator == "," and "," not in lines[0] and len(lines) > 1
            if not (lone and all(re.fullmatch(r"-?\d+,\d+\s*", line) for line in lines if "," in line)):
                return separator
            break
    return SEPARATORS[0]


def _first_row(rows: dict[int, list[str]], width: int) -> int:
    """Titles and settings may hold a number or a date too, but not in the column where every row does."""
    last = list(rows.values())[-50:]
    data = [
        (column, cell) for row in last for column, cell in enumerate(row[:width]) if _DATUM.fullmatch(cell)
    ]
    # A row may lack its reading, but not its time.
    counts = Counter(column for column, cell in data if _TIME.search(cell)) or Counter(c for c, _ in data)
    lead = counts.most_common(1)[0][0] if counts else 0
    starts = {row[lead][:1].isalpha() for row in last if len(row) > lead}
    fitting = (
        index
        for index, row in rows.items()
        if len(row) > lead
        and (len(row) >= width or _TIME.match(row[lead]))
        and (not row[lead] or (_DATUM.fullmatch(row[lead]) and row[lead][0].isalpha() in starts))
        and not is_numbering(row)
    )
    return next(fitting, next(iter(rows)))


def _header(above: list[str], separator: str, sample: list[list[str]]) -> tuple[int, list[str]]:
    """The line on which the rows begin, and the columns' names."""
    width = len(sample)
    used = max(column for column, cells in enumerate(sample) if any(cells)) + 1
    skip, found = len(above), []
    for index in reversed(range(len(above))):
        line = above[index]
        cells = split(re.sub(r"\s+(?=[(\[])", "", line) if separator == " " else line, separator)
        if not found and all(map(is_missing, cells)):
            skip = index if line.strip() and len(cells) == width else skip  # rows with no reading
            continue
        cells = split(line.lstrip("#% "), separator) if is_comment(line) else cells
        if (
            separator == " "
            and len(cells) == used - 1
            and _DATE_THEN_TIME.match(f"{sample[0][0]} {sample[1][0]}")
        ):
            cells.insert(0, "date")
        if len(cells) < used or sum(map(bool, cells)) < min(used - 1, 2):
            if not found and sum(map(bool, cells)) > 1 and separator == "," and not is_comment(line):
                raise InputError(
                    f"the header {line.strip()[:80]!r} does not match the {used} columns below it; "
                    "if commas are decimal marks too, save the file with another separator"
                )
            continue
        found.insert(0, cells)
        if not all(
            re.fullmatch(r"[(\[]?(\w{0,3}|watts?|-|%|°C)[)\]]?", cell, re.IGNORECASE) for cell in cells
        ):
            break  # else it may be a row of units, below the names
    names = [
        " ".join(row[column] for row in found[-2:] if column < len(row)).strip() for column in range(width)
    ]
    return skip, [name or ("" if found else f"column {column + 1}") for column, name in enumerate(names)]
