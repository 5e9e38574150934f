"""Recognising the houses of REDD, UK-DALE and REFIT, and what their columns mean."""

import re
from pathlib import Path
from typing import NamedTuple

from ...golden.errors import InputError
from .names import appliance_kind, words

_SETS = {"redd": r"redd", "ukdale": r"uk.?dale", "refit": r"refit"}
_NUMBER = re.compile(r"(?:house|building)[ _-]?0*(\d{1,2})(?!\d)", re.IGNORECASE)
_BARE = re.compile(r"h?0*([1-9]\d?)(?![a-z\d]|[-.]\d\d?[-.]\d)")  # neither "6s" nor a date
_AFTER_SET = re.compile(rf"(?<![a-z])(?:{'|'.join(_SETS.values())})[ _-]?{_BARE.pattern}")
_KINDS = {kind[0]: kind for kind in ("fridge", "washer", "microwave", "dishwasher", "kettle", "tumble_dryer")}
# Appliance1 to Appliance9 of each house, after the data set's own notes (Murray, Stankovic and Stankovic).
# A dash is any other appliance, or a plug that was shared or moved, or that the notes leave in doubt.
_PLUGS = """
     1:ffftwd---   2:fwd-m--k-   3:-fftdw-mk   4:fffww--mk   5:f-wd--mk-   6:fwd--mk--   7:ffftwd--k
     8:fftw---mk   9:fwwd-mk--  10:--ffwd-m-  11:ffwd-mk--  12:f-m------  13:--wd---mk  15:ftwd--mk-
    16:ff--wd---  17:fftw--m--  18:fffwwd--m  19:fw-mk----  20:fftwd--mk  21:ftwd-----
"""
_REFIT = dict(re.findall(r"(\d+):(\S+)", _PLUGS))
REFIT_COLUMNS = {"unix", "aggregate", *(f"appliance{n}" for n in range(1, 10))}
SOLAR_HOUSES = {"refit/3", "refit/11", "refit/21"}


class HouseName(NamedTuple):
    data_set: str  # empty for a user's own
    house: str

    @property
    def name(self) -> str:
        return f"{self.data_set}/{self.house}" if self.data_set else self.house

    def kind(self, column: str) -> str | None:
        """Which of the six appliances a public set's column or channel holds."""
        match = re.fullmatch(r"appliance ([1-9])", " ".join(words(column)))
        if self.data_set == "refit" and match:
            return _KINDS.get(_REFIT.get(self.house, "-" * 9)[int(match[1]) - 1])
        return appliance_kind(column, freezers=True)


def data_set_in(*names: str) -> str:
    """The first name that mentions any decides. A wrong guess could put a test house into training."""
    for name in names:
        mention = r"(?<![a-z]){}(?=house|building|h\d|[^a-z]|$)"
        found = [each for each, pattern in _SETS.items() if re.search(mention.format(pattern), name.lower())]
        if len(found) > 1:
            remedy = f"put the one that this is into its own name, as in {found[0]}_house_2"
            raise InputError(f"{name!r} names both {found[0]} and {found[1]}; {remedy}")
        if found:
            return found[0]
    # The folder in which REDD comes.
    return "redd" if any(re.search(r"(?<![a-z])low.?freq(?![a-z])", name.lower()) for name in names) else ""


def identify(path: Path, data_set: str = "") -> HouseName:
    """By the path's last three names. `data_set` is what the contents show, if anything."""
    for full in (path.absolute(), path.resolve()):
        names = [name.lower() for name in full.parts[:-4:-1]]
        spelled = [match for name in names[:2] if (match := _NUMBER.search(name))]
        short = [match for name in names[:2] if (match := _AFTER_SET.search(name))]
        bare = [match for name in reversed(names[:2]) if (match := _BARE.match(name))]
        numbers = spelled + short + bare
        # Contents alone do not make a bare number a house's.
        if numbers and (found := (data_set if spelled else "") or data_set_in(*names)):
            return HouseName(data_set or found, numbers[0][1])
    return HouseName("", own_name(path))


def own_name(path: Path) -> str:
    return path.resolve().name if path.is_dir() else Path(re.sub(r"(?i)\.gz$", "", path.name)).stem
