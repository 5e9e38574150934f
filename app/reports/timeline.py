"""Watts over time, in panels one below the other."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.figure import Figure
from numpy.typing import NDArray

from .pictures import caption, plain_text, png

POINTS = 2000  # the most points across a timeline; longer data is averaged
_SECONDS_A_DAY = 86_400
# For each unit of the time axis: the shortest span that uses it, its seconds and its name.
_UNITS = ((3 * 3600, 3600, "hours"), (600, 60, "minutes"), (0, 1, "seconds"))


class Panel(NamedTuple):
    title: str
    watts: NDArray[np.floating]  # between the timeline's edges; NaN in a gap
    truth: NDArray[np.floating] | None = None


class Bars(NamedTuple):
    """A panel with one bar for each time in which something was on."""

    title: str
    starts: NDArray[np.floating]  # seconds
    ends: NDArray[np.floating]
    watts: NDArray[np.floating]  # the mean of each


@dataclass(frozen=True, eq=False)
class Timeline:
    edges: NDArray[np.number]  # seconds
    panels: Sequence[Panel | Bars]
    start: datetime | None = None  # the time at 0 s
    remark: str = ""  # under the axis of dates

    @property
    def step(self) -> float:
        return float(self.edges[1] - self.edges[0])


def means(watts: NDArray[np.number], known: NDArray[np.bool_], step: int) -> NDArray[np.floating]:
    """Averages each run of `step` readings, over those that are `known`. A run with none gives NaN."""
    firsts = np.arange(0, len(known), step)
    counts = np.add.reduceat(known, firsts, dtype=np.int32)
    sums = np.add.reduceat(np.where(known, watts, 0), firsts, dtype=np.float32)
    return sums / np.where(counts, counts, np.nan)


@plain_text
def timeline_picture(timeline: Timeline, *, title: str = "", inches: float = 13, dpi: int = 100) -> bytes:
    narrow, count = inches < 6, len(timeline.panels)
    height = 0.6 + 0.4 * bool(title) + (1.1 if narrow else 1.4) * max(count, 1.5)
    figure = Figure(figsize=(inches, height), dpi=dpi, layout="constrained")
    if title:
        figure.suptitle(caption(title, 140))
    panels = figure.subplots(count, sharex=True, squeeze=False)[:, 0]
    origin, unit = _time_axis(panels[-1], timeline, narrow)
    edges = origin + timeline.edges / unit
    for number, (axes, panel) in enumerate(zip(panels, timeline.panels, strict=True)):
        if isinstance(panel, Bars):
            _bars(axes, origin + panel.starts / unit, origin + panel.ends / unit, panel.watts, f"C{number}")
        else:
            _panel(axes, panel, edges, f"C{number}")
        axes.set_xlim(edges[0], edges[-1])
        axes.set_title(caption(panel.title, round(10 * inches)), loc="left", fontsize="medium")
    return png(figure)


def _panel(axes: Axes, panel: Panel, edges: NDArray[np.number], colour: str) -> None:
    # Matplotlib's `stairs` would do, but it is slow, as it finds the axis limits one segment at a time.
    corners, watts = edges.repeat(2)[1:-1], panel.watts.repeat(2)
    # The outline keeps a run that is narrower than a pixel in sight.
    axes.fill_between(corners, watts, color=colour, linewidth=0.4, alpha=1 if panel.truth is None else 0.6)
    if panel.truth is not None:
        axes.plot(corners, panel.truth.repeat(2), "k", linewidth=0.6)
    axes.fill_between(
        corners, np.isnan(watts), color="0.85", linewidth=0, transform=axes.get_xaxis_transform()
    )
    lowest = None if (panel.watts < 0).any() else 0
    axes.set_ylim(lowest, max(axes.get_ylim()[1], 10))


def _bars(
    axes: Axes,
    starts: NDArray[np.floating],
    ends: NDArray[np.floating],
    watts: NDArray[np.floating],
    colour: str,
) -> None:
    across, up = np.c_[starts, starts, ends, ends], np.outer(watts, [0, 1, 1, 0])
    axes.add_collection(PolyCollection(list(np.dstack([across, up])), color=colour, linewidth=0.4))
    axes.set_ylim(0, max(1.05 * watts.max(), 10))


def _time_axis(axes: Axes, timeline: Timeline, narrow: bool) -> tuple[float, int]:
    """Gives where 0 s lies on the axis, and the seconds in its unit."""
    seconds, start = timeline.edges, timeline.start
    if start is None:
        unit, name = next((unit, name) for least, unit, name in _UNITS if seconds[-1] - seconds[0] >= least)
        axes.set_xlabel(name)
        return 0, unit
    ticks = AutoDateLocator(start.tzinfo, minticks=2 if narrow else 5, maxticks=6 if narrow else None)
    axes.xaxis.set(major_locator=ticks, major_formatter=ConciseDateFormatter(ticks, start.tzinfo))
    axes.set_xlabel(timeline.remark, loc="left")
    return float(date2num(start)), _SECONDS_A_DAY
