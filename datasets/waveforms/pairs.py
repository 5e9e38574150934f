"""Joining the files of an instrument that writes one for each channel."""

from dataclasses import replace

from ...golden.errors import InputError
from .labels import CURRENT, TIME, VOLTAGE
from .roles import clock_and_channels
from .table import Table


def paired(voltage: Table, current: Table) -> Table:
    """The time, where the voltage's file has it, and then the two channels."""
    clocks, columns = [], []
    for role, table in ((VOLTAGE, voltage), (CURRENT, current)):
        clock, channels = clock_and_channels(table.columns)
        if len(channels) != 1:
            raise InputError(
                f"the {role}'s file holds {len(channels)} channels; each of a pair must hold one"
            )
        clocks += [table.finite(clock, TIME)] if clock else []
        columns += [clock] if clock and role == VOLTAGE else []
        columns.append(replace(channels[0], label=f"{role} {channels[0].label}".strip()))
    if len(voltage) != len(current):
        raise InputError(f"holds {len(voltage):,} samples, and the current's file {len(current):,}")
    # An error of a sample is an error of phase, and so of power.
    astray = len(clocks) == 2 and abs(clocks[0] - clocks[1]).max() > abs(clocks[0][1] - clocks[0][0]) / 2
    if astray or (voltage.rate and current.rate and voltage.rate != current.rate):
        raise InputError("its times are not those of the current's file; both must be of one capture")
    return replace(voltage, columns=columns, rate=voltage.rate or current.rate)
