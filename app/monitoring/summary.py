"""What the monitor has seen, as plain values."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ...golden.packets import Result
from ..devices.device import LearntDevice
from ..devices.signature import Signature
from ..devices.tracker import DeviceRun
from .totals import Totals

KEPT_EVENTS = 2_000
KEPT_READINGS = 7 * 14_400  # a week


@dataclass(frozen=True)
class Event:
    time_s: float  # from the start of the file, or of listening
    event: Literal["on", "off"]
    appliance: str  # the step's class; for an off, the class of the on that it ends
    watts: float  # the size of the step over all phases, never negative
    probability: float  # of that class in this step; for `unknown`, of the likeliest class
    image: NDArray[np.uint8] | None = field(default=None, compare=False, repr=False)  # V-I, of the step
    device: str | int | None = None  # the learnt device's name, or else its id; None if it is none of them
    time: datetime | None = None  # the date and the time of day, where they are known
    packet: Result | None = field(default=None, compare=False, repr=False)  # the core's, of this step
    phases: tuple[int, ...] = (1,)  # the numbers of those that the load is on
    device_id: int | None = field(default=None, compare=False, repr=False)  # it outlasts a change of name
    # Of this load's step, over all its phases. The packet may hold only one of them, or another load too.
    signature: Signature | None = field(default=None, compare=False, repr=False)

    def figures(self) -> dict[str, str | float | list[int] | None]:
        """The event as JSON data."""
        return {
            "time_s": round(self.time_s, 3),
            "event": self.event,
            "appliance": self.appliance,
            "watts": round(self.watts, 1),
            "probability": round(self.probability, 3),
            "device": self.device,
            "time": self.time and self.time.isoformat(timespec="milliseconds"),
            "phases": list(self.phases),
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
class PhaseReading:
    phase: int
    watts: float  # net, from the grid; negative is export
    volts: float  # rms; the first phase's, where this one has no sensor


@dataclass(frozen=True)
class PhaseSummary(PhaseReading):
    """The means over a run."""

    kwh: float  # net


@dataclass(frozen=True)
class Snapshot:
    """What the house is doing in the latest window. None stands for what has not been measured."""

    volts: float | None  # of the first phase
    always_on_watts: float | None
    running: dict[int, float]  # the watts of each device that is on, by its id
    watts: float | None = None  # net, over all phases; negative is export
    consumption_watts: float | None = None  # unknown while panels that have no clamp export
    generation_watts: float | None = None  # through a panels' clamp
    phases: tuple[PhaseReading, ...] = ()


@dataclass(frozen=True)
class Energies:
    """One estimate of where the consumed energy went, in kWh. Two estimates must never be added."""

    kwh: dict[str, float]  # by appliance
    unassigned_kwh: float


@dataclass(frozen=True, eq=False)
class Summary:
    """The energies cover the whole run. The timeline holds only its latest part, so a run may be endless."""

    source: str  # the name of the file, or of the live source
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
    answered: NDArray[np.bool_] | None = None  # which of `readings` have an estimate; None for all
    phases: tuple[PhaseSummary, ...] = ()
    generated_kwh: float | None = None  # with a panels' clamp; `readings` are then of the consumption
    self_consumed_kwh: float = 0.0

    @property
    def consumed_kwh(self) -> float:
        """What the two estimates share out. Without a panels' clamp it is the import."""
        return self.imported_kwh + self.self_consumed_kwh
