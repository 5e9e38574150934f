"""Deciding which columns are time, voltage and current."""

import re

import numpy as np

from ...golden.errors import InputError
from .labels import CURRENT, ROLES, TIME, VOLTAGE, is_power, named_role, unit
from .phase_labels import sensor_label, spaced
from .table import Column

SKIP = "-"

_SEVERAL = "give monitor or verify --supply split-phase or three-phase"
_IDLE_SHARE = 0.01
_FILLER_SHARE = 0.05  # of its cells hold numbers, at most
_REMEDY = "name the columns in file order with --columns, such as time,voltage,current (- skips one)"


def column_names(option: str) -> list[str]:
    return re.split(r"\s*[,;]\s*|\s+", option.strip().casefold())


def parse_columns(option: str) -> list[str]:
    names = [name.removesuffix("1") for name in column_names(option)]
    given = sorted(name for name in names if name != SKIP)
    if given not in (sorted(ROLES), [CURRENT, VOLTAGE]):
        raise InputError(
            f"--columns {option!r} must name voltage and current once each, and may name time; "
            "write - for a column to skip" + f". For several phases, {_SEVERAL}" * (f"{CURRENT}2" in names)
        )
    return names


def assign_roles(columns: list[Column], option: str | None) -> dict[str, Column]:
    """Always finds voltage and current; time only where the file has it."""
    roles = _inferred(columns) if option is None else as_told(columns, parse_columns(option))
    check_lengths({role: len(column.values) for role, column in roles.items()})
    return roles


def check_lengths(lengths: dict[str, int]) -> None:
    if len(set(lengths.values())) > 1:
        each = ", ".join(f"{role} {length}" for role, length in lengths.items())
        raise InputError(f"the columns differ in length ({each})")


def as_told(columns: list[Column], names: list[str]) -> dict[str, Column]:
    if len(names) > len(columns):
        raise InputError(f"--columns names {len(names)} columns, but the file has {len(columns)}")
    roles = {name: column for name, column in zip(names, columns, strict=False) if name != SKIP}
    for role, column in roles.items():
        if role != TIME and _is_ramp(column, signal=True):
            raise InputError(f"the column given as {role} runs one way, like a time or an index; {_REMEDY}")
    return roles


def _inferred(columns: list[Column]) -> dict[str, Column]:
    clock, channels = clock_and_channels(columns)
    remedy = f"{_REMEDY}. The file has {listed(columns)}"
    currents = [each.label for each in channels if named_role(spaced(each.label)) == CURRENT]
    if len({sensor_label(each).number for each in currents} - {None}) > 1:
        raise InputError(f"it holds the currents of several phases; {_SEVERAL}, or to read one, {remedy}")
    roles = _signals(channels, remedy)
    return roles | {TIME: clock} if clock else roles


def clock_and_channels(columns: list[Column]) -> tuple[Column | None, list[Column]]:
    """Leaves out an instrument's settings beside the samples, and a time column for each further channel."""
    clocks = [column for column in columns if named_role(column.label) == TIME]
    others = [column for column in columns if column not in clocks and not _is_filler(column)]
    while others and _is_ramp(others[0]):
        clocks.append(others.pop(0))
    channels = others[:1] + [
        column for column in others[1:] if named_role(column.label) or not _is_ramp(column, signal=True)
    ]
    # A time column is better than a sample index, which still shows where rows are missing.
    return min(clocks, key=is_index) if len(clocks) > 1 else next(iter(clocks), None), channels


def _signals(columns: list[Column], remedy: str) -> dict[str, Column]:
    """By name, else by unit; by position only where the labels say nothing."""
    if len(columns) == 1:
        missing = VOLTAGE if named_role(columns[0].label) == CURRENT else CURRENT
        raise InputError(
            f"found no {missing} column: it holds one channel only. If each channel has a file, name the "
            f"voltage's and give the other as --current-file; or else {remedy}"
        )
    roles, has_amperes = {}, any(unit(column.label)[0] == CURRENT for column in columns)
    for role in (VOLTAGE, CURRENT):
        named = [column for column in columns if named_role(column.label) == role]
        found = named or [c for c in columns if not named_role(c.label) and unit(c.label)[0] == role]
        # Where every channel is in volts, as on an oscilloscope, the unit says nothing.
        if len(found) > 1 and (named or (has_amperes and len(columns) > 2)):
            raise InputError(f"{len(found)} columns could be the {role} ({listed(found)}); {remedy}")
        if len(found) == 1:
            roles[role] = found[0]
    if len(roles) == 2:
        return roles
    rest = [column for column in columns if column is not roles.get(VOLTAGE)]
    if VOLTAGE in roles and len(rest) == 1 and unit(rest[0].label)[0] == VOLTAGE:
        return roles | {CURRENT: rest[0]}  # a clamp's output, which will need its scale
    if (
        not columns
        or any(named_role(c.label) for c in columns)
        or any(is_power(c.label) for c in columns[:2])
    ):
        missing = CURRENT if VOLTAGE in roles or not roles else VOLTAGE
        raise InputError(f"found no {missing} column; {remedy}")
    return {VOLTAGE: columns[0], CURRENT: columns[1]}


def is_index(column: Column) -> bool:
    """Whether a rising column counts samples rather than time."""
    if unit(column.label)[0] == TIME or len(column.values) < 2:
        return False
    step = np.median(np.diff(column.values))
    return bool(step == 1 if named_role(column.label) == TIME else step >= 1)


def _is_ramp(column: Column, *, signal: bool = False) -> bool:
    """Mains rises as often as it falls. A clock with a few faults must still be known for one."""
    directions = np.sign(np.diff(column.values[np.isfinite(column.values)]))
    moves = np.count_nonzero(directions)
    # With no load, a current may stand still but for a step or two of its offset.
    if (signal or named_role(column.label) == CURRENT) and moves < _IDLE_SHARE * len(directions):
        return False
    return bool(abs(directions.sum()) > 0.8 * moves)


def _is_filler(column: Column) -> bool:
    return not named_role(column.label) and np.isfinite(column.values).mean() < _FILLER_SHARE


def listed(columns: list[Column]) -> str:
    if not any(column.label for column in columns):
        return f"{len(columns)} unnamed"
    return ", ".join(repr(column.label) if column.label else "an unnamed one" for column in columns)
