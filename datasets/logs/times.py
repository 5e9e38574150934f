"""Finding a table's times, and reading them however they are spelled."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, tzinfo
from itertools import product

import numpy as np
import pandas as pd

from ...golden.errors import InputError
from ..delimited.chunks import Table
from .names import words
from .series import DAY, SECOND, Times

NO_TIME = np.iinfo(np.int64).min  # NaT
_ISO = "ISO8601"
_OF_DAY = re.compile(r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m|z|[+-]\d\d:?\d\d)?", re.IGNORECASE)
_DATE = re.compile(r"\d{1,4}[-/. ]+\w{1,9}[-/. ]+\d{1,4}|[a-z]{3,9} \d\d?,? \d{4}", re.IGNORECASE)
_OFFSET = re.compile(r":\d\d(?:[.,]\d+)?(?: ?[AP]M)? ?(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)\s*$", re.IGNORECASE)
TIME_NAMES = {
    "time",
    "timestamp",
    "ts",
    "t",
    "date",
    "datetime",
    "unix",
    "epoch",
    "seconds",
    "elapsed",
    "millis",
}
_DATES = [
    *(mark.join(order) for mark in "/-." for order in (("%d", "%m", "%Y"), ("%d", "%m", "%y"))),
    *(mark.join(order) for mark in "/-" for order in (("%m", "%d", "%Y"), ("%m", "%d", "%y"))),
    *(mark.join(("%Y", "%m", "%d")) for mark in "/-."),
    *(date.replace("%b", month) for month in ("%b", "%B") for date in ("%d %b %Y", "%b %d, %Y", "%b %d %Y")),
    *("%d-%b-%Y", "%d-%b-%y"),
]
_OF_DAYS = [
    f"{comma} {clock}{zone}"
    for clock in ("%H:%M:%S", "%H:%M:%S.%f", "%H:%M", "%I:%M:%S %p", "%I:%M:%S.%f %p", "%I:%M %p")
    for comma, zone in product(("", ","), ("", "%z", " %z"))
] + [""]
_SPREADSHEET_DAYS = 25569  # from the spreadsheets' day 0 to 1970
_LATEST = 7_258_118_400 * SECOND  # the year 2200


@dataclass(frozen=True)
class TimeColumn:
    columns: tuple[int, ...]  # one, or the date and the time of day
    date: str = ""  # _ISO or a format; empty for numbers
    of_day: str = ""
    scale: float = SECOND  # milliseconds per unit of a number
    shift: int = 0
    zone: tzinfo | None = None  # None for local times
    dated: bool = True  # else they count from the start of the log
    offsets: bool = False  # whether the cells say their zone

    def cells(self, chunk: pd.DataFrame) -> pd.Series:
        first, *rest = (chunk[column] for column in self.columns)
        return first + " " + rest[0] if rest else first

    def parse(self, cells: pd.Series) -> Times:
        """In UTC where the zone is known. `NO_TIME` where a cell holds none."""
        times = self._numbers(cells) if not self.date else self._texts(cells)
        return np.where((times > -DAY) & (times < _LATEST), times, NO_TIME)

    def _numbers(self, cells: pd.Series) -> Times:
        try:
            numbers = cells.to_numpy().astype(np.float64)
        except ValueError:
            numbers = pd.to_numeric(cells.str.replace(",", "."), errors="coerce").to_numpy(np.float64)
        return np.rint(np.nan_to_num(numbers * self.scale + self.shift, nan=-DAY).clip(-DAY, _LATEST)).astype(
            np.int64
        )

    def _texts(self, cells: pd.Series) -> Times:
        times = _parse(cells, self.date + self.of_day)
        failed = np.flatnonzero(times == NO_TIME)
        untidy = _tidy(cells.iloc[failed].set_axis(failed))
        untidy = untidy[untidy.str.contains(r"\d")]
        # Writers leave out a fraction of zero, and spreadsheets the time at midnight.
        for of_day in [""] if self.date == _ISO else [self.of_day, *_OF_DAYS]:
            if len(untidy) and ("%z" in of_day) == ("%z" in self.of_day):
                times[untidy.index] = _parse(untidy, self.date + of_day)
                untidy = untidy[times[untidy.index] == NO_TIME]
        step = max(len(cells) // 200, 1)
        for cell in cells.to_numpy()[times != NO_TIME][:-1:step]:
            if ":" in cell and bool(_OFFSET.search(cell)) != self.offsets:
                raise InputError(f"some times give their zone and some do not ({cell!r}); write all alike")
        return times


def find_times(table: Table, day_first: bool | None) -> tuple[TimeColumn | None, set[int]]:
    """The best source of times, and all the columns that hold any."""
    samples = [[cell for cell in cells if re.search(r"\d", cell)][:200] for cells in table.sample]
    of_day = [column for column, cells in enumerate(samples) if _mostly(_OF_DAY, cells)]
    found, taken = [], set(of_day)
    for column, cells in enumerate(samples):
        if column in of_day or not cells:
            continue
        if _mostly(_DATE, cells) and of_day:
            found.append(_spelled(table, (column, of_day[0]), day_first))
        elif _mostly(_DATE, cells) or 2 * sum(
            bool(re.search(r"\d,?[\sT]+\d\d?:\d\d", c)) for c in cells
        ) > len(cells):
            found.append(_spelled(table, (column,), day_first))
        elif counted := _counted(column, table.names[column], cells):
            found.append(counted)
    taken.update(column for times in found for column in times.columns)

    def doubt(times: TimeColumn) -> tuple[bool, ...]:
        # A date alone, or the start of the query on every row, is the last resort.
        cells = samples[times.columns[-1]]
        return _mostly(_DATE, cells) or len(set(cells)) == 1, not times.dated, times.zone is None

    return min(found, key=doubt, default=None), taken


def _mostly(pattern: re.Pattern[str], cells: list[str]) -> bool:
    return 2 * sum(pattern.fullmatch(cell) is not None for cell in cells) > len(cells)


def _counted(column: int, name: str, cells: list[str]) -> TimeColumn | None:
    """Unix times, a spreadsheet's days, or time since the start."""
    numbers = pd.to_numeric(pd.Series(cells).str.replace(",", "."), errors="coerce").dropna().to_numpy(float)
    said = set(words(name))
    named = bool(said & TIME_NAMES) and not said & {"power", "w", "kw"}
    if not len(numbers):
        if named:
            raise InputError(f"cannot read times such as {cells[0]!r}; write them as 2024-01-31 18:00:06")
        return None
    usual = float(np.median(numbers))
    if named or (column == 0 and np.ptp(numbers) > 0):
        for per_second in (1, 1e3, 1e6, 1e9):
            if 6e8 < usual / per_second < 4.2e9:
                return TimeColumn((column,), scale=SECOND / per_second, zone=UTC)
    if not named:
        return None
    if 30_000 < usual < 70_000 and np.median(np.abs(np.diff(numbers))) < 0.05:
        return TimeColumn((column,), scale=DAY, shift=-_SPREADSHEET_DAYS * DAY)
    if usual > 1e9:
        raise InputError(f"cannot read times such as {cells[0]!r}; write them as 2024-01-31 18:00:06")
    units = {"ms": 1, "millis": 1, "min": 60_000, "minutes": 60_000, "h": 3_600_000, "hours": 3_600_000}
    return TimeColumn((column,), scale=next((units[w] for w in units if w in said), SECOND), dated=False)


