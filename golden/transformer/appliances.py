"""What counts as on, for each appliance."""

from dataclasses import dataclass

READING_SECONDS = 6


@dataclass(frozen=True)
class Appliance:
    name: str
    limit: int  # watts; more is clipped
    threshold: int  # watts from which it is on
    min_on_s: int = 0  # shorter runs do not count
    min_off_s: int = 0  # shorter pauses do not count
