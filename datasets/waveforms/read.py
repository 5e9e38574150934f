"""Reading a waveform file into volts, amperes and hertz."""

import io
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...golden.errors import InputError
from ..contents import naming, read_contents
from .arrays import read_matlab, read_numpy
from .labels import CURRENT, TIME, VOLTAGE, unit
from .rate import check_rate, sample_rate
from .recording import Recording
from .roles import assign_roles, parse_columns
from .table import Column, Table, joined
from .text import read_text

LOWEST_VOLTS, HIGHEST_VOLTS = 85.0, 280.0
_FEWEST_ROWS = 32  # half a period at the lowest rate; fewer cannot tell mains from a clock


@dataclass(frozen=True)
class ReadOptions:
    rate: float | None = None  # hertz
    columns: str | None = None  # in file order, such as "time,-,current,voltage"
    voltage_scale: float = 1.0  # volts per file unit; unless ±1, it replaces the header's unit
    current_scale: float = 1.0  # amperes per file unit, likewise

    def check(self) -> None:
        if self.rate is not None:
            check_rate(self.rate)
        if self.columns is not None:
            parse_columns(self.columns)
        for role, scale in ((VOLTAGE, self.voltage_scale), (CURRENT, self.current_scale)):
            if scale == 0 or not math.isfinite(scale):
                raise InputError(f"--{role}-scale must be a finite number other than 0, not {scale:g}")


def read_recording(path: Path, options: ReadOptions = ReadOptions()) -> Recording:
    """Raises `InputError`, naming the file, the cause and the option that mends it."""
    # Infinities get their own message, so NumPy need not warn of them.
    with naming(path), np.errstate(invalid="ignore", over="ignore"):
        options.check()
        table = read_table(path, options)
        roles = find_roles(table, options)
        voltage, current = signals(table, roles, options)
        rate = sample_rate(table, roles.get(TIME), options.rate)
        check_voltage(voltage, table, roles, options)
        return Recording(voltage, current, rate)


def format_of(path: Path) -> str:
    """One of .mat, .npy and .npz, or "" for text."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    return suffix if suffix in (".mat", ".npy", ".npz") else ""


def read_table(path: Path, options: ReadOptions) -> Table:
    contents = read_contents(path)
    if suffix := format_of(path):
        return read_matlab(contents) if suffix == ".mat" else read_numpy(contents)
    return joined(
        list(read_text(io.BytesIO(contents), lambda: contents, needs_names=options.columns is None))
    )


def find_roles(table: Table, options: ReadOptions) -> dict[str, Column]:
    if len(table) < _FEWEST_ROWS:
        raise InputError(f"holds only {len(table)} samples; record two mains periods or more")
    return assign_roles(table.columns, options.columns)


def signals(table: Table, roles: dict[str, Column], options: ReadOptions) -> list[NDArray[np.float64]]:
    """Volts and amperes."""
    scales = {VOLTAGE: options.voltage_scale, CURRENT: options.current_scale}
    return [table.finite(roles[role], role) * _scale(roles[role], scale) for role, scale in scales.items()]


def _scale(column: Column, option: float) -> float:
    return option * unit(column.label)[1] if abs(option) == 1 else option


def check_voltage(
    voltage: NDArray[np.float64], table: Table, roles: dict[str, Column], options: ReadOptions
) -> None:
    rms = voltage.std()
    if LOWEST_VOLTS <= rms <= HIGHEST_VOLTS:
        return
    cause = f"the rms voltage is {rms:.4g} V, outside {LOWEST_VOLTS:g}–{HIGHEST_VOLTS:g} V"
    other = roles[CURRENT]
    other_rms = other.values.std() * abs(_scale(other, options.voltage_scale))
    if rms < LOWEST_VOLTS <= other_rms <= HIGHEST_VOLTS:
        names = {column: role for role, column in roles.items()} | {other: VOLTAGE, roles[VOLTAGE]: CURRENT}
        swapped = ",".join(names.get(column, "-") for column in table.columns).rstrip(",-")
        raise InputError(f"{cause}, and the columns look swapped; give --columns {swapped}")
    raise InputError(
        f"{cause}; if the file holds ADC counts or probe volts, give --voltage-scale and --current-scale "
        "(volts and amperes per file unit); if the voltage is in another column, give --columns"
    )
