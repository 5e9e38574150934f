"""An estimate as CSV: a row for every reading of the grid, with empty cells in a gap."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd

from ...datasets.logs.log import Log
from ...golden.progress import progress
from ...golden.transformer.estimate import Estimate
from ...golden.transformer.model import columns

_ROWS = 2**16  # at once


def write_table(path: Path, log: Log, names: list[str], estimate: Estimate) -> None:
    timed, count = log.start is not None, len(estimate.known)
    with path.open("w", encoding="utf-8", newline="") as file, progress("writing", count) as activity:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns(names)[not timed :])
        for first in range(0, count, _ROWS):
            part = slice(first, first + _ROWS)
            cells = np.stack([estimate.watts[:, part], estimate.on[:, part]], axis=1).reshape(
                2 * len(names), -1
            )
            cells = cells.astype(object)
            cells[:, ~estimate.known[part]] = None
            times = [_iso(log.times(part.start, part.stop))] if timed else []
            writer.writerows(zip(*times, *cells.tolist(), strict=True))
            activity.advance(cells.shape[1])


def _iso(times: pd.DatetimeIndex) -> list[str]:
    """To the second, with any offset from UTC. pandas's own formatting takes ten times as long."""
    local = times.tz_localize(None)
    text = np.datetime_as_string(local.to_numpy(), unit="s")
    if times.tz is None:
        return text.tolist()
    _, examples, which = np.unique(local - times.tz_convert(None), return_index=True, return_inverse=True)
    offsets = np.array([times[at].isoformat(timespec="seconds")[len(text[at]) :] for at in examples])
    return np.char.add(text, offsets[which]).tolist()
