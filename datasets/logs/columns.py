"""What each column of a text log is for: times, labels, a unit, or readings."""

import re

from ..delimited.cells import is_missing
from .hints import Hints
from .mains import is_surely_power
from .names import parse_name, words
from .table import LogTable
from .times import find_times
from .values import holds_numbers

_UNIT = re.compile(r"(?i)[km]?(w|wh|va|var|v|a)|hz|%|°c|")
# A series of a few rows does not show in the data, so these names alone make a label.
_ENTITY = re.compile(r"(entity|statistic)( id)?|field|sensor|topic|metric|channel|device|name")
_QUANTITIES = {case(word) for word in ("voltage", "current", "energy") for case in (str.lower, str.title)}
_IDENTIFIES = re.compile(r"\b(phase|ch|channel|circuit|device|meter|sensor|node|ct|house)\b|id\b")
_CALENDAR = re.compile(r"\b(sec|seconds?|min|minutes?|hours?|day|ms|zone|timezone|tz|dst|offset)\b")
_CODE = re.compile(r"\d+(\.0)?|\d+\.\d+\.\d+|\w*[^\W\d].*")  # 12, OBIS's 16.7.0, 0x1A, or a name among them
EXPORTS = r"(?i)\s*(export(ed|ing)?|fee?d[ _-]?in|einspeisung|returned|to[ _-]?grid|out|reverse)\s*"
_FLOW = r"(?im)\b(import|export|bezug|einspeisung|delivered|from.grid|dir(ection)?$|flow|richtung)"
_MOST_WATCHED, _MOST_NUMBERS = 8, 64


class Columns:
    def __init__(self, table: LogTable, hints: Hints) -> None:
        clock, taken = find_times(table, hints)
        # Beside --interval, a column of plain numbers may only count the rows.
        self.clock = None if clock and not clock.dated and hints.interval else clock
        keys = {c: " ".join(words(name)) for c, name in enumerate(table.names) if c not in taken}
        cells = {column: set(table.sample[column]) for column in keys}
        self.texts = texts = [column for column in keys if not holds_numbers(cells[column])]
        units = [c for c in texts if re.fullmatch(r"units?( of measurement)?|uom", keys[c])]
        powers = [c for c in texts if cells[c] & {"W", "kW", "Wh", "kWh"}]
        self.unit = [*units, *(c for c in powers if all(map(_UNIT.fullmatch, cells[c])))][:1]
        self.changes_only = {"entity id", "state"} <= set(keys.values())
        self.labels = [c for c in texts if _ENTITY.fullmatch(keys[c]) or cells[c] & _QUANTITIES]
        fewest = 1 if self.clock or self.changes_only else 2
        self.labels = [column for column in self.labels if len(cells[column] - {""}) >= fewest]
        free = [column for column in keys if column not in self.labels + self.unit]
        self.direction = [c for c in free if c in texts and re.search(_FLOW, "\n".join({keys[c]} | cells[c]))]
        named = [c for c in free if keys[c] and (table.layout.header or any(cells[c]))]
        idle = [c for c in texts if parse_name(keys[c]).quantity == "power" or all(map(is_missing, cells[c]))]
        self.readings = [column for column in named if column not in texts or column in idle]
        if self.labels:
            states = [c for c in named if keys[c] in ("state", "value")]
            self.readings = [c for c in states if c in self.readings or len(states) == 1][:1] or self.readings
        # Any other column of text may prove to be a label, and so may one of a few whole numbers.
        counting = [c for c in free if cells[c] == {str(n + 1) for n in range(len(cells[c]))}]
        counting += [c for c in free if not parse_name(keys[c]).quantity and _is_polled(table.sample[c])]
        self.identifying = [c for c in free if c in texts + counting or _IDENTIFIES.search(keys[c])]
        watched = [c for c in free if not is_surely_power(keys[c]) and not _CALENDAR.search(keys[c])]
        watched = [c for c in watched if c in texts or _may_number(table.sample[c], c in self.identifying)]
        watched.sort(key=lambda column: (column not in texts, column not in self.identifying))
        # The readings whose jumps show that series are mixed.
        ranks = [(is_surely_power(keys[column]), column not in watched, column) for column in self.readings]
        self.probe = max(ranks, default=[0])[-1]
        self.watched = [column for column in watched if column != self.probe][:_MOST_WATCHED]

    def add_labels(self, found: list[int]) -> None:
        """Numbers beside a text mostly say the same again. If they do not, the next pass finds them."""
        self.labels += [column for column in found if column in self.texts] or found[:1]
        self.readings = [column for column in self.readings if column not in self.labels]
        self.watched = [column for column in self.watched if column not in self.labels]
        self.direction = [column for column in self.direction if column not in self.labels]


def _is_polled(cells: list[str]) -> bool:
    """Whether a few addresses come in strict rotation. A heartbeat or a count of packets passes through 0."""
    repeats = sum(map(str.__eq__, cells, cells[(count := len(set(cells))) :]))
    return 1 < count <= 8 and ("0" not in cells or count == 3) and repeats > 0.9 * len(cells)


def _may_number(cells: list[str], named: bool) -> bool:
    """Whether they are a few codes that come in blocks, or change from row to row."""
    kinds, runs = set(cells), 1 + sum(map(str.__ne__, cells, cells[1:]))
    few = len(kinds) <= _MOST_NUMBERS and all(map(_CODE.fullmatch, kinds)) and not any(map(is_missing, kinds))
    return few and (named or runs == len(kinds) or 8 * runs > len(cells))