def _spelled(table: Table, columns: tuple[int, ...], day_first: bool | None) -> TimeColumn:
    rows = zip(*(table.sample[column] for column in columns), strict=True)
    cells = _tidy(
        pd.Series([" ".join(row) for row in rows if all(re.search(r"\d", c) for c in row)], dtype=object)
    )
    if cells.empty:
        raise InputError("no row has both a date and a time")
    example = cells.iloc[[len(cells) // 2]]
    offsets = bool(_OFFSET.search(example.iloc[0]))
    said_utc = any({"utc", "gmt"} & set(words(table.names[column])) for column in columns)
    times = TimeColumn(columns, zone=UTC if said_utc else None, offsets=offsets)
    if re.match(r"\d{4}", example.iloc[0]) and _parse(example, _ISO)[0] != NO_TIME:
        fits = [(_ISO, "")]
    else:
        date, *rest = re.split(r"(,? \d\d?:\d\d.*)", example.iloc[0], maxsplit=1)
        fits = list(product(_fitting(date, _DATES), _fitting("".join(rest), _OF_DAYS)))
    if not fits:
        raise InputError(f"cannot read times such as {example.iloc[0]!r}; write them as 2024-01-31 18:00:06")
    if offsets:
        stamps = (pd.to_datetime(cell, format="".join(fits[0]), errors="coerce") for cell in cells)
        times = replace(times, zone=next(stamp.tzinfo for stamp in stamps if stamp.tzinfo))
    options = [
        replace(times, date=date, of_day=fits[0][1]) for date in dict.fromkeys(date for date, _ in fits)
    ]
    options = [option for option in options if "%m" in option.date] or options[:1]
    return (
        options[0]
        if len(options) == 1
        else _day_or_month_first(table, options[:2], day_first, example.iloc[0])
    )


def _fitting(text: str, spellings: list[str]) -> list[str]:
    fitting = []
    for spelling in spellings:
        with suppress(ValueError):
            datetime.strptime(text, spelling)
            fitting.append(spelling)
    return fitting


def _day_or_month_first(
    table: Table, options: list[TimeColumn], day_first: bool | None, example: str
) -> TimeColumn:
    """The wrong order fails from the 13th on, and before that leaps a month at each midnight."""
    if day_first is not None:
        return options[0 if day_first else 1]
    days: list[set[int]] = [set(), set()]
    for chunk in table.chunks(options[0].columns):
        cells = options[0].cells(chunk)
        dates = cells.str.extract(r"(\d+\D\d+\D\d+)", expand=False).dropna().drop_duplicates()
        parsed = [_parse(dates, option.date) for option in options]
        failures = [int((times == NO_TIME).sum()) for times in parsed]
        if failures[0] != failures[1]:
            return options[int(np.argmin(failures))]
        for seen, times in zip(days, parsed, strict=True):
            seen.update((times[times != NO_TIME] // DAY).tolist())
    midnights = [sum(day + 1 in seen for day in seen) for seen in days]
    if midnights[0] == midnights[1] and days[0] != days[1]:
        raise InputError(
            f"{example!r} may have the day or the month first; give --day-first or --month-first"
        )
    return options[int(np.argmax(midnights))]


def _tidy(cells: pd.Series) -> pd.Series:
    cells = cells.str.strip().str.replace(r"\s+", " ", regex=True).str.upper()
    return cells.str.replace(r" ?(UTC|GMT)$", "Z", regex=True).str.replace(
        r"(:\d\d),(\d)", r"\1.\2", regex=True
    )


def _parse(cells: pd.Series, spelling: str) -> Times:
    stamps = pd.to_datetime(cells, format=spelling, errors="coerce", utc=True, cache=False)
    return stamps.dt.tz_convert(None).to_numpy().astype("datetime64[ms]").astype(np.int64)
