"""The one sniffer: a table's separator, its header, and where its rows begin."""

import re
from collections import Counter
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

from ...golden.errors import InputError
from .cells import COMMENT, is_comment, is_missing, split

HEAD_LINES = 1000  # the rows must begin within these
# In order of preference: a comma beside any of the first three is likely a decimal mark.
SEPARATORS = ("\t", ";", "|", ",", " ")
_SAMPLE_ROWS, _TITLE_LINES = 20, 10
_DATUM = re.compile(r"(?i)[-+]?[.,]*\d[\d.,]*(e[-+]?\d+)?( ?k?W?|S)|.*\d:\d\d.*|\d+[-/.]\d+[-/.]\d+")
_NUMBERED = re.compile(rf"(?!{COMMENT}).*\d")
_TIME = re.compile(r"(\S+[ T])?\d\d?:\d\d|^\d{10}")
# What the wrong separator leaves in a cell: a number with the right one, or the halves of two numbers.
_GLUED = re.compile(r"[-+.\d]+[,;]|\d+(e[-+]\d+)? +[-+]?(?!\d{3}$)\d+|.*\d:\d\d.*,.*,.*", re.IGNORECASE)
_RULE = re.compile(r"(?=.*(---|===))[-=+:|,;\s]*")  # drawn under a header
_UNIT = re.compile(r"(?i)[(\[].*[)\]]|[kmμun]?(wh?|va?r?|a|s|hz)|(watt|volt|amp|ampere|sec|second)s?|-|%|°C")
_FAULT = re.compile(r"(?i)(\w+ )?(err(or)?|fail\w*|fault|time ?out|off(line)?|invalid)\W*\d*|no \w+|\?+|--")
_MISFIT = "the header {!r} does not match the {} columns below it; commas in numbers need semicolons"
Knows = Callable[[str], object]  # whether a cell is a name that the reader expects in a header


class TextLayout(NamedTuple):
    separator: str
    names: list[str]  # with their units; empty where there is no header
    header: list[str]  # as its line has them
    below: int  # the index of the first line that is no title, header or row of units
    first: int  # that of the first row with a time or a number
    rows: list[list[str]]  # a few of them
    misfit: str = ""  # the message, if the header has too few cells


