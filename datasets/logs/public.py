"""Recognising the houses of REDD, UK-DALE and REFIT, and what their columns mean."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .names import appliance_kind, words

_SETS = {"redd": r"redd|low.?freq", "ukdale": r"uk.?dale", "refit": r"refit"}
_NUMBER = re.compile(r"(?:house|building)[ _-]?0*(\d{1,2})(?!\d)", re.IGNORECASE)
_KINDS = {"f": "fridge", "w": "washer", "m": "microwave", "d": "dishwasher", "k": "kettle"}
# Appliance1 to Appliance9 of each house, after the data set's own notes (Murray, Stankovic and Stankovic).
# A dash is any other appliance, or a plug that was shared or moved, or on which the releases' notes differ
# and the readings do not decide.
_REFIT = {
    "1": "fff-wd---",
    "2": "fwd-m--k-",
    "3": "-ff-dw-mk",
    "4": "fffww--mk",
    "5": "f-wd--mk-",
    "6": "fwd--mk--",
    "7": "fff-wd--k",
    "8": "ff-w---mk",
    "9": "fwwd-mk--",
    "10": "--ffwd-m-",
    "11": "ffwd-mk--",
    "12": "f-m------",
    "13": "--wd---mk",
    "15": "f-wd--mk-",
    "16": "ff--wd---",
    "17": "ff-w--m--",
    "18": "fffwwd--m",
    "19": "fw-mk----",
    "20": "ff-wd--mk",
    "21": "f-wd-----",
}
_REFIT_SOLAR = {"3", "11", "21"}


@dataclass(frozen=True)
class House:
    data_set: str  # empty for a user's own
    house: str

    @property
    def name(self) -> str:
        return f"{self.data_set}/{self.house}" if self.data_set else self.house

    @property
    def solar(self) -> bool:
        return self.data_set == "refit" and self.house in _REFIT_SOLAR

    def kind(self, column: str) -> str | None:
        """Which of the five appliances a public set's column or channel holds."""
        if self.data_set == "refit" and (
            match := re.fullmatch(r"appliance ([1-9])", " ".join(words(column)))
        ):
            return _KINDS.get(_REFIT.get(self.house, "-" * 9)[int(match[1]) - 1])
        return appliance_kind(column, freezers=True)


def data_set_in(text: str) -> str:
    found = (
        name for name, pattern in _SETS.items() if re.search(rf"(?<![a-z])({pattern})(?![a-z])", text.lower())
    )
    return next(found, "")


def identify(path: Path, data_set: str = "") -> House:
    """By the path's last three names. `data_set` is what the contents show, if anything."""
    for full in (path.absolute(), path.resolve()):
        names = full.parts[:-4:-1]
        found = data_set or next(filter(None, map(data_set_in, names)), "")
        number = next(filter(None, map(_NUMBER.search, names[:2])), None)
        if found and number:
            return House(found, number[1])
    return House("", own_name(path))


def own_name(path: Path) -> str:
    return path.resolve().name if path.is_dir() else Path(re.sub(r"(?i)\.gz$", "", path.name)).stem


def has_refit_columns(names: Sequence[str]) -> bool:
    return {"unix", "aggregate", *(f"appliance{n}" for n in range(1, 10))} <= {
        name.casefold() for name in names
    }
