"""A stretch of a replayed house, from samples through the RTL and the monitor.

The replayed houses are scored on mean periods that no front end has made. This holds that short cut to the
real path: both must give the same events, and group them into the same devices.
"""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from ...datasets.replayed.street import Street
from ...datasets.waveforms.recording import Recording
from ...golden.decision import UNKNOWN
from ...golden.house.settings import Watch
from ..design import ClassifierDesign, Design
from ..devices.tracker import DeviceTracker
from ..monitoring import state
from ..monitoring.running import monitor
from ..monitoring.summary import Event
from ..verification import verify
from .cache import code_behind, kept_figures
from .figures import Figure
from .replay import TrackerInput, track, tracker_inputs
from .tools import simulated

_HOUSE, _SECONDS, _RATE = 4, 180, 10_000  # the house with the most appliances
_MARGIN_S = 8  # at each end of the stretch, with no event
_MATCH_SECONDS, _MATCH_SHARE, _MATCH_WATTS = 0.5, 0.01, 1
_SUBJECT = "A replayed house from samples"


class DeviceStep(NamedTuple):
    time_s: float  # from the start of the stretch
    watts: float  # negative for an off
    device: int | None


def figures(data: Path) -> list[Figure]:
    """`data` is the folder that holds the measured recordings and traces."""
    design, (recording, expected) = replace(Design.of(), watch=Watch()), stretch(data)
    stages = simulated(design, [recording], partial(verify, [recording], design, engine="cxxrtl"))

    def compared() -> Iterator[Figure]:
        return agreement(monitored(recording, design, "cxxrtl"), expected)

    return [
        Figure(f"{_SUBJECT}: windows", stages["classified"], "simulated"),
        Figure(f"{_SUBJECT}: differences", stages["differences"], "simulated", at_most=0),
        *kept_figures([code_behind(sys.modules[__name__]), design, recording, expected], compared),
    ]


def stretch(data: Path) -> tuple[Recording, list[DeviceStep]]:
    """The busiest stretch of a day as samples, and what a new tracker makes of its mean periods."""
    house = Street(data, held_out=False).house(_HOUSE, days=1)
    inputs = list(tracker_inputs(house, lambda _: UNKNOWN))
    start_s = _busiest_start(inputs)
    own = [each for each in inputs if start_s < each.end_s <= start_s + _SECONDS]
    steps = (each.signature.watts for each in own if each.began_s is not None)
    expected = [
        DeviceStep(event.time_s - start_s, watts, event.device)
        for event, watts in zip(track(own, 1, DeviceTracker()).events, steps, strict=True)
    ]
    pieces = house.pieces(start_s, _SECONDS, _RATE)
    voltage, current = np.concatenate([[each.voltage, each.current] for each in pieces], axis=1)
    return Recording(voltage, current, _RATE), expected


def monitored(recording: Recording, design: ClassifierDesign, engine: str) -> list[DeviceStep]:
    with TemporaryDirectory() as scratch:
        path, kept = Path(scratch, "house.npz"), Path(scratch, "state.json")
        np.savez(path, voltage=recording.voltage, current=recording.current, rate=recording.rate)
        events, devices = monitor(path, design, engine=engine, state=kept).events, state.load(kept).devices
    found = (devices.find(int(each.device)) if each.device else None for each in events)
    return [
        DeviceStep(each.time_s, _period_watts(each), device and device.id)
        for each, device in zip(events, found, strict=True)
    ]


def _period_watts(event: Event) -> float:
    """The power of the step's mean period. The event's own watts differ, as the step moves the voltage."""
    assert event.packet
    watts = float(np.mean(np.prod(event.packet.waveforms(), axis=0)))
    return watts if event.event == "on" else -watts


def agreement(found: Sequence[DeviceStep], expected: Sequence[DeviceStep]) -> Iterator[Figure]:
    """Events are compared in their order. Both trackers number their devices as they find them."""
    pairs = list(zip(found, expected, strict=False))
    unpaired = abs(len(found) - len(expected))
    differing = {
        "events": sum(not _is_same_step(*pair) for pair in pairs),
        "events' devices": sum(ours.device != theirs.device for ours, theirs in pairs),
    }
    yield Figure(f"{_SUBJECT}: events", len(found), "simulated", at_least=6)
    yield Figure(
        f"{_SUBJECT}: devices", len({each.device for each in found} - {None}), "simulated", at_least=2
    )
    for name, count in differing.items():
        yield Figure(f"{_SUBJECT}: {name} unlike the mean periods'", count + unpaired, "simulated", at_most=0)


def _is_same_step(found: DeviceStep, expected: DeviceStep) -> bool:
    """The two have noise of their own, and their windows lie up to a period apart."""
    slack = _MATCH_WATTS + _MATCH_SHARE * abs(expected.watts)
    return (
        abs(found.time_s - expected.time_s) <= _MATCH_SECONDS and abs(found.watts - expected.watts) <= slack
    )


def _busiest_start(inputs: Sequence[TrackerInput]) -> float:
    """The end of a window, so that the core's windows fall where those of the mean periods do.

    The stretch with the most appliances that switch is taken, and of several, that with the most events.
    """
    starts = [each.end_s for each in inputs]
    times, causes = np.array([(each.began_s, each.cause) for each in inputs if each.began_s is not None]).T

    def activity(start_s: float) -> tuple[int, int]:
        first, inner, outer, stop = np.searchsorted(
            times, start_s + np.array([-_MARGIN_S, _MARGIN_S, _SECONDS - _MARGIN_S, _SECONDS])
        )
        return (len(set(causes[inner:outer])), outer - inner) if (first, outer) == (inner, stop) else (0, 0)

    return max(starts, key=activity)
