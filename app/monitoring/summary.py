"""What the monitor has seen, as plain values."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

KEPT_EVENTS = 2_000
KEPT_READINGS = 7 * 14_400  # a week


@dataclass(frozen=True)
class Event:
    time_s: float  # from the start of the file, or of listening
    event: Literal["on", "off"]
    appliance: str  # the step's class; for an off, that of the on which it ends
    watts: float  # the size of the step, never negative
    probability: float  # of that class in this step; for `unknown`, of the likeliest
    image: NDArray[np.uint8] | None = field(default=None, compare=False, repr=False)  # V-I, of the step

    def figures(self) -> dict[str, str | float]:
        """For JSON."""
        return {
            "time_s": round(self.time_s, 3),
            "event": self.event,
            "appliance": self.appliance,
            "watts": round(self.watts, 1),
            "probability": round(self.probability, 3),
        }


@dataclass(frozen=True)
class Energies:
    """One estimate of where the imported energy went, in kWh. Two such are never added."""

    kwh: dict[str, float]  # by appliance
    unassigned_kwh: float


@dataclass(frozen=True, eq=False)
class Summary:
    """Energies cover the whole run. The timeline holds only its latest part, so a run may be endless."""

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
