"""The page of `disaggregate`."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ...datasets.logs.log import Log, Watts
from ...golden.transformer.appliances import READING_SECONDS
from ...golden.transformer.status import Flags
from ..reports.page import MOST_PANELS, Chart, name_of, render
from .picture import Found, answers, timeline
from .result import Disaggregated

_DAY = 86_400 // READING_SECONDS  # readings


def disaggregation_page(result: Disaggregated, model: Path | None, engine: str) -> bytes:
    log, found = result.log, answers(result.appliances, result.estimate)
    summary = result.summary()
    return render(
        "disaggregation.html",
        log=log,
        model=name_of(model),
        engine=engine,
        summary=summary if found else summary._replace(kwh={}, hours_on={}),
        reading_seconds=READING_SECONDS,
        charts=log_charts(log, found, answered=result.estimate.known),
    )


def log_charts(
    log: Log, found: Found, truths: Mapping[str, Watts] | None = None, answered: Flags | None = None
) -> list[Chart]:
    """Charts of the whole log and, for a log of over two days, of the day on which appliances used most."""
    used = found if truths is None else truths
    days = np.arange(0, len(log.mains), _DAY)
    daily = {name: np.add.reduceat(np.nan_to_num(row), days, dtype=np.float32) for name, row in used.items()}
    largest = sorted(daily, key=lambda name: -daily[name].sum())[:MOST_PANELS]
    shown = {name: watts for name, watts in found.items() if name in largest}
    some = f", with the {len(shown)} appliances that used most" * (len(shown) < len(found))
    charts = [Chart.of(f"The whole log{some}", timeline(log, shown, truths, answered=answered))]
    if shown and len(log.mains) > 2 * _DAY:
        first = min(int(days[np.argmax(np.sum([*daily.values()], axis=0))]), len(log.mains) - _DAY)
        day = timeline(log, shown, truths, slice(first, first + _DAY), answered)
        charts.append(Chart.of("The busiest day", day))
    return charts
