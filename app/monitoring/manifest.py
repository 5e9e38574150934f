"""Edits a labelled set's manifest, which its owner may have edited too."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ...datasets.contents import naming, read_contents
from ...datasets.delimited.cells import is_comment, open_text, plain, split
from ...datasets.delimited.records import find_header
from ...golden.files import replacing_durably

_REQUIRED = ("file", "appliance")
_FORMULA_SIGNS = ("=", "+", "-", "@")


def as_text(name: str) -> str:
    """A cell that no spreadsheet takes for a formula, and that stays on one line."""
    name = " ".join(name.split())
    return f"'{name}" if plain(name).startswith(_FORMULA_SIGNS) else name


class Manifest:
    """The lines of the manifest at `path`, or of a new one. Those of `columns` that it lacks are added.

    A line that is not changed keeps its text, and new rows follow the header's order and separator.
    """

    def __init__(self, path: Path, columns: Sequence[str]) -> None:
        self._path, self._changed = path, False
        with naming(path):
            lines = list(open_text(read_contents(path))) if path.exists() else [",".join(columns)]
            self._first, self._separator, self._names = find_header(lines, _REQUIRED)
        self._lines = [line.removesuffix("\n") for line in lines]
        if missing := [name for name in columns if name not in self._names]:
            header = split(self._lines[self._first - 1], self._separator)
            self._lines[self._first - 1] = self._joined([*header, *missing])
            self._names += missing

    def rows(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Each line's number, and its cells by column. A column that the line does not reach is empty."""
        for number in range(self._first, len(self._lines)):
            if any(cells := self._cells(number)) and not is_comment(cells[0]):
                yield number, dict(zip(self._names, cells, strict=False))

    def change(self, number: int, changes: Mapping[str, str]) -> None:
        cells = self._cells(number)
        for name, cell in changes.items():
            cells[self._names.index(name)] = cell
        # A line that ends within quotes is part of a longer row, which must not be cut.
        if cells != self._cells(number) and self._lines[number].count('"') % 2 == 0:
            self._lines[number], self._changed = self._joined(cells), True

    def append(self, row: Mapping[str, str]) -> None:
        self._lines.append(self._joined([row.get(name, "") for name in self._names]))
        self._changed = True

    def save(self) -> None:
        """Writes only if a row has changed."""
        if self._changed:
            text = "".join(f"{line}\n" for line in self._lines)
            with replacing_durably(self._path) as file:
                # Excel reads UTF-8 only after a byte-order mark.
                file.write(text.encode("ascii" if text.isascii() else "utf-8-sig"))

    def _cells(self, number: int) -> list[str]:
        cells = split(self._lines[number], self._separator)
        return cells + [""] * (len(self._names) - len(cells))

    def _joined(self, cells: Sequence[str]) -> str:
        line = io.StringIO()
        csv.writer(line, delimiter=self._separator).writerow(cells)
        return line.getvalue().removesuffix("\r\n")
