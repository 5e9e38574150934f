"""What counts as on, for each appliance."""

from dataclasses import dataclass, replace

from ..errors import InputError
from ..text import is_printable
from .formats import ANSWER

READING_SECONDS = 6
NOISE_WATTS = 5  # the paper takes less as 0
PAPER_CEILING = 6000  # watts of mains


@dataclass(frozen=True)
class Appliance:
    name: str
    limit: int  # watts; more is clipped
    threshold: int  # watts from which it is on
    min_on_s: int = 0  # shorter runs do not count
    min_off_s: int = 0  # shorter pauses do not count

    def __post_init__(self) -> None:
        # The name heads a column, where a spreadsheet would take a leading sign for a formula.
        if not (isinstance(self.name, str) and self.name[:1].isalnum() and is_printable(self.name)):
            raise InputError(f"an appliance's name begins with a letter or a digit, unlike {self.name!r}")
        numbers = self.limit, self.threshold, self.min_on_s, self.min_off_s
        if not all(type(number) is int and number >= 0 for number in numbers):
            raise InputError(f"{self.name}: its watts and seconds must be whole numbers, and not negative")
        if not 0 < self.threshold <= self.limit <= ANSWER.max:
            raise InputError(f"{self.name}: 0 < threshold ≤ limit ≤ {ANSWER.max:,} W must hold")


def _by_name(*appliances: Appliance) -> dict[str, Appliance]:
    return {appliance.name: appliance for appliance in appliances}


# The paper's Table 1. It prints 500 W for REDD's washer, but its published error fits only 3,500.
PAPER_RULES = {
    "redd": _by_name(
        Appliance("fridge", 400, 50, 60, 12),
        Appliance("washer", 3500, 20, 1800, 160),
        Appliance("microwave", 1800, 200, 12, 30),
        Appliance("dishwasher", 1200, 10, 1800, 1800),
    ),
    "ukdale": _by_name(
        Appliance("fridge", 300, 50, 60, 12),
        Appliance("washer", 2500, 20, 1800, 160),
        Appliance("microwave", 3000, 200, 12, 30),
        Appliance("dishwasher", 2500, 10, 1800, 1800),
        Appliance("kettle", 3100, 2000, 12, 0),
    ),
}

# The larger limit of the two, and a threshold that a small kettle reaches, so that real energy is not lost.
RULES = {
    name: replace(rule, limit=max(rule.limit, PAPER_RULES["redd"].get(name, rule).limit))
    for name, rule in PAPER_RULES["ukdale"].items()
} | _by_name(
    replace(PAPER_RULES["ukdale"]["kettle"], threshold=500), Appliance("tumble_dryer", 6000, 100, 1200, 180)
)
