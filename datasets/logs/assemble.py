"""From a source's readings to a `Log`. The rules that every format shares are applied here."""

from dataclasses import dataclass, field
from datetime import tzinfo

import numpy as np
import pandas as pd

from ...golden.errors import InputError
from .clock import repeated_hours, unfold
from .grid import BIN, Grid, blank_dead_meter
from .hints import Hints
from .log import Log, Watts
from .mains import listed
from .names import parse_name
from .public import House
from .series import HOUR, Series
from .span import Span, find_span
from .units import appliance_scale, check_not_a_counter, check_size_of_house, mains_scale, plausible

_EXPORT_WATTS, _EXPORT_READINGS = -50, 10  # beyond a sensor's offset or a glitch


@dataclass(frozen=True, eq=False)
class Channel:
    name: str
    series: Series
    watts_per_unit: float | None = None
    sign: int = 1  # −1 for what the house exports


@dataclass(frozen=True, eq=False)
class Readings:
    mains: list[Channel]
    appliances: dict[str, list[Channel]]
    zone: tzinfo | None = None  # if given, the times are UTC; else they are local
    dated: bool = True  # else the times count from the start of the log
    span: Span | None = None  # known beforehand for rows without times
    changes_only: bool = False  # Home Assistant writes no row while a value stays the same
    notes: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # what is neither the mains nor an appliance


def assemble(readings: Readings, house: House, hints: Hints) -> Log:
    notes, zone = list(readings.notes), hints.zone() or readings.zone
    local = readings.dated and readings.zone is None
    for channel in readings.mains:
        if not any(map(len, channel.series.times())):
            raise InputError(f"the mains ({channel.name!r}) has no readings")
    repeated = repeated_hours(readings.mains[0].series, zone) if local else np.zeros(0, np.int64)

    def steady(channel: Channel, *, mains: bool = False) -> Series:
        series = unfold(channel.series, repeated, zone) if local else channel.series
        return plausible(series, channel.name, channel.watts_per_unit or 1, notes, mains=mains)

    parts = [steady(channel, mains=True) for channel in readings.mains]
    span = readings.span or find_span(parts, statistics_first=readings.changes_only)
    if span.left_out:
        kind = "hourly statistics or stray times" if readings.changes_only else "times far from the rest"
        notes.append(f"left out {span.left_out:,} readings with {kind}")
    if hints.interval and abs(hints.interval - span.interval) > 0.1 * span.interval:
        notes.append(f"ignored --interval, because the log has times, {span.interval:g} s apart")
    grid = Grid.covering(span.first, span.last, span.interval)
    mains, scale = _mains(readings, parts, grid, notes)

    appliances, left_out = {}, list(readings.left_out)
    for key, channels in readings.appliances.items():
        total = np.zeros(grid.length, np.float32)
        for channel in channels:
            series = steady(channel)
            values = grid.sample(series, until_changed=readings.changes_only)
            unit = channel.watts_per_unit or appliance_scale(values, mains, scale)
            if unit != (channel.watts_per_unit or 1):
                series = plausible(series, channel.name, unit, notes)
                values = grid.sample(series, until_changed=readings.changes_only)
            total += values * unit
        if readings.changes_only:
            total[np.isnan(mains)] = np.nan  # the recorder itself may have been down
        if np.isnan(total).all():
            left_out += [channel.name for channel in channels]
            continue
        appliances[key] = total
        if len(channels) > 1:
            notes.append(f"{key} = {' + '.join(repr(channel.name) for channel in channels)}")
    if left_out and house.data_set != "refit":  # whose columns have only numbers
        notes.append(f"left out: {listed(left_out)}")

    start = pd.Timestamp(span.first, unit="ms") if readings.dated else None
    if start is not None and zone:
        start = start.tz_localize("UTC").tz_convert(zone)
    setbacks = (
        []
        if zone
        else [-((span.first - (hour + 1 + n) * HOUR) // BIN) for n, hour in enumerate(repeated.tolist())]
    )
    if setbacks:
        notes.append(
            "the clock goes back an hour; both hours are kept, and --timezone would tell their times apart"
        )
    solar = house.solar or bool(np.sum(mains < _EXPORT_WATTS) >= _EXPORT_READINGS)
    return Log(
        mains,
        appliances,
        start,
        span.interval,
        house.data_set,
        house.house,
        solar,
        tuple(setbacks),
        tuple(notes),
    )


def _sample_parts(parts: list[Series], grid: Grid, changes_only: bool) -> list[Watts]:
    values = [grid.sample(part) for part in parts]
    if changes_only and len(parts) > 1:
        # Export stands at 0 all night. While any part changes, the silent ones still hold.
        silent = np.all([np.isnan(part) for part in values], axis=0)
        values.clear()
        values.extend(grid.sample(part, until_changed=True) for part in parts)
        values[0][silent] = np.nan
    return values


def _mains(readings: Readings, parts: list[Series], grid: Grid, notes: list[str]) -> tuple[Watts, float]:
    """In watts, and the watts per unit of its first part."""
    channels = readings.mains
    values = _sample_parts(parts, grid, readings.changes_only)
    unknown = [index for index, channel in enumerate(channels) if channel.watts_per_unit is None]
    scale = 1.0
    if unknown:
        for index in unknown:
            name = channels[index].name
            check_not_a_counter(values[index], repr(name), named_power=parse_name(name).quantity == "power")
        scale = mains_scale([values[index] for index in unknown], repr(channels[unknown[0]].name))
        if scale != 1:
            notes.append("took the mains to be in kW, from its size")
            for index in unknown:
                parts[index] = plausible(parts[index], channels[index].name, scale, notes, mains=True)
            values.clear()
            values = _sample_parts(parts, grid, readings.changes_only)

    mains = np.zeros(grid.length, np.float32)
    for channel, part in zip(channels, values, strict=True):
        part *= channel.watts_per_unit or scale
        mains += part if channel.sign > 0 else -np.abs(part)  # meters differ on the sign of export
    blank_dead_meter(mains)
    names = ", ".join(repr(channel.name) for channel in channels)
    if np.isnan(mains).all():
        raise InputError(f"the mains ({names}) is 0 W or missing throughout; name another with --mains")
    check_size_of_house(mains, names)
    if np.nanmax(mains) <= 0:
        notes.append("the mains is never above 0 W; its sensor may be reversed")
    return mains, channels[0].watts_per_unit or scale
