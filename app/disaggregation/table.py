"""An estimate as CSV: a row for every reading of the grid, with empty cells where there is no answer."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...datasets.logs.log import Log
from ...golden.progress import progress
from ...golden.transformer.estimate import Estimate
from ...golden.transformer.formats import ANSWER
from ...golden.transformer.model import columns

_ROWS = 2**16  # at once


def write_table(path: Path, log: Log, names: list[str], estimate: Estimate) -> None:
    timed, count = log.start is not None, len(estimate.known)
    numerals = np.array([*map(str, range(ANSWER.max + 1)), ""], "S")  # the last, at −1, is the empty cell
    with path.open("w", encoding="utf-8", newline="") as file, progress("writing", count) as activity:
        csv.writer(file, lineterminator="\n").writerow(columns(names)[not timed :])
        for first in range(0, count, _ROWS):
            part = slice(first, first + _ROWS)
            numbers = np.stack([estimate.watts[:, part], estimate.on[:, part]], axis=1)
            cells = numerals[np.where(estimate.known[part], numbers, -1).reshape(2 * len(names), -1)]
            times = [_iso(log.times(part.start, part.stop)).astype("S")] if timed else []
            file.write(_lines([*times, *cells]))
            activity.advance(cells.shape[1])


def _lines(cells: list[NDArray[np.bytes_]]) -> str:
    """From columns that need no quoting. NumPy pads each cell with zero bytes, which are taken out."""
    comma = np.full((len(cells[0]), 1), ord(","), np.uint8)
    table = np.hstack([part for each in cells for part in (each[:, None].copy().view(np.uint8), comma)])
    table[:, -1] = ord("\n")
    return table.tobytes().translate(None, b"\0").decode()


def _iso(times: pd.DatetimeIndex) -> NDArray[np.str_]:
    """To the second, with any offset from UTC. pandas's own formatting takes ten times as long."""
    local = times.tz_localize(None)
    text = np.datetime_as_string(local.to_numpy(), unit="s").astype("U19")
    if times.tz is None:
        return text
    _, examples, which = np.unique(local - times.tz_convert(None), return_index=True, return_inverse=True)
    offsets = np.array([times[at].isoformat(timespec="seconds")[len(text[at]) :] for at in examples])
    return np.char.add(text, offsets[which])
