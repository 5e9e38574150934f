"""The clocks that a board can make, and which of them `--clock` means."""

import logging
from dataclasses import dataclass
from math import floor
from typing import Literal

from ..golden.errors import InputError

FASTEST = "max"
Request = float | Literal["max"] | None  # megahertz, the fastest that meets timing, or the board's default

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Clocks:
    """The clock frequencies that a board can make, in MHz. `--clock max` begins its search at `aim`."""

    choices: tuple[float, ...]
    default: float
    aim: float

    def first(self, request: Request) -> float:
        """The clock to build for first. A choice such as 142.857 also answers to its whole part."""
        if request is None:
            return self.default
        if request == FASTEST:
            return self.aim
        least, most = min(self.choices), max(self.choices)
        if isinstance(request, str) or not least <= request <= most:
            given = repr(request) if isinstance(request, str) else f"{request:g}"
            raise InputError(
                f"--clock takes {least:g} to {most:g} MHz on this board, or {FASTEST}, not {given}"
            )
        allowed = (choice for choice in self.choices if floor(choice) <= request)
        chosen = min(allowed, key=lambda choice: abs(choice - request))
        if abs(chosen - request) >= 1:
            above = min(choice for choice in self.choices if choice > chosen)
            log.warning(
                "this board cannot make %g MHz, so the clock is %g; the next is %g", request, chosen, above
            )
        return chosen

    def within(self, mhz: float) -> float | None:
        """The fastest of the board's clocks that does not exceed `mhz`, allowing for rounding."""
        return max((choice for choice in self.choices if choice <= mhz + 0.001), default=None)


def parse_request(text: str | None) -> Request:
    """Reads the value of `--clock`: `max`, or a number with or without `MHz` after it."""
    if text is None:
        return None
    if (text := text.strip()).lower() == FASTEST:
        return FASTEST
    try:
        return float(text.lower().removesuffix("mhz"))
    except ValueError:
        raise InputError(f"--clock takes megahertz, such as 125, or {FASTEST}, not {text!r}") from None
