"""Deciding which columns are time, voltage and current."""

import re

import numpy as np

from ...golden.errors import InputError
from .labels import CURRENT, ROLES, TIME, VOLTAGE, named_role, unit
from .table import Column

_SKIP = "-"
_IDLE_SHARE = 0.01
_REMEDY = "name the columns in file order with --columns, such as time,voltage,current (- skips one)"


def parse_columns(option: str) -> list[str]:
    names = re.split(r"\s*[,;]\s*|\s+", option.strip().casefold())
    given = sorted(name for name in names if name != _SKIP)
    if given not in (sorted(ROLES), [CURRENT, VOLTAGE]):
        raise InputError(
            f"--columns {option!r} must name voltage and current once each, and may name time; "
            "write - for a column to skip"
        )
    return names


def assign_roles(columns: list[Column], option: str | None) -> dict[str, Column]:
    """Always finds voltage and current; time only where the file has it."""
    roles = _inferred(columns) if option is None else _as_told(columns, parse_columns(option))
    check_lengths({role: len(column.values) for role, column in roles.items()})
    return roles


def check_lengths(lengths: dict[str, int]) -> None:
    if len(set(lengths.values())) > 1:
        listed = ", ".join(f"{role} {length}" for role, length in lengths.items())
        raise InputError(f"the columns differ in length ({listed})")


def _as_told(columns: list[Column], names: list[str]) -> dict[str, Column]:
    if len(names) > len(columns):
        raise InputError(f"--columns names {len(names)} columns, but the file has {len(columns)}")
    roles = {name: column for name, column in zip(names, columns, strict=False) if name != _SKIP}
    for role in (VOLTAGE, CURRENT):
        if _is_ramp(roles[role], signal=True):
            raise InputError(f"the column given as {role} runs one way, like a time or an index; {_REMEDY}")
    return roles


def _inferred(columns: list[Column]) -> dict[str, Column]:
    clocks = [column for column in columns if named_role(column.label) == TIME]
    others = [column for column in columns if column not in clocks]
    while others and (_is_ramp(others[0]) or _is_filler(others[0])):
        if _is_ramp(leading := others.pop(0)):
            clocks.append(leading)
    roles = _signals(others)
    if clocks:
        # A time column is better than a sample index, which still shows where rows are missing.
        roles[TIME] = min(clocks, key=is_index)
    return roles


def _signals(columns: list[Column]) -> dict[str, Column]:
    """By name, else by unit; by position only where the labels say nothing."""
    roles = {}
    for role in (VOLTAGE, CURRENT):
        named = [column for column in columns if named_role(column.label) == role]
        if len(named) > 1:
            raise InputError(f"{len(named)} columns could be the {role} ({_listed(named)}); {_REMEDY}")
        measured = [c for c in columns if not named_role(c.label) and unit(c.label)[0] == role]
        if len(found := named or measured) == 1:
            roles[role] = found[0]
    if len(roles) == 2:
        return roles
    if len(columns) < 2 or any(named_role(column.label) for column in columns):
        missing = CURRENT if VOLTAGE in roles or not roles else VOLTAGE
        raise InputError(f"found no {missing} column (candidates: {_listed(columns)}); {_REMEDY}")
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
    return not named_role(column.label) and not np.isfinite(column.values).any()


def _listed(columns: list[Column]) -> str:
    return ", ".join(repr(column.label) if column.label else "an unnamed one" for column in columns) or "none"
