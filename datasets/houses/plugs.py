"""Single appliances, each metered at its plug, with no mains beside them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...golden.errors import InputError
from ..contents import naming
from ..logs.grid import TimeGrid
from ..logs.hints import Hints
from ..logs.log import Watts
from ..logs.names import appliance_key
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
        try:
            rows = pd.read_csv(manifest, dtype=str, usecols=["file", "appliance"], keep_default_na=False)
        except ValueError as error:
            raise InputError("a manifest of plug traces has the columns file and appliance") from error
        if rows.empty or (rows == "").any(axis=None):
            raise InputError("a manifest of plug traces has a file and an appliance in every row")
    return [_trace(manifest.parent, *row) for row in zip(rows["file"], rows["appliance"], strict=True)]


def _trace(folder: Path, file: str, appliance: str) -> PlugTrace:
    """The last column is the watts. The checks of a mains would take hours at 0 W for a fault."""
    with naming(path := folder / file):
        hints = Hints(mains=(open_table(path).names[-1],), unit="W")
        series = read_text(path, HouseName("", file), hints, False, None).mains[0].series
        if not series.has_readings:
            raise InputError("its last column holds no watts")
        span = find_span([series])
        watts = TimeGrid.covering(span.first, span.last, span.interval, span.hours).sample(series)
    key = appliance_key(appliance)
    return PlugTrace(file, "fridge" if key == "freezer" else key, watts[~np.isnan(watts)], span.interval)
