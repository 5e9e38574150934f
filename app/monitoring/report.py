"""The page of `monitor`."""

from collections import Counter, defaultdict, deque
from collections.abc import Sequence

import numpy as np

from ...golden.transformer.appliances import READING_SECONDS
from ..reports.page import MOST_CLASSES, MOST_EXAMPLES, MOST_PANELS, Chart, render
from ..reports.timeline import POINTS, Panel, Steps, Timeline, means
from .summary import KEPT_EVENTS, Event, Summary

MOST_LISTED = 200  # events


def monitor_page(summary: Summary) -> bytes:
    events, (edges, mains, estimated) = summary.events, _readings(summary)
    steps = _steps([event for event in events[-KEPT_EVENTS:] if event.time_s >= edges[0]])
    return render(
        "monitor.html",
        summary=summary,
        events_chart=Chart.of("Switching events", Timeline(edges, mains + steps)) if mains or steps else None,
        estimate_chart=Chart.of("The disaggregator's estimate", Timeline(edges, mains + estimated))
        if estimated
        else None,
        drawn=sum(len(each.seconds) for each in steps),
        listed=events[-MOST_LISTED:],
        galleries=_galleries(events),
    )


def _readings(summary: Summary) -> tuple[np.ndarray, list[Panel], list[Panel]]:
    """The edges, and the panels of the mains and of the estimate. A run of under 6 s has no readings."""
    start, count = summary.readings_start_s, len(summary.readings)
    end = max(summary.seconds, *(event.time_s for event in summary.events[-1:]), start + 1)
    if not count:
        return np.array([start, end]), [], []
    step, known = -(-count // POINTS), ~np.isnan(summary.readings)
    edges = start + READING_SECONDS * np.append(np.arange(0, count, step), count)
    tail = [np.nan] * int(end > edges[-1])  # the reading under way, which may hold events

    def panel(title: str, watts: np.ndarray) -> Panel:
        return Panel(title, np.append(means(watts, known, step), tail))

    largest = sorted(summary.estimate, key=lambda name: -summary.estimate[name].sum())[:MOST_PANELS]
    estimated = [
        panel(name, watts) for name, watts in summary.estimate.items() if name in largest and watts.any()
    ]
    return np.append(edges, [end] * len(tail)), [panel("mains", summary.readings)], estimated


def _steps(events: Sequence[Event]) -> list[Steps]:
    panels = []
    for name, _ in Counter(event.appliance for event in events).most_common(MOST_PANELS):
        own = [event for event in events if event.appliance == name]
        watts = [event.watts if event.event == "on" else -event.watts for event in own]
        panels.append(Steps(name, np.array([event.time_s for event in own]), np.array(watts)))
    return panels


def _galleries(events: Sequence[Event]) -> dict[str, deque[Event]]:
    """Each appliance's latest events that have an image."""
    latest: dict[str, deque[Event]] = defaultdict(lambda: deque(maxlen=MOST_EXAMPLES))
    for event in events:
        if event.image is not None:
            latest[event.appliance].append(event)
    return dict(sorted(latest.items())[:MOST_CLASSES])
