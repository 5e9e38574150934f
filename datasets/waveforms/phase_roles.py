"""Deciding which columns are the sensors of a supply. Their roles are the names in `Supply.channels`."""

from dataclasses import replace

from ...golden.errors import InputError
from ...golden.house.supply import SOLAR, THREE_PHASE, Supply
from .labels import CURRENT, TIME, VOLTAGE
from .phase_labels import sensor_label
from .roles import SKIP, as_told, check_lengths, clock_and_channels, column_names, listed
from .table import Column

REVERSED = "-"  # before a name in --columns

_MOST_PHASES = 3


def needs_lanes(columns: list[Column], option: str | None, supply: Supply) -> bool:
    """False for one phase without a panels' clamp, which is read as it is without a supply."""
    labels = [each.label for each in columns] if option is None else column_names(option)
    return supply.lanes > 2 or any(sensor_label(each).measures == SOLAR for each in labels)


def phase_roles(columns: list[Column], option: str | None, supply: Supply) -> dict[str, Column]:
    """Finds one voltage or one for each phase, each phase's current, and any panels' current and time."""
    roles = _inferred(columns, supply) if option is None else as_told(columns, _names(option, supply))
    check_lengths({role: len(column.values) for role, column in roles.items()})
    return roles


def reversed_roles(option: str | None) -> set[str]:
    names = column_names(option or SKIP)
    return {_numbered(name[1:]) for name in names if name.startswith(REVERSED) and name != SKIP}


def supply_with(supply: Supply, roles: dict[str, Column]) -> Supply:
    """The supply with the sensors that the file has. An inverter on a split phase feeds both legs."""
    if supply.solar and SOLAR not in roles:
        raise InputError("--solar is given, but no column is the panels' current; name it solar in --columns")
    if SOLAR in roles and not supply.solar and supply.name == THREE_PHASE:
        raise InputError(
            "it has the panels' current, but not which phases they feed; give --solar 1,2,3 for a "
            "three-phase inverter, or else the one phase, such as --solar 2"
        )
    solar = supply.solar or tuple(supply.phases) * (SOLAR in roles)
    return replace(supply, own_voltages=f"{VOLTAGE}2" in roles, solar=solar)


def _numbered(name: str) -> str:
    return f"{name}1" if name in (VOLTAGE, CURRENT) else name


def _names(option: str, supply: Supply) -> list[str]:
    names = [
        each if each == SKIP else _numbered(each.removeprefix(REVERSED)) for each in column_names(option)
    ]
    given = sorted(name for name in names if name != SKIP)
    sensors = [name for name in given if name not in (TIME, SOLAR)]
    choices = [sorted(replace(supply, own_voltages=own, solar=()).channels) for own in (False, True)]
    if sensors not in choices or len(set(given)) < len(given):
        raise InputError(
            f"--columns {option!r} does not fit a {supply.name} supply, whose columns are such as "
            f"{_example(supply)}, with one voltage or one for each phase. It may also name time and solar; "
            "write - for a column to skip"
        )
    return names


def _inferred(columns: list[Column], supply: Supply) -> dict[str, Column]:
    clock, channels = clock_and_channels(columns)
    labels, count = {each: sensor_label(each.label) for each in channels}, len(supply.phases)
    remedy = (
        f"name the columns in file order with --columns, such as {_example(supply)} (- skips one). "
        f"The file has {listed(columns)}"
    )
    found = {
        measures: {each: label.number for each, label in labels.items() if label.measures == measures}
        for measures in (VOLTAGE, CURRENT, SOLAR)
    }
    if not any(found.values()):
        # Without names, only one layout leaves no doubt.
        if len(channels) != 1 + count or supply.solar:
            raise InputError(f"its labels do not say which column is which phase's; {remedy}")
        found |= {
            VOLTAGE: dict.fromkeys(channels[:1]),
            CURRENT: dict(zip(channels[1:], supply.phases, strict=True)),
        }
    if len(found[SOLAR]) > 1:
        raise InputError(f"{len(found[SOLAR])} columns could be the panels' current; {remedy}")
    roles = dict(zip([SOLAR], found[SOLAR], strict=False))
    for measures in (VOLTAGE, CURRENT):
        wanted = 1 if measures == VOLTAGE and len(found[measures]) == 1 else count
        if not (ordered := _in_phase_order(found[measures], wanted, count)):
            needed = (
                "that of phase 1 or one for each phase, to neutral"
                if measures == VOLTAGE
                else "one for each phase"
            )
            raise InputError(
                f"its {len(found[measures])} {measures} column(s) are not those of a {supply.name} supply, "
                f"which has {needed}. Check --supply, or {remedy}"
            )
        roles |= {f"{measures}{phase}": column for phase, column in enumerate(ordered, 1)}
    return roles | {TIME: clock} if clock else roles


def _in_phase_order(numbers: dict[Column, int | None], wanted: int, phases: int) -> list[Column]:
    """By the labels' numbers, or as they stand if none has one. Empty if they do not fit."""
    of_phases = {each: number for each, number in numbers.items() if number and number <= _MOST_PHASES}
    if sorted(of_phases.values()) == [*range(1, wanted + 1)]:
        return sorted(of_phases, key=of_phases.__getitem__)  # any other is such as a neutral's `I0` or `I4`
    if len(numbers) != wanted or (wanted < phases and of_phases):
        return []  # a lone voltage must be the first phase's
    distinct = set(numbers.values())
    if len(distinct) == 1 and len({each.label for each in numbers}) == 1:
        return list(numbers)  # the series of one matrix
    is_numbered = len(distinct) == wanted and None not in distinct
    return sorted(numbers, key=lambda each: numbers[each] or 0) if is_numbered else []


def _example(supply: Supply) -> str:
    return ",".join(replace(supply, own_voltages=True).channels)
