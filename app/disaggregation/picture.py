"""An estimate as a timeline: the mains, and each appliance below it."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from ...datasets.logs.log import Log, Watts
from ...golden.transformer.appliances import READING_SECONDS
from ...golden.transformer.estimate import Estimate, kwh
from ...golden.transformer.status import Flags
from ..reports.timeline import POINTS, Panel, Timeline, means, timeline_picture

Found = Mapping[str, NDArray[np.int16]]  # each appliance's watts


def picture(log: Log, names: list[str], estimate: Estimate) -> bytes:
    whole = timeline(log, answers(names, estimate), answered=estimate.known)
    grey = "Gaps, and stretches too short for an answer, are grey"
    legend = grey if estimate.known.any() else "No stretch is long enough to name appliances"
    return timeline_picture(whole, title=f"{log.name}: watts, as means of {whole.step:,.0f} s. {legend}")


def answers(names: list[str], estimate: Estimate) -> Found:
    """Empty if no reading has an answer, where zeros would read as appliances that were off."""
    return dict(zip(names, estimate.watts, strict=True)) if estimate.known.any() else {}


def timeline(
    log: Log,
    found: Found,
    truths: Mapping[str, Watts] | None = None,
    part: slice = slice(None),
    answered: Flags | None = None,
) -> Timeline:
    """An appliance that has a truth is shown only where that is known, and any other where `answered`."""
    first, stop, _ = part.indices(len(log.mains))
    step = -(-(stop - first) // POINTS)
    mains = log.mains[part]
    known = ~np.isnan(mains)
    panels = [Panel(f"mains, {kwh(mains[mains > 0]):,.2f} kWh", means(mains, known, step))]
    for name, every in found.items():
        watts = every[part]
        if truths is None:
            shown = known if answered is None else answered[part]
            panels.append(Panel(f"{name}, {kwh(watts):,.2f} kWh", means(watts, shown, step)))
        else:
            truth = truths[name][part]
            scored = ~np.isnan(truth)
            title = f"{name}, {kwh(watts[scored]):,.2f} of {kwh(truth[scored]):,.2f} kWh"
            panels.append(Panel(title, means(watts, scored, step), means(truth, scored, step)))
    edges = np.append(np.arange(first, stop, step), stop) * READING_SECONDS
    if log.skips:
        return Timeline(edges, panels)  # shortened gaps would make the dates wrong
    return Timeline(edges, panels, log.start, "as if the clocks had not gone back" * bool(log.setbacks))
