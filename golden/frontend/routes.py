"""The registers of the polyphase core, which say how its eight inputs become lanes.

A lane is a voltage and a current that the core watches as it would a single-phase house. Each clamp has one,
and lane 0 is their sum: the whole house.
"""

from dataclasses import dataclass
from typing import NamedTuple

from ..errors import InputError
from ..integers import Format

CLAMPS = 4  # three phases and the solar panels
CHANNELS = 2 * CLAMPS  # of the converter: first the voltages, and then the currents
LANES = 1 + CLAMPS
MAX_POLYPHASE_RATE = 32_000  # the resampler keeps 1,024 samples, which must hold the longest period
WEIGHT_FRACTION = 17
ROUTE_FORMATS = {
    "source": Format(3, signed=False),
    "delay": Format(9, signed=False),
    "newer": Format(WEIGHT_FRACTION + 1, signed=True),
    "older": Format(WEIGHT_FRACTION + 1, signed=True),
}
CLAMP_COUNT = Format(3, signed=False)

_LONGEST_DELAY = ROUTE_FORMATS["delay"].max - 1  # the older sample must still be in the delay line


class Route(NamedTuple):
    """One signal of a lane: `newer` × x[n − delay] + `older` × x[n − delay − 1], of the channel `source`.

    The two weights interpolate a fraction of a sample, and hold the sensor's gain and sign.
    """

    source: int
    delay: int
    newer: int
    older: int


@dataclass(frozen=True)
class Routing:
    """The voltage's route and then the current's, for each clamp in use."""

    routes: tuple[Route, ...]

    def __post_init__(self) -> None:
        if len(self.routes) not in range(2, CHANNELS + 1, 2):
            raise InputError(f"the polyphase core takes two routes for each of 1 to {CLAMPS} clamps")
        for route in self.routes:
            fields = zip(route, ROUTE_FORMATS.values(), strict=True)
            if route.delay > _LONGEST_DELAY or not all(form.min <= each <= form.max for each, form in fields):
                raise InputError(f"these settings need {route}, which does not fit its registers")

    @property
    def clamps(self) -> int:
        return len(self.routes) // 2

    @property
    def skipped(self) -> int:
        """The first input samples, which give no output because the delay lines are still filling."""
        return max(route.delay for route in self.routes) + 1

    @property
    def padded(self) -> tuple[Route, ...]:
        """As the registers hold them. A clamp that is not in use repeats the first route, with no weight."""
        return self.routes + (self.routes[0]._replace(newer=0, older=0),) * (CHANNELS - len(self.routes))
