"""Telling a log's header from the titles above it and from first rows that hold no number.

The layout alone cannot: "My meter, power, 100" and "power, error, 100" look alike. The words can.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from ..delimited.cells import is_blank, is_comment, is_missing, is_numbering, split
from ..delimited.chunks import Table
from .mains import could_be_mains, is_appliance, is_named
from .names import appliance_kind, parse_name, words
from .times import TIME_NAMES
from .values import NUMERIC

_TITLE_LINES = 10
_NO_NAME = re.compile(r"\d ?k?w$|^\W+$", re.IGNORECASE)  # a reading among words, or only marks
_UNIT = re.compile(r"[(\[].*[)\]]|-|%|°C")
_FAULT = re.compile(
    r"(\w+ )?(err(or)?|fail(ed|ure)?|fault|time ?out|off(line)?|invalid)\W*\d*|no \w+|\?+|--", re.IGNORECASE
)


def under_its_header(table: Table, mains: Sequence[str]) -> Table:
    if table.names == ["column 1"] and table.blank_rows:
        return _below_numbers(table)
    lines = {index: line for index, line in enumerate(table.above) if not is_blank(line)}
    rows = {
        index: split(line.lstrip("#% ") if is_comment(line) else line, table.separator)
        for index, line in lines.items()
    }
    # Upwards, through what may be rows, to a line that surely names the columns.
    passed: list[int] = []
    for index, cells in reversed(rows.items()):
        if is_comment(lines[index]):
            if _is_header(cells, mains) or len(cells) >= len(table.names) > 1:
                break
            continue
        if _is_header(cells, mains) and len(cells) >= len(table.names) - 1:
            if passed and table.blank_rows and index + 1 not in lines:
                break  # an empty line sets a title off
            return replace(table.headed_above(index + 1), skip=passed[-1] if passed else table.skip)
        if not _may_be_row(cells, len(table.names)):
            break
        passed.append(index)
    faults = list(takewhile(lambda index: _is_fault(rows[index]), passed))
    return table.headed_above(faults[-1]) if faults else table


def _is_header(cells: list[str], mains: Sequence[str]) -> bool:
    return any(_names_power(cell) or any(is_named(cell, given) for given in mains) for cell in cells)


def _names_power(cell: str) -> bool:
    """As "Heat pump (kW)" and "mains" do, and the title "Power log" does not."""
    if _FAULT.fullmatch(cell) or NUMERIC.match(cell) or _NO_NAME.search(cell):
        return False
    name = parse_name(cell)
    measured = name.quantity == "power" and (name.watts_per_unit or words(cell)[-1] not in name.subject)
    return bool(measured or appliance_kind(cell) or (could_be_mains(cell) and not is_appliance(cell)))


def _is_fault(cells: list[str]) -> bool:
    others = [cell for cell in cells if not _FAULT.fullmatch(cell)]
    return len(others) < len(cells) and all(is_missing(cell) or NUMERIC.match(cell) for cell in others)


def _may_be_row(cells: list[str], width: int) -> bool:
    if any(_UNIT.fullmatch(cell) for cell in cells):
        return False
    if width == 1:
        return _is_fault(cells) or bool(_NO_NAME.search(cells[0])) or not parse_name(cells[0]).quantity
    if is_numbering(cells) or any(TIME_NAMES & set(words(cell)) for cell in cells):
        return False
    repeated = len(cells) > 1 and len(set(cells)) == 1
    return repeated or _is_fault(cells) or any(map(NUMERIC.match, cells)) or all(map(is_missing, cells))


def _below_numbers(table: Table) -> Table:
    """Above a single column, a date or a serial number looks like a first row and hides the header."""
    lines = [cell.strip() for cell in next(table.chunks({0}))[0]]
    headers = [
        index
        for index, line in enumerate(lines[:_TITLE_LINES])
        if not re.search(r"\d|^#", line)
        and not _FAULT.fullmatch(line)
        and (parse_name(line).quantity == "power" or line.casefold() in ("mains", "aggregate", "value"))
    ]
    if not headers:
        return table
    first = next((index for index in range(headers[-1] + 1, len(lines)) if lines[index]), None)
    if first is None:
        return table
    sample = [line for line in lines[first : first + len(table.sample[0])] if NUMERIC.match(line)]
    return replace(table, names=[lines[headers[-1]]], sample=[sample or [""]], skip=table.skip + first)
