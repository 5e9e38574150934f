"""What the live page shows of a running monitor, and the changes that it can make."""

import secrets
import time
from dataclasses import asdict
from datetime import date, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...golden.errors import InputError
from ..devices.device import LearntDevice
from ..devices.device_set import DeviceSet
from ..monitoring import editing
from ..monitoring.accounts import Accounts
from ..monitoring.days import EnergyUse, added_up
from ..monitoring.state import State
from ..monitoring.summary import Event, Snapshot
from ..monitoring.tracker import Tracker

_SHOWN_EVENTS = 24
_SILENCE_S = 8.0  # without mains, the monitor's time moves only every 6 s
_LEAST_VOLTS = 30
_OTHER_SIZE = 1.5  # the factor in watts from which a step is not a whole device


class Scene:
    """The server's threads call it. Its edits are those of `devices`, and go through the state file too."""

    def __init__(self, source: str, accounts: Accounts, tracker: Tracker, *, live: bool) -> None:
        if not accounts.path:
            raise InputError("the live page needs a state file, in which to keep what the user names")
        self._source, self._live, self._path = source, live, accounts.path
        self._accounts, self._tracker = accounts, tracker
        self._run = secrets.token_hex(4)  # tells a page that stayed open that the monitor has restarted
        self._seconds, self._moved = tracker.seconds, time.monotonic()
        self.ended = False

    def now(self) -> dict[str, Any]:
        with self._accounts.tracking(tracker := self._tracker):
            snapshot, devices, spans = tracker.snapshot, tracker.devices, self._spans()
            uses = list(spans.values())
            rows = [
                {
                    "id": each.id,
                    "name": each.name,
                    "title": each.title,
                    "watts": snapshot.running.get(each.id),
                    "kwh": [use.devices.get(each.id, 0.0) for use in uses],
                }
                # The order does not go by energy, or rows would move under a finger.
                for each in sorted(devices, key=lambda each: (not each.name, (each.name or "").casefold()))
            ]
            sums = {"Always on": "always_on", "Unassigned": "rest", "In all": "consumed"}
            events = tracker.latest_events(_SHOWN_EVENTS)
            return {
                "run": self._run,
                "source": self._source,
                "trouble": self._trouble(snapshot),
                "notes": tracker.notes,
                "watts": snapshot.watts,
                "consumption": snapshot.consumption_watts,
                "generation": snapshot.generation_watts,
                "always_on": snapshot.always_on_watts,
                "phases": [asdict(each) for each in snapshot.phases],
                "spans": list(spans),
                "devices": rows,
                "sums": [
                    {"title": title, "kwh": [getattr(use, part) for use in uses]}
                    for title, part in sums.items()
                ],
                "events": [
                    {**event.figures(), "number": number, "title": _title(event, devices)}
                    for number, event in events.items()
                ],
            }

    def image(self, number: int) -> NDArray[np.uint8] | None:
        event = self._event(number)
        return event.image if event else None

    def name(self, device: int, name: str) -> str:
        return editing.name_device(self._path, device, name).title

    def merge(self, device: int, into: int) -> str:
        return editing.merge_devices(self._path, into, device).title

    def forget(self, device: int) -> str:
        return editing.forget_device(self._path, device).title

    def teach(self, number: int, name: str) -> str:
        """The load that switched in that event is the device of that name, which is made if need be."""
        if not ((event := self._event(number)) and event.signature):
            raise InputError("that event is too old; switch the appliance off and on again")
        signature = event.signature if event.event == "on" else -event.signature
        appliance, learnt = event.appliance, event.device_id

        def teach(state: State) -> LearntDevice:
            devices, checked = state.devices, editing.checked_name(name, state)
            seen, named = devices.find(learnt) if learnt else None, devices.named(checked)
            # The tracker's device keeps the running load and its energy, unless it is plainly another.
            if seen and not seen.name and 1 / _OTHER_SIZE < seen.watts / event.watts < _OTHER_SIZE:
                devices.merge(named.id, seen.id) if named else devices.rename(seen.id, checked)
            return devices.teach(checked, [signature], [appliance])

        return editing.edit(self._path, teach).title

    def _event(self, number: int) -> Event | None:
        with self._accounts.tracking(self._tracker):
            return self._tracker.latest_events(4 * _SHOWN_EVENTS).get(number)

    def _spans(self) -> dict[str, EnergyUse]:
        """The two columns of energy, by their titles. A week begins on Monday."""
        state, today = self._accounts.state, date.today()
        if not self._live:
            totals = {"This file": self._tracker.totals, "All counted": state.totals}
            return {title: EnergyUse.of(each, state.devices) for title, each in totals.items()}
        firsts = {"Today": today, "This week": today - timedelta(today.weekday())}
        return {
            title: added_up((use for day, use in state.days.items() if first <= day <= today), state.devices)
            for title, first in firsts.items()
        }

    def _trouble(self, snapshot: Snapshot) -> str | None:
        """Why the present power cannot be believed."""
        if self._tracker.seconds != self._seconds:
            self._seconds, self._moved = self._tracker.seconds, time.monotonic()
        if self.ended:
            return "the recording has ended; this is how the house stood then"
        if self._live and time.monotonic() - self._moved > _SILENCE_S:
            return "nothing comes from the meter, so these figures are old"
        if self._seconds and (snapshot.volts or 0) < _LEAST_VOLTS:
            return "the meter sees no mains"
        return None


def _title(event: Event, devices: DeviceSet) -> str:
    """By what its device is called now."""
    device = devices.find(event.device_id) if event.device_id else None
    return device.title if device else "No device"
