"""Small tables of text with named columns."""

import csv
import re
from collections.abc import Collection, Iterator

from ...golden.errors import InputError
from .cells import is_comment, open_text, plain
from .layout import sniff

_THOUSANDS = re.compile(r"(?<=\d)[ '’](?=\d{3}(?!\d))")


def read_records(
    contents: bytes,
    *,
    required: Collection[str],
    optional: Collection[str] = (),
    faults: list[str] | None = None,  # given one, a bad row is told there and left out
) -> dict[int, dict[str, str]]:
    """Each row's cells by column name, under its line number. Other columns are passed over."""
    lines = list(open_text(contents))
    start, separator, names = find_header(lines, required)
    wanted = [*required, *optional]
    if twice := [name for name in wanted if names.count(name) > 1]:
        raise InputError(f"line {start}: more than one column is named {twice[0]}")

    records = {}
    for line, cells in _rows(lines, start, separator):
        if cells is not None and (not any(cells) or is_comment(cells[0]) or list(map(_key, cells)) == names):
            continue
        given = dict(zip(names, cells or (), strict=False))
        if cells is None:
            fault = f"line {line}: a quote is out of place"
        elif any(cells[len(names) :]):
            fault = f"line {line} has more cells than the header; quote any that hold {separator!r}"
        else:
            fault = next((f"line {line} has no {name}" for name in required if not given.get(name)), None)
        if not fault:
            records[line] = {name: given.get(name, "") for name in wanted}
        elif faults is None:
            raise InputError(fault)
        else:
            faults.append(fault)
    return records


def _rows(lines: list[str], done: int, separator: str) -> Iterator[tuple[int, list[str] | None]]:
    """Each row's last line and its cells. A stray quote gives None, and costs its own line only."""
    while done < len(lines):
        rest = map(lines.__getitem__, range(start := done, len(lines)))
        rows = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for row in rows:
                yield (done := start + rows.line_num), [cell.strip() for cell in row]
        except csv.Error:
            yield (done := done + 1), None


def has_columns(opening: bytes, required: Collection[str]) -> bool:
    """Whether a file that begins so has a header with these."""
    try:
        return bool(find_header(list(open_text(opening)), required))
    except InputError:
        return False


def parse_number(cell: str) -> float:
    if re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", plain(cell)):
        raise InputError(f"{cell!r} is ambiguous; write {cell.replace(',', '')} or {cell.replace(',', '.')}")
    try:
        return float(_THOUSANDS.sub("", plain(cell)).replace(",", "."))
    except ValueError:
        raise InputError(f"{cell!r} is not a plain number") from None


def find_header(lines: list[str], required: Collection[str]) -> tuple[int, str, list[str]]:
    """The number of the first line below the header, from 0; the separator; and the columns' names."""
    layout = sniff(lines, lambda cell: _key(cell) in required, numbers=False)
    if set(required) <= set(names := list(map(_key, layout.names))):
        return layout.first, layout.separator, names
    wanted = (", " if len(required) > 2 else " and ").join(required)
    raise InputError(f"no header row names the columns {wanted}")


def _key(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.casefold())
