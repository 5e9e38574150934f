"""The page of `monitor`."""

from collections import defaultdict, deque
from collections.abc import Sequence

import numpy as np

from ...golden.transformer.appliances import READING_SECONDS
from ..reports.page import MOST_CLASSES, MOST_EXAMPLES, MOST_PANELS, Chart, render
from ..reports.timeline import POINTS, Bars, Panel, Timeline, means
from .summary import Event, Summary

MOST_LISTED = 200  # events


def monitor_page(summary: Summary) -> bytes:
    events, (edges, mains, estimated) = summary.events, _readings(summary)
    bars = _bars(summary, edges[0], summary.seconds)

    def chart(title: str, panels: Sequence[Panel | Bars]) -> Chart:
        return Chart.of(title, Timeline(edges, [*mains, *panels], summary.start))

    return render(
        "monitor.html",
        summary=summary,
        events_chart=chart("When each device was on", bars) if mains or bars else None,
        estimate_chart=chart("The disaggregator's estimate", estimated) if estimated else None,
        drawn_runs=sum(len(each.starts) for each in bars),
        devices=sorted((each for each in summary.devices if each.kwh), key=lambda each: -each.kwh),
        listed=events[-MOST_LISTED:],
        galleries=_galleries(events),
    )


def _readings(summary: Summary) -> tuple[np.ndarray, list[Panel], list[Panel]]:
    """The timeline's edges, the panel of the mains, and those of the estimate. Under 6 s there are none."""
    start, count = summary.readings_start_s, len(summary.readings)
    end = max(summary.seconds, *(event.time_s for event in summary.events[-1:]), start + 1)
    if not count:
        return np.array([start, end]), [], []
    step, known = -(-count // POINTS), ~np.isnan(summary.readings)
    edges = start + READING_SECONDS * np.append(np.arange(0, count, step), count)
    tail = [np.nan] * int(end > edges[-1])  # the reading under way, which may hold events

    answered = known if summary.answered is None else summary.answered

    def panel(title: str, watts: np.ndarray, shown: np.ndarray) -> Panel:
        return Panel(title, np.append(means(watts, shown, step), tail))

    largest = sorted(summary.estimate, key=lambda name: -summary.estimate[name].sum())[:MOST_PANELS]
    estimated = [
        panel(name, watts, answered)
        for name, watts in summary.estimate.items()
        if name in largest and watts.any()
    ]
    mains = panel("mains" if summary.generated_kwh is None else "consumption", summary.readings, known)
    return np.append(edges, [end] * len(tail)), [mains], estimated


def _bars(summary: Summary, since_s: float, until_s: float) -> list[Bars]:
    """A panel for each of the devices that used most. A run that has not ended is drawn up to `until_s`."""
    runs: dict[int, list[tuple[float, float, float]]] = defaultdict(list)
    for run in summary.runs:
        end_s = until_s if run.end_s is None else run.end_s
        if end_s > max(run.start_s, since_s):
            runs[run.device].append((run.start_s, end_s, run.joules / (end_s - run.start_s)))
    drawn = sorted((each for each in summary.devices if each.id in runs), key=lambda each: -each.kwh)
    return [Bars(each.title, *np.array(runs[each.id]).T) for each in drawn[:MOST_PANELS]]


def _galleries(events: Sequence[Event]) -> dict[str, deque[Event]]:
    """Each appliance's latest events that have an image."""
    latest: dict[str, deque[Event]] = defaultdict(lambda: deque(maxlen=MOST_EXAMPLES))
    for event in events:
        if event.image is not None:
            latest[event.appliance].append(event)
    return dict(sorted(latest.items())[:MOST_CLASSES])
