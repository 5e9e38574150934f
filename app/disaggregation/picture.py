"""An estimate as a PNG: the mains, and each appliance below it."""

import numpy as np
import pandas as pd
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.figure import Figure
from numpy.typing import NDArray

from ...datasets.logs.log import Log
from ...golden.transformer.appliances import READING_SECONDS
from ...golden.transformer.estimate import Estimate, kwh
from ..pictures import plain_text, png

_POINTS = 2000  # across; a longer log is averaged


@plain_text
def picture(log: Log, names: list[str], estimate: Estimate) -> bytes:
    known = estimate.known
    step = -(-len(known) // _POINTS)
    firsts = np.arange(0, len(known), step)
    counts = np.add.reduceat(known, firsts, dtype=np.int32)

    def averaged(watts: NDArray[np.number]) -> NDArray[np.float64]:
        return np.add.reduceat(watts, firsts, dtype=np.float32) / np.where(counts, counts, np.nan)

    seconds = np.append(firsts, len(known)) * READING_SECONDS
    edges = seconds / 3600
    if log.start is not None:
        edges = date2num(log.start + pd.to_timedelta(seconds, unit="s"))
    mains = np.nan_to_num(log.mains)
    rows = [("mains", mains, kwh(mains[mains > 0])), *zip(names, estimate.watts, estimate.kwh, strict=True)]
    figure = Figure(figsize=(13, 1 + 1.4 * len(rows)), layout="constrained")
    figure.suptitle(f"{log.name}: watts, as means of {step * READING_SECONDS:,} s. Gaps are grey")
    panels = figure.subplots(len(rows), sharex=True)
    for number, (axes, (name, watts, energy)) in enumerate(zip(panels, rows, strict=True)):
        axes.stairs(averaged(watts), edges, fill=True, color=f"C{number}")
        axes.stairs(counts == 0, edges, fill=True, color="0.85", transform=axes.get_xaxis_transform())
        axes.set_title(f"{name}, {energy:,.2f} kWh", loc="left", fontsize="medium")
        axes.set(
            xlim=(edges[0], edges[-1]), ylim=(None if watts.min() < 0 else 0, max(axes.get_ylim()[1], 10))
        )
    if log.start is None:
        panels[-1].set_xlabel("hours")
    else:
        ticks = AutoDateLocator(log.start.tz)
        panels[-1].xaxis.set(major_locator=ticks, major_formatter=ConciseDateFormatter(ticks, log.start.tz))
        if log.setbacks:
            panels[-1].set_xlabel("as if the clocks had not gone back")
    return png(figure)
