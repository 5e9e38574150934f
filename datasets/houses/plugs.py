"""Single appliances, each metered at its plug, with no mains beside them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...golden.errors import InputError
from ..contents import naming, read_contents
from ..delimited.records import read_records
from ..logs.grid import TimeGrid
from ..logs.hints import Hints
from ..logs.log import Watts
from ..logs.names import appliance_key, parse_name
from ..logs.public import HouseName
from ..logs.span import find_span
from ..logs.table import open_table
from ..logs.text import read_text

MANIFEST = "manifest.csv"


class PlugTrace(NamedTuple):
    device: str
    appliance: str  # as `appliance_key` spells it
    watts: Watts  # on the 6 s grid, with its gaps cut out
    interval: float  # seconds between the source's own readings


def read_plugs(path: Path) -> list[PlugTrace]:
    """From a manifest with the columns `file` and `appliance`, or from its folder."""
    manifest = path / MANIFEST if path.is_dir() else path
    with naming(manifest):
        if not (rows := read_records(read_contents(manifest), required=("file", "appliance"))):
            raise InputError("lists no plug traces")
    return [_trace(manifest.parent, row["file"], row["appliance"]) for row in rows.values()]


def _trace(folder: Path, file: str, appliance: str) -> PlugTrace:
    """The last column is the power. The checks of a mains would take hours at 0 W for a fault."""
    with naming(path := folder / file):
        column = open_table(path).names[-1]
        hints = Hints(mains=(column,), unit="kW" if parse_name(column).watts_per_unit == 1000 else "W")
        _, series, unit, _ = read_text(path, HouseName("", file), hints, False, None).mains[0]
        if not series.has_readings:
            raise InputError("its last column holds no watts")
        span = find_span([series])
        watts = TimeGrid.covering(span.first, span.last, span.interval, span.hours).sample(series) * (
            unit or 1
        )
    key = appliance_key(appliance)
    return PlugTrace(file, "fridge" if key == "freezer" else key, watts[~np.isnan(watts)], span.interval)
