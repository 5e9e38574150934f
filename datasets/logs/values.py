"""One column's cells as numbers, however they are spelled."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from ...golden.errors import InputError
from .log import Watts

WATTS_PER_UNIT = {"mW": 1e-3, "w": 1.0, "W": 1.0, "MW": 1e6} | dict.fromkeys(("kW", "kw", "KW", "Kw"), 1e3)
_NUMBER = re.compile(r"([-+]?[.,]*\d[\d.,]*(?:e[-+]?\d+)?)(k?w?)")
_GROUPED = re.compile(r"[-+]?[1-9]\d?[.,]\d{3}")  # 1.234 may be one or a thousand
_SWAP = str.maketrans(",.", ".,")
_MAX_VALUE = 1e30  # fits a float32, and is later left out as no house's power


class Losses:
    """Cells that made no sense."""

    count, example = 0, ""

    def add(self, count: int, example: str) -> None:
        self.count, self.example = self.count + count, self.example or example[:40]

    def check(self, rows: int, what: str, remedy: str) -> list[str]:
        """A power cut garbles a line or two, which gets a note. More is a spelling that is not understood."""
        if self.count > max(2, rows // 1000):
            raise InputError(f"cannot read {self.count:,} {what}, such as {self.example!r}; {remedy}")
        return [f"left out {self.count} unreadable {what}, such as {self.example!r}"] * bool(self.count)


class Values:
    """Keeps what the cells have shown so far: the decimal mark, a unit, and how many made no sense."""

    def __init__(self, name: str, separator: str, usual_decimal: str, bare: float) -> None:
        self.name, self._separator, self._usual_decimal = name, separator, usual_decimal
        self.unit: float | None = None  # once a cell brings its own: that of `bare` numbers, which all are in
        self._decimal, self._bare, self.losses = "", bare, Losses()

    def parse(self, cells: pd.Series, unit: str = "") -> Watts:
        """`unit` is what a column of units says of these cells."""
        numbers = cells.to_numpy(np.float64) if cells.dtype.kind in "iuf" else self._spelled(cells)
        self.unit = 1.0 if unit in WATTS_PER_UNIT else self.unit
        numbers = np.where(np.isinf(numbers), np.nan, numbers.clip(-_MAX_VALUE, _MAX_VALUE))
        return (numbers * WATTS_PER_UNIT.get(unit, 1)).astype(np.float32)

    def _spelled(self, cells: pd.Series) -> np.ndarray:
        codes, uniques = pd.factorize(cells.to_numpy(), use_na_sentinel=False)
        texts, counts = np.array(list(map(str, uniques)), object), np.bincount(codes)
        self._decimal = self._decimal or self._find_decimal(list(texts[:5000]))
        # Swapped, not replaced: among decimal commas a point groups thousands.
        pointed = [text.translate(_SWAP) for text in texts] if self._decimal == "," else texts
        numbers = np.array(pd.to_numeric(np.asarray(pointed, object), errors="coerce"), np.float64)
        for index in np.flatnonzero(np.isnan(numbers)):
            numbers[index] = self._number(text := texts[index])
            # Words such as "unavailable" are no reading; only a cell with digits can have been misread.
            if np.isnan(numbers[index]) and re.search(r"\d", text) and not text.startswith("#"):
                self.losses.add(int(counts[index]), text)
        return numbers[codes]

    def _number(self, text: str) -> float:
        if not (match := next(_matches([text]), None)):
            return np.nan
        digits, unit = match.groups()
        digits = digits.translate(_SWAP) if self._decimal == "," else digits
        if re.search(r",(?!\d{3}(\D|$))|\..*[.,]", digits):
            return np.nan
        self.unit, per = (self._bare, self._bare) if unit.endswith("w") else (self.unit, 1)
        # Grafana writes 2,620 as "2.62 K".
        return float(digits.replace(",", "")) * (1000 if unit.startswith("k") else 1) / per

    def _find_decimal(self, texts: list[str]) -> str:
        matches = list(_matches(texts))
        marked = [match[1] for match in matches if re.search(r"[.,]", match[1])]
        if (mark := clear_decimal(texts) or self._usual_decimal) or not marked:
            return mark * bool(marked)
        mark = "," if "," in marked[0] else "."
        if any(match[2].startswith("k") for match in matches) or (mark, self._separator) == (".", ","):
            return mark
        whole = [abs(float(match[1])) for match in matches if re.fullmatch(r"[-+]?\d+", match[1])]
        if whole and 50 <= max(whole) < 1000:  # 998, 999, 1,000: the mark comes just where thousands begin
            return "." if mark == "," else ","
        if mark == "," and self._separator != ";":
            cause = f"{marked[0]!r} in {self.name!r} may have a decimal comma or be in thousands"
            raise InputError(f"{cause}; save the numbers with a decimal point and without grouping")
        return mark


def clear_decimal(cells: Iterable[str]) -> str:
    """The decimal mark, if any cell shows it beyond doubt."""
    numbers = [match[1] for match in _matches(cells)]
    clear = [text for text in numbers if re.search(r"[.,]", text) and not _GROUPED.fullmatch(text)]
    commas = sum(text.rfind(",") > text.rfind(".") for text in clear)
    return "" if not clear else "," if 2 * commas > len(clear) else "."


def holds_numbers(cells: Iterable[str]) -> bool:
    return any(match[1].count(".") < 3 for match in _matches(cells))  # an IP address has three


def _matches(cells: Iterable[str]) -> Iterator[re.Match[str]]:
    return filter(None, (_NUMBER.fullmatch(re.sub(r"[\s'’]", "", cell).casefold()) for cell in cells))
