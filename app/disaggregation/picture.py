"""An estimate as a timeline: the mains, and each appliance below it."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from ...datasets.logs.log import Log, Watts
from ...golden.transformer.appliances import READING_SECONDS
from ...golden.transformer.estimate import Estimate, kwh
from ..reports.timeline import POINTS, Panel, Timeline, means, timeline_picture

Found = Mapping[str, NDArray[np.int16]]  # each appliance's watts


def picture(log: Log, names: list[str], estimate: Estimate) -> bytes:
    whole = timeline(log, dict(zip(names, estimate.watts, strict=True)))
    return timeline_picture(whole, title=f"{log.name}: watts, as means of {whole.step:,.0f} s. Gaps are grey")


def timeline(
    log: Log, found: Found, truths: Mapping[str, Watts] | None = None, part: slice = slice(None)
) -> Timeline:
    """An appliance that has a truth is shown only where that is known."""
    first, stop, _ = part.indices(len(log.mains))
    step = -(-(stop - first) // POINTS)
    mains = log.mains[part]
    known = ~np.isnan(mains)
    panels = [Panel(f"mains, {kwh(mains[mains > 0]):,.2f} kWh", means(mains, known, step))]
    for name, every in found.items():
        watts = every[part]
        if truths is None:
            panels.append(Panel(f"{name}, {kwh(watts):,.2f} kWh", means(watts, known, step)))
        else:
            truth = truths[name][part]
            scored = ~np.isnan(truth)
            title = f"{name}, {kwh(watts[scored]):,.2f} of {kwh(truth[scored]):,.2f} kWh"
            panels.append(Panel(title, means(watts, scored, step), means(truth, scored, step)))
    edges = np.append(np.arange(first, stop, step), stop) * READING_SECONDS
    if log.skips:
        return Timeline(edges, panels)  # shortened gaps would make the dates wrong
    return Timeline(edges, panels, log.start, "as if the clocks had not gone back" * bool(log.setbacks))
