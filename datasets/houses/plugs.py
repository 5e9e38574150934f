"""Single appliances, each metered at its plug, with no mains beside them."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...golden.errors import InputError
from ..contents import naming, read_contents
from ..delimited.records import read_records
from ..logs.clock import repeated_hours, unfold
from ..logs.columns import Columns
from ..logs.grid import TimeGrid
from ..logs.hints import NO_HINTS, Hints, find_zone, with_either
from ..logs.log import Watts
from ..logs.mains import listed
from ..logs.names import appliance_key, may_be_power, parse_name
from ..logs.public import HouseName
from ..logs.span import find_span
from ..logs.table import LogTable, open_table
from ..logs.text import read_text
from ..logs.units import plausible, without_codes
from ..waveforms.labelled import MANIFEST, manifest_in

_LEAST_WATTS = 25  # a trace that stays below has nothing to teach

log = logging.getLogger(__name__)


class PlugTrace(NamedTuple):
    device: str
    appliance: str  # as `appliance_key` spells it
    watts: Watts  # on the 6 s grid, with its gaps cut out
    interval: float  # seconds between the source's own readings


def read_plugs(path: Path, hints: Hints = NO_HINTS) -> list[PlugTrace]:
    """From a manifest with the columns `file` and `appliance`, or from its folder.

    Of the `hints`, only those on times are used, and only for a file that is refused without them.
    """
    timing = Hints(timezone=hints.timezone, day_first=hints.day_first, time_format=hints.time_format)
    timing.check()
    manifest = (manifest_in(path) or path / MANIFEST) if path.is_dir() else path
    with naming(manifest):
        if not (rows := read_records(read_contents(manifest), required=("file", "appliance"))):
            raise InputError("lists no plug traces")
    return [_trace(manifest.parent, row["file"], row["appliance"], timing) for row in rows.values()]


def _trace(folder: Path, file: str, appliance: str, timing: Hints) -> PlugTrace:
    with naming(path := folder / file.replace("\\", "/")):  # a manifest written on Windows
        watts, interval = with_either(partial(_watts, path), NO_HINTS, timing)
    if watts.max(initial=0) < _LEAST_WATTS:
        log.warning("%s never draws %d W; if it is in kW, say so in its column's name", path, _LEAST_WATTS)
    key = appliance_key(appliance)
    return PlugTrace(file, "fridge" if key == "freezer" else key, watts, interval)


def _watts(path: Path, timing: Hints) -> tuple[Watts, float]:
    """With the interval. It is not read as a mains, whose checks would take hours at 0 W for a fault."""
    table = open_table(path)
    columns = Columns(table, timing)
    if not columns.clock:
        raise InputError("needs a column of times")
    names = (
        _labels(table, columns.labels[0]) if columns.labels else [table.names[c] for c in columns.readings]
    )
    name = _powers_among(names)[-1]
    named_unit = parse_name(name).watts_per_unit
    hints = replace(timing, mains=(name,), unit="kW" if named_unit == 1000 else "W")
    channels = read_text(path, HouseName("", path.name), hints, bool(columns.labels), None)
    others = [each.name for own in channels.appliances.values() for each in own]
    if len(rivals := _powers_among([name, *others])) > 1:  # series in rows have no order that would decide
        raise InputError(f"cannot tell which of {listed(rivals)} is the appliance's power; export only that")
    _, series, unit, _ = channels.mains[0]
    scale = 1e-3 if named_unit == 1e-3 else unit or 1
    if columns.clock.dated and channels.zone is None:
        zone = find_zone(timing.timezone)
        series = unfold(series, repeated_hours(series, zone), zone)
    series = plausible(without_codes(series, name, scale, notes := []), name, scale, notes)
    for note in notes:
        log.info("%s: %s", path.name, note)
    if not series.has_readings:
        raise InputError(f"{name!r} holds no watts")
    span = find_span([series], statistics_first=channels.changes_only, sparse=channels.changes_only)
    grid = TimeGrid.covering(span.first, span.last, span.interval, span.hours)
    watts = grid.sample(series, until_changed=channels.changes_only)
    return watts[~np.isnan(watts)] * scale, span.interval


def _labels(table: LogTable, column: int) -> list[str]:
    """Of the whole file, since Home Assistant writes all of one entity's rows before the next's."""
    chunks = table.chunks([column], [column], None)
    labels = (cell.strip() for chunk in chunks for cell in chunk.cells[column].dropna().unique())
    return [label for label in labels if label and label != table.names[column]]


def _powers_among(names: Iterable[str]) -> list[str]:
    """The likeliest: a name that says power beats one that does not say, and real power beats apparent."""
    distinct = list(dict.fromkeys(names))
    doubts = {n: (parse_name(n).apparent, not parse_name(n).quantity) for n in distinct if may_be_power(n)}
    if not doubts:
        raise InputError(f"found no power among {listed(distinct)}; name its column `power`")
    return [name for name, doubt in doubts.items() if doubt == min(doubts.values())]
