"""COMTRADE records (IEEE C37.111): a .cfg file that describes the channels, and a .dat file of counts."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...golden.errors import InputError
from ..contents import check_size, read_contents
from ..delimited.numbers import MAX_COLUMNS
from .stored import Stored, decoding
from .table import Column, Table

# The second line counts the channels: in all, analogue and digital.
_CONFIGURATION = re.compile(rb"[^\n]*\n *\d+ *, *\d+A *, *\d+D\s", re.IGNORECASE)
_MAX_CHANNELS = 10_000
_EXPECTED = "a COMTRADE record"


def is_comtrade(head: bytes, path: Path) -> bool:
    """The samples have no mark of their own, and would pass for volts and amperes."""
    if path.suffix.lower() == ".dat" and (configuration := _beside(path, ".cfg")):
        with configuration.open("rb") as file:
            head = file.read(1024)
    return bool(_CONFIGURATION.match(head[:1024]))


def read_comtrade(path: Path) -> Table:
    """`path` is either file. The values are those of the primary side."""
    import comtrade

    configuration, data = (
        path if path.suffix.lower() == own else _beside(path, own) for own in (".cfg", ".dat")
    )
    if not configuration or not data:
        raise InputError(
            f"is part of {_EXPECTED}, which needs {path.stem}.cfg and {path.stem}.dat side by side"
        )
    text = read_contents(configuration).decode(errors="replace")
    with decoding(_EXPECTED):
        counts = [int(count) for count in re.findall(r"\d+", text.splitlines()[1])]
        if counts[1] > MAX_COLUMNS or counts[2] > _MAX_CHANNELS:
            raise InputError(f"has over {MAX_COLUMNS} analogue or {_MAX_CHANNELS:,} digital channels")
        (described := comtrade.Cfg(ignore_warnings=True)).read(text)
        # The library sets aside room for every channel before it reads.
        rows = described.sample_rates[-1][1]
        check_size(size := 8 * rows * (1 + counts[1] + counts[2]))
        record = comtrade.Comtrade(ignore_warnings=True, use_numpy_arrays=True, use_double_precision=True)
        record.read(text, read_contents(data))
        columns = [Column("time (s)", np.asarray(record.time))]
        for channel, values in zip(record.cfg.analog_channels, record.analog, strict=True):
            assert channel
            ratio = channel.primary / channel.secondary if channel.pors.strip().upper() == "S" else 1
            columns.append(Column(f"{channel.name} ({channel.uu})", np.asarray(values) * ratio))
    if rows > 1 and columns[0].values[-1] == 0:  # as the library leaves the rows that it did not find
        raise InputError(f"{data.name} is cut short of the {rows:,} samples that {configuration.name} states")
    return replace(Stored(lambda *_: columns, [rows], size, None).whole(), epoch=record.start_timestamp)


def _beside(path: Path, suffix: str) -> Path | None:
    return next(filter(Path.is_file, map(path.with_suffix, (suffix, suffix.upper()))), None)
