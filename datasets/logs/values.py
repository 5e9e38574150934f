"""One column's cells as numbers, however they are spelled."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from ...golden.errors import InputError
from ..delimited.cells import plain
from .hints import WATTS_PER_UNIT
from .log import Watts

NUMERIC = re.compile(r"[-+−.,]*\d")  # how a number begins
_NUMBER = re.compile(r"([-+]?[\d.,]*\d[.,]?(?:e[-+]?\d+)?)(k?w)?")
_GROUPED = re.compile(r"[-+]?[1-9]\d?[.,]\d{3}")  # 1.234 may be one or a thousand
_SPACING = re.compile(r"[\s'’]")
_SWAP = str.maketrans(",.", ".,")
_MAX_VALUE = 1e30  # fits a float32, and is later left out as no house's power


class Values:
    """Keeps what the cells have shown so far: the decimal mark, a unit, and how many made no sense."""

    def __init__(self, name: str, separator: str, usual_decimal: str) -> None:
        self.name, self._separator, self._usual_decimal = name, separator, usual_decimal
        self._decimal = ""
        self.in_watts = False  # whether the cells bring their own unit, which has been applied
        self.unreadable, self.example = 0, ""

    def parse(self, cells: pd.Series) -> Watts:
        codes, uniques = pd.factorize(cells.to_numpy(), use_na_sentinel=False)
        texts = np.asarray(uniques, object)
        self._decimal = self._decimal or self._find_decimal(list(map(str, texts[:5000])))
        # Swapped, not replaced: among decimal commas a point groups thousands.
        pointed = [str(text).translate(_SWAP) for text in texts] if self._decimal == "," else texts
        numbers = np.array(pd.to_numeric(np.asarray(pointed, object), errors="coerce"), np.float64)
        unreadable = np.zeros(len(texts), bool)
        for index in np.flatnonzero(np.isnan(numbers)):
            text = str(texts[index])
            numbers[index] = self._number(text)
            # Words such as "unavailable" are no reading; only a cell with digits can have been misread.
            if (
                np.isnan(numbers[index])
                and re.search(r"\d", text)
                and not text.startswith("#")
                and text != self.name
            ):
                unreadable[index], self.example = True, self.example or text
        self.unreadable += int(unreadable[codes].sum())
        numbers[np.isinf(numbers)] = np.nan
        return numbers.clip(-_MAX_VALUE, _MAX_VALUE).astype(np.float32)[codes]

    def _number(self, text: str) -> float:
        if not (match := _NUMBER.fullmatch(_bare(text))):
            return np.nan
        digits, unit = match.groups()
        grouping = "." if self._decimal == "," else ","
        if re.search(rf"[{grouping}](?!\d{{3}}(\D|$))", digits):
            return np.nan
        try:
            number = float(digits.replace(grouping, "").replace(",", "."))
        except ValueError:
            return np.nan
        self.in_watts |= unit is not None
        return number * WATTS_PER_UNIT[unit or "w"]

    def _find_decimal(self, texts: list[str]) -> str:
        matches = _matches(texts)
        marked = [match[1] for match in matches if re.search(r"[.,]", match[1])]
        if not marked:
            return ""
        if mark := clear_decimal(texts) or self._usual_decimal:
            return mark
        mark = "," if "," in marked[0] else "."
        if any(match[2] == "kw" for match in matches) or (mark, self._separator) == (".", ","):
            return mark
        whole = [abs(float(match[1])) for match in matches if re.fullmatch(r"[-+]?\d+", match[1])]
        if whole and 50 <= max(whole) < 1000:  # 998, 999, 1,000: the mark comes just where thousands begin
            return "." if mark == "," else ","
        if mark == "," and self._separator != ";":
            raise InputError(
                f"{marked[0]!r} in {self.name!r} may have a decimal comma or be in thousands; "
                "save the numbers with a decimal point and without grouping"
            )
        return mark


def clear_decimal(cells: Iterable[str]) -> str:
    """The decimal mark, if any cell shows it beyond doubt."""
    numbers = [match[1] for match in _matches(cells)]
    clear = [text for text in numbers if re.search(r"[.,]", text) and not _GROUPED.fullmatch(text)]
    commas = sum(text.rfind(",") > text.rfind(".") for text in clear)
    return "" if not clear else "," if 2 * commas > len(clear) else "."


def _matches(cells: Iterable[str]) -> list[re.Match[str]]:
    return [match for cell in cells if (match := _NUMBER.fullmatch(_bare(cell)))]


def _bare(text: str) -> str:
    return _SPACING.sub("", plain(text)).casefold()
