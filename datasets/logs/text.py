"""CSV logs: a column for each quantity, or a row for each entity's reading as Home Assistant writes them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...golden.errors import InputError
from ...golden.transformer.appliances import READING_SECONDS
from ..delimited.cells import COMMENT, is_missing
from ..delimited.chunks import MAX_COLUMNS, Table
from .assemble import Channel, Readings
from .header import under_its_header
from .hints import WATTS_PER_UNIT, Hints
from .mains import choose_mains, could_be_mains, is_appliance, is_named, is_same_meter
from .names import appliance_key, parse_name, words
from .progress import Progress
from .public import House
from .series import SECOND, Series, Spool, Times
from .span import Span, check_interval, check_length, find_span
from .times import NO_TIME, TimeColumn, find_times
from .values import NUMERIC, Values, clear_decimal

_ENTITY = (
    "entity id",
    "statistic id",
    "entity",
    "field",
    "sensor",
    "topic",
    "metric",
    "channel",
    "device",
    "name",
)
_STATE = ("state", "value")
_UNIT = ("unit", "unit of measurement")


@dataclass(frozen=True, eq=False)
class _Column:
    values: Values
    series: Series


class TextReader:
    def __init__(self, table: Table, house: House, hints: Hints, spool: Spool) -> None:
        table = under_its_header(table, hints.mains)
        self._table, self._house, self._hints, self._spool = table, house, hints, spool
        self._clock, taken = find_times(table, hints.day_first)
        if self._clock and not self._clock.dated and hints.interval:
            self._clock = None  # the column may only count the rows
        keys = [" ".join(words(name)) for name in table.names]
        textual = {
            keys[c]: c for c, cells in enumerate(table.sample) if re.search(r"[^\W\d]{2}", "".join(cells))
        }
        self._entity = next((textual[key] for key in _ENTITY if key in textual), None)
        if self._entity is not None and self._clock is None:
            if len(set(table.sample[self._entity])) > 1 or keys[self._entity] == "entity id":
                raise InputError("has a row for each entity's reading but no times; export them too")
            self._entity = None
        self._unit = next((keys.index(key) for key in _UNIT if key in keys), None)
        self._changes_only = (
            self._entity is not None and keys[self._entity] == "entity id" and "state" in keys
        )
        self._numeric = {
            column: name
            for column, name in enumerate(table.names)
            if column not in {*taken, self._entity, self._unit} and name and _may_hold_numbers(table, column)
        }
        if self._entity is not None and (states := [keys.index(key) for key in _STATE if key in keys]):
            self._numeric = {states[0]: ""}
        self._decimal = clear_decimal(cell for column in self._numeric for cell in table.sample[column][:100])
        self._columns: dict[str, _Column] = {}
        self._rows = self._bad_times = 0
        self._bad_time = ""

    def read(self, *, appliances: bool, progress: Progress = None) -> Readings:
        if self._entity is None:
            names = list(self._numeric.values())
            signs = self._choose(names)
            keys = self._appliance_keys(names, signs) if appliances else {}
            self._read_wide({*signs, *keys}, progress)
        else:
            names = self._read_long(appliances, progress)
            signs = self._choose(names)
            keys = self._appliance_keys(names, signs) if appliances else {}

        grouped: dict[str, list[Channel]] = {}
        for name, key in keys.items():
            grouped.setdefault(key, []).append(self._channel(name))
        mains = [self._channel(name, sign) for name, sign in signs.items()]
        notes = self._check_losses([*signs, *keys])
        plain = [parse_name(name).subject for name in signs] in ([("mains",)], [("aggregate",)])
        if -1 in signs.values() or (len(names) > 1 and not self._hints.mains and not plain):
            terms = " ".join(f"{'+' if sign > 0 else '-'} {name!r}" for name, sign in signs.items())
            notes.append(f"took {terms.removeprefix('+ ')} as the mains")
        left_out = [name for name in names if appliances and name not in signs and name not in keys]
        if clock := self._clock:
            return Readings(
                mains, grouped, clock.zone, clock.dated, None, self._changes_only, notes, left_out
            )
        interval = self._interval()
        span = Span(0, round((self._rows - 1) * interval * SECOND), interval)
        return Readings(mains, grouped, dated=False, span=span, notes=notes, left_out=left_out)

    def read_only_column(self, progress: Progress = None) -> Series:
        if self._clock is None or not self._numeric:
            raise InputError("needs a time and a power on each line")
        name = next(iter(self._numeric.values()))
        self._read_wide({name}, progress)
        self._check_losses([name])
        return self._columns[name].series

    def _choose(self, names: Sequence[str]) -> dict[str, int]:
        try:
            return choose_mains(names, self._hints.mains, unit_given=self._hints.unit is not None)
        except InputError:
            # No choice of column mends a log that is too coarse, so that is said first.
            self._check_any_interval()
            raise

    def _check_any_interval(self) -> None:
        if self._clock is None:
            return
        series = max(
            (column.series for column in self._columns.values()), key=len, default=Series(self._spool)
        )
        if self._entity is None:
            times, _ = next(self._timed_chunks(set(), None))
            series.append(times, np.zeros(len(times), np.float32))
        if sum(map(len, series.times())) > 1:
            find_span([series], statistics_first=self._changes_only)

    def _appliance_keys(self, names: Sequence[str], mains: dict[str, int]) -> dict[str, str]:
        names = [name for name in names if name not in mains]
        if self._house.data_set:
            return {name: kind for name in names if (kind := self._house.kind(name))}
        loads = [n for n in names if is_appliance(n) and not any(is_same_meter(n, part) for part in mains)]

        # A plug's apparent power, or its state, must not be added to its power.
        def doubt(name: str) -> tuple[bool, bool, int]:
            return parse_name(name).apparent, not parse_name(name).quantity, len(words(name))

        best: dict[tuple[str, ...], str] = {}
        for name in sorted(loads, key=doubt):
            best.setdefault(parse_name(name).subject, name)
        return {name: appliance_key(name) for name in loads if name in best.values()}

    def _read_wide(self, names: set[str], progress: Progress) -> None:
        wanted = {column: name for column, name in self._numeric.items() if name in names}
        if len(wanted) > len(names):
            twice = next(name for name in names if list(wanted.values()).count(name) > 1)
            raise InputError(f"more than one column is named {twice!r}; rename one")
        for times, chunk in self._timed_chunks(set(wanted), progress):
            for column, name in wanted.items():
                self._add(name, times, chunk[column])

    def _read_long(self, appliances: bool, progress: Progress) -> list[str]:
        """Returns every entity's name, though only those that may be needed are kept."""
        labels = [column for column in (self._entity, self._unit) if column is not None]
        kept: dict[str, bool] = {}
        for times, chunk in self._timed_chunks({*labels, *self._numeric}, progress):
            entities = chunk[self._entity]
            if self._unit is not None:
                entities = entities + " " + chunk[self._unit]
            codes, uniques = pd.factorize(entities.to_numpy())
            for code, entity in enumerate(uniques):
                for column, heading in self._numeric.items():
                    name = " ".join(f"{entity} {heading}".split())
                    if name not in kept:
                        # The first is kept in any case, to tell a coarse export from one that lacks power.
                        kept[name] = not kept or self._may_need(name, appliances)
                    if kept[name]:
                        rows = codes == code
                        self._add(name, times[rows], chunk[column][rows])
                if len(kept) > MAX_COLUMNS:
                    raise InputError(f"has more than {MAX_COLUMNS:,} entities; export only those of power")
        # An entity whose states are all words, such as "on", is no candidate.
        return [name for name in kept if not kept[name] or any(map(len, self._columns[name].series.times()))]

    def _may_need(self, name: str, appliances: bool) -> bool:
        given = self._hints.mains
        mains = any(is_named(name, wanted) for wanted in given) if given else could_be_mains(name)
        return mains or (appliances and is_appliance(name))

    def _add(self, name: str, times: Times, cells: pd.Series) -> None:
        if name not in self._columns:
            self._columns[name] = _Column(
                Values(name, self._table.separator, self._decimal), Series(self._spool)
            )
        column = self._columns[name]
        column.series.append(times, column.values.parse(cells))

    def _timed_chunks(self, columns: set[int], progress: Progress) -> Iterator[tuple[Times, pd.DataFrame]]:
        if self._clock is None:
            yield from self._counted_chunks(columns, progress)
            return
        for chunk in self._table.chunks({*columns, *self._clock.columns}, progress):
            times = self._parse_times(self._clock, chunk)
            timed = times != NO_TIME
            self._rows += int(timed.sum())
            yield (times, chunk) if timed.all() else (times[timed], chunk[timed])

    def _parse_times(self, clock: TimeColumn, chunk: pd.DataFrame) -> Times:
        cells = clock.cells(chunk)
        times = clock.parse(cells)
        # Rows without a digit there are empty, or are a footer or the header again.
        bad = [
            cell for cell in cells[times == NO_TIME] if re.search(r"\d", cell) and not cell.startswith("#")
        ]
        self._bad_times += len(bad)
        self._bad_time = self._bad_time or next(iter(bad), "")
        return times

    def _counted_chunks(self, columns: set[int], progress: Progress) -> Iterator[tuple[Times, pd.DataFrame]]:
        """Without times every row is a step, but for the empty lines and words that end a single column."""
        interval, position = self._interval(), 0
        for chunk in self._table.chunks({0, *columns, len(self._table.names) - 1}, progress):
            first = chunk[0].to_numpy()
            marks = [
                text for text in pd.unique(first) if text == self._table.names[0] or re.match(COMMENT, text)
            ]
            chunk = chunk[~chunk[0].isin([text for text in marks if text])]
            times = np.rint((position + np.arange(len(chunk))) * interval * SECOND).astype(np.int64)
            end, cells = len(chunk), chunk[0].to_numpy()
            while len(self._table.names) == 1 and end and not _is_step(cells[end - 1].strip()):
                end -= 1
            self._rows = position + end if end else self._rows
            position += len(chunk)
            check_length(position * interval)
            yield times, chunk

    def _interval(self) -> float:
        if self._house.data_set in ("redd", "ukdale"):
            interval = self._hints.interval or READING_SECONDS
        elif (interval := self._hints.interval) is None:
            raise InputError(
                "has no column of dates and times; give the seconds between rows with --interval"
            )
        check_interval(interval)
        return interval

    def _channel(self, name: str, sign: int = 0) -> Channel:
        """The parts of the mains have a sign."""
        if name not in self._columns:
            raise InputError(f"{name!r} has no readings")
        column = self._columns[name]
        unit = parse_name(name).watts_per_unit
        if column.values.in_watts or (self._house.data_set and not unit):
            unit = 1.0
        elif sign and self._hints.unit:
            unit = WATTS_PER_UNIT[self._hints.unit.casefold()]
        return Channel(name, column.series, unit, sign or 1)

    def _check_losses(self, names: Sequence[str]) -> list[str]:
        """A power cut garbles a line or two. More than that is a spelling that is not understood."""
        losses = [(self._bad_times, self._rows, "times", self._bad_time, "write them all alike")]
        for name in names:
            values, rows = self._columns[name].values, len(self._columns[name].series)
            losses.append(
                (values.unreadable, rows, f"cells of {name!r}", values.example, "write plain numbers")
            )
        for count, rows, what, example, remedy in losses:
            if count > max(2, rows // 1000):
                raise InputError(f"cannot read {count:,} {what}, such as {example[:40]!r}; {remedy}")
        return [
            f"left out {count} unreadable {what}, such as {example[:40]!r}"
            for count, _, what, example, _ in losses
            if count
        ]


def _is_step(cell: str) -> bool:
    return bool(NUMERIC.match(cell) or (cell and is_missing(cell)))


def _may_hold_numbers(table: Table, column: int) -> bool:
    cells = [cell for cell in table.sample[column] if cell]
    if parse_name(table.names[column]).quantity == "power" or any(NUMERIC.match(cell) for cell in cells):
        return True
    return not table.names[column].startswith("column ") and all(map(is_missing, cells))
