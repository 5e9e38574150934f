"""From a source's readings to a `Log`. The rules that every format shares are applied here."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import tzinfo
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...golden.errors import InputError
from . import checks, units
from .checks import CUT
from .clock import repeated_hours, unfold
from .grid import BIN, TimeGrid
from .hints import Hints, find_zone
from .log import Log, Watts
from .mains import listed
from .public import SOLAR_HOUSES, HouseName
from .series import HOUR, Progress, Series
from .span import Span, find_span

_EXPORT_WATTS, _EXPORT_READINGS = -50, 10  # beyond a sensor's offset or a glitch
_Reader = Callable[[int, Callable[[float], None]], "Channel"]


class Channel(NamedTuple):
    name: str
    series: Series
    watts_per_unit: float | None = None
    sign: int = 1  # −1 for what the house exports


class LogChannels(NamedTuple):
    mains: list[Channel]
    appliances: dict[str, list[Channel]]
    left_out: list[str]  # what is neither the mains nor an appliance
    zone: tzinfo | None = None  # if given, the times are UTC; else they are local
    dated: bool = True  # else the times count from the start of the log
    span: Span | None = None  # known beforehand for rows without times
    changes_only: bool = False  # Home Assistant writes no row while a value stays the same
    notes: Sequence[str] = ()


def read_each(sizes: dict[int, int], read: _Reader, progress: Progress) -> dict[int, Channel]:
    """Numbered meters in turn, each with its share of the progress."""
    found, done, total = {}, 0, max(sum(sizes.values()), 1)
    report = progress or (lambda fraction: None)
    for number, size in sizes.items():
        found[number] = read(number, lambda part, done=done, size=size: report((done + part * size) / total))
        done += size
    return found


def assemble(readings: LogChannels, house: HouseName, hints: Hints) -> Log:
    notes, zone = list(readings.notes), find_zone(hints.timezone) or readings.zone
    local, held = readings.dated and readings.zone is None, readings.changes_only
    repeated = repeated_hours(readings.mains[0].series, zone) if local else np.zeros(0, np.int64)

    def steady(channel: Channel) -> Channel:
        series = unfold(channel.series, repeated, zone) if local else channel.series
        series = units.without_codes(series, channel.name, channel.watts_per_unit or 1, notes)
        return channel._replace(series=series)

    parts = _with_units(list(map(steady, readings.mains)), hints, notes)
    span = readings.span or find_span([part.series for part in parts], statistics_first=held)
    for part in [] if readings.span or house.data_set else parts:
        checks.check_one_series(*part.series.sample(), part.name, span.interval)
    if not held and span.left_out > max(sum(len(part.series) for part in parts) / 20, 60):
        raise InputError(f"{span.left_out:,} rows are far from the rest, as if the clock restarts; {CUT}")
    if span.left_out:
        kind = "hourly statistics or stray times" if held else "times far from the rest"
        notes.append(f"left out {span.left_out:,} readings with {kind}")
    if hints.interval and abs(hints.interval - span.interval) > 0.1 * span.interval:
        notes.append(f"ignored --interval, because the log has times, {span.interval:g} s apart")
    grid = TimeGrid.covering(span.first, span.last, span.interval, span.hours)
    notes += ["the log is mostly gaps, so the long ones are shortened"] * bool(len(grid.cuts))
    turns = grid.since_origin((repeated + 1 + np.arange(len(repeated))) * HOUR)
    if setbacks := () if zone else tuple((-(-turns // BIN)).tolist()):
        notes.append("the clock goes back an hour; both hours are kept, and --timezone would tell them apart")
    start = pd.Timestamp(span.first, unit="ms", tz=zone) if readings.dated else None
    if len(parts) > 2 and not hints.mains and (whole := _total_among(parts, grid, held)):
        notes.append(f"took {whole.name!r} alone, since it is the sum of the others")
        parts = [whole]
    mains = _sum(parts, grid, held)
    log = Log(mains, {}, start, span.interval, house.data_set, house.house, False, setbacks, (), grid.skips())
    solar = not house.data_set and units.hides_export(log)
    for begin, end in [] if solar else units.long_zeros(mains):
        mains[begin:end] = np.nan
    if np.isnan(mains).all():
        names = listed([part.name for part in parts])
        raise InputError(f"the mains ({names}) is 0 W or missing throughout; name another with --mains")
    if np.nanmax(mains) <= 0:
        notes.append("the mains is never above 0 W; its sensor may be reversed")

    left_out = list(readings.left_out)
    for key, channels in readings.appliances.items():
        total = np.zeros(grid.length, np.float32)
        for name, series, unit, _ in map(steady, channels):
            if not unit and (unit := parts[0].watts_per_unit or 1) != 1:
                unit = units.appliance_scale(grid.sample(series, until_changed=held), mains, unit)
            total += grid.sample(units.plausible(series, name, unit, notes), until_changed=held) * unit
        total[held & np.isnan(mains)] = np.nan  # the recorder itself may have been down
        if np.isnan(total).all():
            left_out += [channel.name for channel in channels]
        else:
            log.appliances[key] = total
            notes += [f"{key} = {' + '.join(repr(each.name) for each in channels)}"] * (len(channels) > 1)
    if left_out and house.data_set != "refit":  # whose columns have only numbers
        notes.append(f"left out: {listed(left_out)}")
    solar = solar or house.name in SOLAR_HOUSES or bool(np.sum(mains < _EXPORT_WATTS) >= _EXPORT_READINGS)
    return replace(log, solar=solar, notes=tuple(notes))


def _with_units(parts: list[Channel], hints: Hints, notes: list[str]) -> list[Channel]:
    """The parts of the mains, each with its unit and without glitches."""
    if empty := [part.name for part in parts if not part.series.has_readings]:
        raise InputError(f"the mains ({listed(empty)}) has no readings")
    for part in [] if hints.unit else parts:
        checks.check_not_a_counter(*part.series.sample(), part.name)
    unknown = {part.name: part.series.sample()[1] for part in parts if part.watts_per_unit is None}
    scale = units.mains_scale(list(unknown.values()), next(iter(unknown))) if unknown else 1
    notes += ["took the mains to be in kW, from its size"] * (scale != 1)
    return [
        Channel(name, units.plausible(series, name, unit or scale, notes, mains=True), unit or scale, sign)
        for name, series, unit, sign in parts
    ]


def _total_among(parts: list[Channel], grid: TimeGrid, held: bool) -> Channel | None:
    """The sum of the others, unless all keep fixed shares such as 5:3:2, which add up by chance."""
    watts = np.array([_sum([part], grid, held)[:: grid.length // 10_000 + 1] for part in parts])
    sizes = np.abs(watts := watts[:, ~np.isnan(watts).any(axis=0)]).sum(axis=1)
    whole, least = watts[at := int(sizes.argmax())], 0.02 * sizes.max()
    adds_up = np.abs(watts.sum(axis=0) - 2 * whole).sum() < least < sizes.min()
    fixed = np.abs(watts - np.outer(sizes, whole) / max(sizes[at], 1)).sum() < 2 * least
    return parts[at] if adds_up and not fixed else None


def _sum(parts: list[Channel], grid: TimeGrid, changes_only: bool) -> Watts:
    # Export stands at 0 all night. While any part changes, the silent ones still hold.
    held, mains = changes_only and len(parts) > 1, np.zeros(grid.length, np.float32)
    for part in parts:
        values = grid.sample(part.series, until_changed=held) * (part.watts_per_unit or 1)
        mains += values if part.sign > 0 else -np.abs(values)  # meters differ on the sign of export
    if held:
        mains[np.all([np.isnan(grid.sample(part.series)) for part in parts], axis=0)] = np.nan
    return mains
