"""What the monitor has seen, as plain values."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ...golden.packets import Result
from ..devices.device import LearntDevice
from ..devices.tracker import DeviceRun
from .totals import Totals

KEPT_EVENTS = 2_000
KEPT_READINGS = 7 * 14_400  # a week


@dataclass(frozen=True)
class Event:
    time_s: float  # from the start of the file, or of listening
    event: Literal["on", "off"]
    appliance: str  # the step's class; for an off, the class of the on that it ends
    watts: float  # the size of the step, never negative
    probability: float  # of that class in this step; for `unknown`, of the likeliest class
    image: NDArray[np.uint8] | None = field(default=None, compare=False, repr=False)  # V-I, of the step
    device: str | int | None = None  # the learnt device's name, or else its id; None if it is none of them
    time: datetime | None = None  # the date and the time of day, where they are known
    packet: Result | None = field(default=None, compare=False, repr=False)  # the core's, of this step

    def figures(self) -> dict[str, str | float | None]:
        """The event as JSON data."""
        return {
            "time_s": round(self.time_s, 3),
            "event": self.event,
            "appliance": self.appliance,
            "watts": round(self.watts, 1),
            "probability": round(self.probability, 3),
            "device": self.device,
            "time": self.time and self.time.isoformat(timespec="milliseconds"),
        }

    @property
    def device_text(self) -> str:
        """The device, for a person to read."""
        return f"device {self.device}" if isinstance(self.device, int) else self.device or ""


@dataclass(frozen=True)
class DeviceSummary:
    """A learnt device, as results show it."""

    id: int
    name: str | None
    title: str  # its name, or else such as "Heater 2, 1.9 kW"
    appliance: str  # its class
    watts: float  # what it usually draws
    kwh: float

    @staticmethod
    def of(device: LearntDevice, totals: Totals) -> "DeviceSummary":
        return DeviceSummary(
            device.id, device.name, device.title, device.appliance, device.watts, totals.kwh_of(device)
        )


@dataclass(frozen=True)
class Snapshot:
    """What the house is doing at one moment. None stands for what has not been measured yet."""

    volts: float | None
    always_on_watts: float | None
    running: dict[int, float]  # the watts of each device that is on, by its id


@dataclass(frozen=True)
class Energies:
    """One estimate of where the imported energy went, in kWh. Two estimates must never be added."""

    kwh: dict[str, float]  # by appliance
    unassigned_kwh: float


@dataclass(frozen=True, eq=False)
class Summary:
    """The energies cover the whole run. The timeline holds only its latest part, so a run may be endless."""

    source: str  # the file's name, or the port
    seconds: float
    imported_kwh: float
    exported_kwh: float
    by_events: Energies
    by_disaggregator: Energies
    events: list[Event]  # the latest KEPT_EVENTS
    event_count: int
    readings_start_s: float  # when the first of `readings` began
    readings: NDArray[np.float32]  # watts every 6 s, the latest KEPT_READINGS; NaN is a gap, negative export
    estimate: dict[str, NDArray[np.int16]]  # the disaggregator's watts at each of `readings`, by appliance
    notes: tuple[str, ...] = ()  # warnings for the reader
    devices: tuple[DeviceSummary, ...] = ()  # all that are known, each with the energy of this run
    runs: tuple[DeviceRun, ...] = ()  # the latest times in which they were on
    start: datetime | None = None  # the date and time at 0 s, where they are known
