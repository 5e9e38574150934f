"""Running the tracker on a replayed house."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...board.driver.answer import Answer
from ...datasets.replayed.house import ReplayedHouse
from ...datasets.replayed.packets import packets
from ...datasets.replayed.profile import Floats
from ...datasets.replayed.scores import TrackedEvent, TrackedHouse
from ...datasets.replayed.traces import DAY_READINGS
from ...golden.classifier.classifier import analyse
from ...golden.decision import UNKNOWN
from ...golden.frontend.settings import POINTS
from ...golden.frontend.windows import MainsWindow, windows
from ...golden.model import Model
from ...golden.transformer.appliances import READING_SECONDS
from ..devices.signature import Signature
from ..devices.tracker import READING_S, DeviceTracker

_RATE = 50 * POINTS
_MERGE_CHECK_READINGS = 50  # a device remembers only its latest former ids


class TrackerInput(NamedTuple):
    end_s: float
    signature: Signature
    began_s: float | None  # None unless it is an event
    cause: int
    appliance: str
    phases: tuple[int, ...] = ()


def class_of(model: Model, period: Floats) -> str:
    """The golden classifier's answer for a step's mean period, as if that were a window of its own."""
    settings = replace(model.settings, periods=1)
    registers, units = settings.registers(_RATE), [[settings.volts_per_code], [settings.amperes_per_code]]
    voltage, current = np.tile(np.rint(period / units), 3).astype(np.int64)
    window = next(windows(voltage, current, registers))
    assert isinstance(window, MainsWindow)
    return Answer.of(analyse(model, window, registers).result(), model.classes).appliance


def tracker_inputs(house: ReplayedHouse, classify: Callable[[Floats], str]) -> Iterator[TrackerInput]:
    """`classify` gives the class of a step's mean period."""
    for end_s, period, began_s, step in packets(house, READING_S):
        appliance = UNKNOWN if began_s is None else classify(period)
        yield TrackerInput(end_s, Signature.signed(*period), began_s, step.cause if step else -1, appliance)


def track(inputs: Iterable[TrackerInput], days: int, tracker: DeviceTracker) -> TrackedHouse:
    watts: dict[int, Floats] = defaultdict(lambda: np.zeros(days * DAY_READINGS))
    events: list[TrackedEvent] = []
    merged_into: dict[int, int] = {}
    reading = 0

    def note_merges() -> None:
        merged_into.update((former, each.id) for each in tracker.devices for former in each.former_ids)

    def present(device: int) -> int:
        return present(merged_into[device]) if device in merged_into else device

    for end_s, signature, began_s, cause, appliance, phases in inputs:
        while (reading + 1) * READING_SECONDS <= (end_s if began_s is None else began_s):
            drawn = tracker.joules(reading * READING_SECONDS, (reading + 1) * READING_SECONDS)
            for device, joules in drawn.items():
                watts[device][reading] = joules / READING_SECONDS
            if (reading := reading + 1) % _MERGE_CHECK_READINGS == 0:
                note_merges()
        if began_s is None:
            tracker.observe(end_s, signature)
        else:
            found = tracker.switch(began_s, end_s, signature, appliance, phases).device
            events.append(TrackedEvent(began_s, signature.watts > 0, cause, found.id if found else None))

    note_merges()
    for device in [each for each in watts if each in merged_into]:
        watts[present(device)] += watts.pop(device)
    events = [each._replace(device=each.device and present(each.device)) for each in events]
    return TrackedHouse(events, dict(watts), {each.id for each in tracker.devices})
