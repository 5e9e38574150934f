"""From a file's numbers to volts and amperes, and refusing numbers that cannot be either."""

import logging
import re

import numpy as np
from numpy.typing import NDArray

from ...golden.errors import InputError
from .labels import CURRENT, VOLTAGE, is_counts, unit
from .options import ReadOptions
from .recording import Recording
from .table import Column, Table

LOWEST_VOLTS, HIGHEST_VOLTS = 85.0, 280.0
_LONGEST_PERIOD_S = 1 / 45
_MOST_OFFSET_AMPERES = 20  # no sensor errs by so much, and the middle of 8 unsigned bits is 128
_SCOPE_CHANNEL = re.compile(r"\bCH ?\d(V| Volt)\b", re.IGNORECASE)
_BOTH_SCALES = "give --voltage-scale and --current-scale (volts and amperes per file unit)"

log = logging.getLogger(__name__)


def signals(table: Table, roles: dict[str, Column], options: ReadOptions) -> list[NDArray[np.float64]]:
    """Volts and amperes."""
    return [
        table.finite(roles[role], role) * scale_of(roles[role], role, option)
        for role, option in options.scales.items()
    ]


def scale_of(column: Column, role: str, option: float | None) -> float:
    measures, factor = unit(column.label)
    if option is None or (abs(option) == 1 and (role, measures) != (CURRENT, VOLTAGE)):
        return (option or 1) * factor * (column.gain or 1)
    return option


def check_scales(found: Recording, table: Table, roles: dict[str, Column], options: ReadOptions) -> None:
    """`found` is what `signals` made of the table. A scale that was given, even 1, is believed."""
    unscaled = {
        role: roles[role] for role, option in options.scales.items() if not (option or roles[role].gain)
    }
    if counted := [role for role, column in unscaled.items() if is_counts(column.label)]:
        raise InputError(f"holds ADC counts; {_remedy(counted)}")
    _check_voltage(found.voltage, table, roles, options)
    _check_offsets(found, list(unscaled))
    if CURRENT in unscaled:
        _check_current(roles[CURRENT], roles[VOLTAGE], is_voltage_scaled=abs(options.voltage_scale or 1) != 1)


def _remedy(roles: list[str]) -> str:
    if len(roles) > 1:
        return _BOTH_SCALES
    return f"give --{roles[0]}-scale ({'volts' if roles[0] == VOLTAGE else 'amperes'} per file unit)"


def _check_voltage(
    voltage: NDArray[np.float64], table: Table, roles: dict[str, Column], options: ReadOptions
) -> None:
    rms = voltage.std()
    if LOWEST_VOLTS <= rms <= HIGHEST_VOLTS:
        return
    cause = f"the rms voltage is {rms:.4g} V, outside {LOWEST_VOLTS:g}–{HIGHEST_VOLTS:g} V"
    other = roles[CURRENT]
    other_rms = other.values.std() * abs(scale_of(other, VOLTAGE, options.voltage_scale))
    if rms < LOWEST_VOLTS <= other_rms <= HIGHEST_VOLTS:
        if options.current_file:
            raise InputError(f"{cause}, and the files look swapped; give this one as --current-file")
        names = {column: role for role, column in roles.items()} | {other: VOLTAGE, roles[VOLTAGE]: CURRENT}
        swapped = ",".join(names.get(column, "-") for column in table.columns).rstrip(",-")
        raise InputError(f"{cause}, and the columns look swapped; give --columns {swapped}")
    raise InputError(
        f"{cause}; if the file holds ADC counts or probe volts, {_BOTH_SCALES}; "
        "if the voltage is in another column, give --columns"
    )


def _check_offsets(found: Recording, unscaled: list[str]) -> None:
    """Unsigned counts lie about the middle of their range, and their rms can pass for that of mains."""
    if len(found.current) < found.rate * _LONGEST_PERIOD_S:
        return  # the mean of a part of a period is no offset
    for role, wave, least, symbol in (
        (VOLTAGE, found.voltage, 0, "V"),
        (CURRENT, found.current, _MOST_OFFSET_AMPERES, "A"),
    ):
        if role in unscaled and abs(offset := wave.mean()) > least and abs(offset) > wave.std():
            raise InputError(
                f"the {role} has an offset of {offset:.0f} {symbol}, which means ADC counts; "
                f"{_remedy(unscaled)}, or a scale of 1 if the offset is real"
            )


def _check_current(current: Column, voltage: Column, *, is_voltage_scaled: bool) -> None:
    measures, factor = unit(current.label)
    if measures == VOLTAGE and _SCOPE_CHANNEL.search(current.label) and not is_voltage_scaled:
        # These oscilloscopes write "Volt" over every channel. This one shows the mains, so it knows its
        # probes.
        log.warning(
            "%r is taken as amperes; if the oscilloscope did not know the current probe's ratio, "
            "give --current-scale",
            current.label,
        )
    elif measures == VOLTAGE:
        symbol = {1e-3: "mV", 1e-6: "µV"}.get(factor, "V")
        raise InputError(
            f"the current ({current.label!r}) is in {symbol}, as a clamp or a shunt gives it; give "
            f"--current-scale in amperes per {symbol}, such as {10 * factor:g} for 100 mV/A"
        )
    elif not measures and is_voltage_scaled and _is_whole(voltage) and _is_whole(current):
        raise InputError(f"the current is in whole ADC counts, as the voltage is; {_remedy([CURRENT])}")


def _is_whole(column: Column) -> bool:
    return bool((column.values == np.rint(column.values)).all())
