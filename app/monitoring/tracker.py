"""From ticks to events, totals and a summary."""

import logging
import math
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

import numpy as np

from ...board.driver.answer import Answer
from ...golden.flags import Flags
from ...golden.house.settings import MAX_SETTLING_WINDOWS
from ...golden.meter.formulas import READINGS
from ...golden.packets import Result
from ..devices.device import LearntDevice
from ..devices.device_set import DeviceSet
from ..devices.signature import Signature
from ..devices.tracker import DeviceTracker
from .readings import LiveDisaggregation
from .summary import KEPT_EVENTS, DeviceSummary, Energies, Event, Snapshot, Summary
from .ticks import LONGEST_GAP_S, Mark, Tick
from .timing import step_time, time_of_day
from .totals import ALWAYS_ON, Totals

_HELD_TICKS = MAX_SETTLING_WINDOWS + 2  # no event reaches further back
_IDLE_WATTS = 10  # less says nothing of the clamp's direction
_EXPORT_SHARE, _EXPORT_TICKS = 0.95, 1500
_LAST_PERIOD_S = 0.02
_VOLTS = list(READINGS).index("volts")

_CLIPPED = "the sensor clipped, so some power is too low and some events are unknown"
_REVERSED = (
    "this house exports nearly all the time; unless it has that much generation, "
    "the clamp is the wrong way round: turn it, or use --reversed (for a board, in its build)"
)

log = logging.getLogger(__name__)


class Tracker:
    """Its memory does not grow with time."""

    def __init__(
        self, classes: Sequence[str], readings: LiveDisaggregation, devices: DeviceSet | None = None
    ) -> None:
        self._classes, self._readings = classes, readings
        self._device_tracker = DeviceTracker(devices)
        self._volts: float | None = None
        self.start: datetime | None = None  # the date and time at 0 s, where they are known
        self._held: deque[Tick] = deque()
        self._events: deque[Event] = deque(maxlen=KEPT_EVENTS)
        self._event_count = self._exporting = self._loaded = 0
        self._booked, self._notes, self._seconds = Totals(), list[str](), 0.0
        self.mark: Mark | None = None  # up to where `totals` go

    @property
    def devices(self) -> DeviceSet:
        """What has been learnt. Between two ticks it may be edited, or replaced by an edited copy."""
        return self._device_tracker.devices

    @devices.setter
    def devices(self, devices: DeviceSet) -> None:
        self._device_tracker.devices = devices

    @property
    def snapshot(self) -> Snapshot:
        return Snapshot(self._volts, self._device_tracker.always_on_watts, self._device_tracker.running)

    @property
    def totals(self) -> Totals:
        self._booked = self._booked.regrouped(self.devices)
        return replace(self._booked, disaggregator_kwh=dict(self._readings.kwh))

    def note(self, text: str) -> None:
        """Warns once, and keeps the warning for the summary."""
        if text not in self._notes:
            self._notes.append(text)
            log.warning("%s", text)

    def take(self, tick: Tick, end_s: float = math.inf) -> Event | None:
        """Nothing happens from `end_s` on, though a step may still settle."""
        self._held.append(tick)
        self._seconds = min(tick.end_s, end_s)
        if tick.end_s - tick.start_s > LONGEST_GAP_S:
            self._device_tracker.resume(tick.start_s, tick.end_s)
        event = self._event(tick, end_s) if tick.house.onset and tick.house.step else None
        if tick.reading is not None:
            self._readings.add(tick.end_s, tick.reading)
        if tick.result.readings:
            self._volts = tick.result.readings[_VOLTS]
        if tick.result.flags & Flags.CLIPPED:
            self.note(_CLIPPED)
        if abs(tick.watts) > _IDLE_WATTS:
            self._loaded, self._exporting = self._loaded + 1, self._exporting + (tick.watts < 0)
            if self._loaded == _EXPORT_TICKS:
                self._check_direction()
        if len(self._held) > _HELD_TICKS:
            self._book(self._held.popleft())
        return event

    def finish(self) -> None:
        while self._held:
            self._book(self._held.popleft())
        self._device_tracker.finish()
        self._readings.finish()
        self._check_direction()

    def summary(self, source: str, seconds: float | None = None) -> Summary:
        totals, readings = self.totals, self._readings
        rest = max(totals.imported_kwh - sum(totals.disaggregator_kwh.values()), 0.0)
        return Summary(
            source,
            self._seconds if seconds is None else seconds,
            totals.imported_kwh,
            totals.exported_kwh,
            Energies(totals.events_kwh, totals.unassigned_kwh),
            Energies(totals.disaggregator_kwh, rest),
            list(self._events),
            self._event_count,
            readings.start_s,
            readings.watts,
            readings.estimate,
            tuple(self._notes),
            tuple(DeviceSummary.of(each, totals) for each in self.devices),
            tuple(self._device_tracker.runs),
            time_of_day(self.start, 0),
        )

    def _event(self, tick: Tick, end_s: float) -> Event | None:
        time_s = max([step_time(self._held), *(each.time_s for each in list(self._events)[-1:])])
        if time_s > end_s - _LAST_PERIOD_S:  # only the repeating of the last period made it a step
            return None
        answer, watts = Answer.of(tick.result, self._classes), tick.house.watts(tick.house.step)
        step = _signature(tick.result, watts)
        device, appliance = self._device_tracker.switch(time_s, tick.end_s, step, answer.appliance)
        image = None if tick.image is None else tick.image.astype(np.uint8)
        probability = answer.probabilities.get(appliance, max(answer.probabilities.values()))
        label, time = device and device.label, time_of_day(self.start, time_s)
        event = Event(
            time_s,
            "on" if watts > 0 else "off",
            appliance,
            abs(watts),
            probability,
            image,
            label,
            time,
            tick.result,
        )
        self._booked = self._booked.regrouped(self.devices)  # the event may have merged or dropped a device
        self._events.append(event)
        self._event_count += 1
        return event

    def _book(self, tick: Tick) -> None:
        tracker, end_s = self._device_tracker, min(tick.end_s, self._seconds)
        known = end_s - tick.start_s <= LONGEST_GAP_S
        shares = self._shares(tick.start_s, end_s, tick.imported_j) if known else {}
        self._booked += Totals.of(tick.imported_j, tick.exported_j, shares)
        if tick.result.house and tick.end_s <= self._seconds and tracker.wants(tick.end_s, tick.watts):
            tracker.observe(tick.end_s, _signature(tick.result, tick.watts))
            self._booked = self._booked.regrouped(self.devices)
        self.mark = tick.mark

    def _shares(self, start_s: float, end_s: float, imported_j: float) -> dict[LearntDevice | str, float]:
        """Of the import. The devices come first, and then the always-on load."""
        drawn = self._device_tracker.joules(start_s, end_s)
        scale = min(imported_j / total, 1) if (total := sum(drawn.values())) else 0
        always_on = (self._device_tracker.always_on_watts or 0) * max(end_s - start_s, 0)
        shares: dict[LearntDevice | str, float] = {
            self.devices[key]: each * scale for key, each in drawn.items()
        }
        return shares | {ALWAYS_ON: min(always_on, imported_j - total)}

    def _check_direction(self) -> None:
        if self._exporting > _EXPORT_SHARE * self._loaded:
            self.note(_REVERSED)


def _signature(result: Result, watts: float) -> Signature:
    """Of the step at an event, and else of the house. Older bitstreams send no period, and so no shape."""
    if result.period is not None and result.period[0].any():
        return Signature.of(*result.waveforms(), negative=watts < 0)
    return Signature.of_resistor(max(result.readings[_VOLTS], 1), watts)