def sniff(head: list[str], knows: Knows, *, numbers: bool = True) -> TextLayout:
    """From a file's first lines. In a table without `numbers`, only known names show the header."""
    if not numbers:
        headers = (
            TextLayout(separator, cells, cells, index + 1, index + 1, [])
            for index, line in enumerate(head[:HEAD_LINES] or [""])
            for separator in SEPARATORS[:-1]  # not the space, which names and titles hold
            for cells in [[] if is_comment(line) else split(line, separator)]
        )
        return max(headers, key=lambda layout: _known(layout.names, knows))
    # From the end, to miss the titles, and spread out, to see more than one state of the house.
    spread = head[:: -(len(head) // 50 | 1)] if any(map(_NUMBERED.match, head[-1:])) else reversed(head)
    lines = list(islice(filter(_NUMBERED.match, spread), _SAMPLE_ROWS))
    separator = _separator(lines, head)
    rows = [row for line in lines if _holds_data(row := split(line, separator))]
    if not rows:
        raise InputError(f"no row of readings begins in the first {HEAD_LINES} lines")
    usual = Counter(map(len, rows)).most_common(1)[0][0]
    width = max(_filled(row) for row in rows if len(row) <= usual)
    first = _first_row(head, separator, rows, width, knows)
    # Between spaces, a date and its time are two columns under one name.
    dated = separator == " " and bool(re.match(r"\d+[-/.]\d+[-/.]\d+ \d\d?:", " ".join(rows[0])))
    above = {
        index: _cells(line, separator, width, dated)
        for index, line in enumerate(head[:first])
        if line.strip() and not _RULE.fullmatch(line)
    }
    fitting = {
        index: cells
        for index, cells in reversed(above.items())
        if len(cells) >= width and sum(map(bool, cells)) >= min(width - 1, 2) and not _is_void(cells)
    }
    units = next((index for index, cells in fitting.items() if _gives_units(cells[:width], knows)), -1)
    at = _header({i: cells for i, cells in fitting.items() if i != units} or fitting, head, knows)
    header, stated = fitting.get(at, []), fitting.get(units, []) * (units != at)
    # Rigol ends its header with settings, such as "tInc = 1e-4".
    places = range(max(width, _filled([cell * ("=" not in cell) for cell in header])))
    names = [" ".join([*header[c : c + 1], *filter(_UNIT.fullmatch, stated[c : c + 1])]) for c in places]
    blanks = [i for i in above if i > max(at, units) and not is_comment(head[i])]
    below = next((i for i in blanks if header or _is_void(above[i])), first)
    short = [i for i in blanks if separator == "," and 1 < sum(map(bool, above[i])) <= len(above[i]) < width]
    short = [index for index in short[-1:] if not (header and _holds_data(above[index]))]
    misfit = _MISFIT.format(head[short[0]].strip()[:80], width) if short else ""
    return TextLayout(separator, list(map(str.strip, names)), header, below, first, rows, misfit)


def _filled(cells: list[str]) -> int:
    """How many there are, without the empty ones at the end."""
    return max((column + 1 for column, cell in enumerate(cells) if cell), default=0)


def _holds_data(row: list[str]) -> bool:
    return any(map(_DATUM.fullmatch, row))


def _known(cells: list[str], knows: Knows) -> int:
    return len({cell for cell in cells if not _FAULT.fullmatch(cell) and knows(cell)})


def _is_void(cells: list[str]) -> bool:
    """A row in which the logger had no reading."""
    return all(is_missing(cell) or _FAULT.fullmatch(cell) for cell in cells)


def _separator(lines: list[str], head: list[str]) -> str:
    for separator in SEPARATORS:
        rows = [split(line, separator) for line in lines if separator in line or separator == " "]
        fit = sum(len(row) > 1 and _holds_data(row) and not any(map(_GLUED.fullmatch, row)) for row in rows)
        if 2 * fit >= max(len(lines) - (separator != " "), 1) + (separator == " "):
            # "power" above "230,5" is one column with decimal commas.
            headed = not all("," in line for line in head if line.strip() and not is_comment(line))
            pairs = all(re.fullmatch(r"-?\d+(,\d+)?\s*", line) for line in head if "," in line)
            return SEPARATORS[0] if separator == "," and headed and pairs else separator
    return SEPARATORS[0]


def _first_row(head: list[str], separator: str, rows: list[list[str]], width: int, knows: Knows) -> int:
    """Titles and settings may hold a number or a date too, but not in the column where every row does."""
    data = [(column, cell) for row in rows for column, cell in enumerate(row) if _DATUM.fullmatch(cell)]
    # A row may lack its reading, but not its time.
    counts = Counter(column for column, cell in data if _TIME.search(cell)) or Counter(c for c, _ in data)
    lead = counts.most_common(1)[0][0]
    starts = {cell[0].isalpha() for column, cell in data if column == lead}
    first, headed = None, False
    for index, line in enumerate(head):
        if first is not None and (headed or index > first + _TITLE_LINES):
            break
        row = [] if is_comment(line) else split(line, separator)
        cell = row[lead] if len(row) > lead else "?"
        if not _holds_data(row):
            if len(row) >= width and _known(row, knows):
                first, headed = None, True  # a date or a serial number above the header was a title
        elif (
            first is None
            and (len(row) >= width or _TIME.match(cell))
            and (is_missing(cell) or (_DATUM.fullmatch(cell) and cell[0].isalpha() in starts))
            # pandas heads unnamed columns 0, 1, 2 and so on.
            and not re.fullmatch(r",?0,1(,2(,3(,\d+)*)?)?", ",".join(row))
        ):
            first = index
    return first if first is not None else len(head)


def _cells(line: str, separator: str, width: int, dated: bool) -> list[str]:
    """numpy.savetxt writes whatever header it is given, and "Time (s)" is one name among spaces."""
    line = line.lstrip("#%/ ")
    if separator != " " and len(cells := split(line, separator)) >= width:
        return cells
    splits = {other: split(re.sub(r"\s+(?=[(\[])", "", line), other) for other in SEPARATORS}
    if dated and len(splits[" "]) == width - 1:
        return ["date", *splits[" "]]
    others = splits.values() if separator != "," else []
    return next((cells for cells in others if len(cells) == width), splits[separator][: width - 1])


def _gives_units(cells: list[str], knows: Knows) -> bool:
    names = [cell for cell in cells if cell and not _UNIT.fullmatch(cell)]
    units = sum(map(bool, cells)) - len(names)
    return units > len(names) and not _known(names, knows)


def _header(fitting: dict[int, list[str]], head: list[str], knows: Knows) -> int:
    """The line with most known names, else the nearest. An empty line sets a title off."""
    nearest = next(iter(fitting), -1)
    title = max((i for i in range(nearest) if not head[i].strip()), default=-1) if not spaced(head) else -1
    named = (i for i, cells in fitting.items() if i == nearest or (i > title and not _holds_data(cells)))
    return max(named, key=lambda index: _known(fitting[index], knows), default=-1)


def spaced(head: list[str]) -> bool:
    """Some programs on Windows leave every second line empty."""
    return len(head) > 3 and not any(map(str.strip, head[1::2]))
