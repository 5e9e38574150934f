"""Which sensor of a polyphase supply a label names: `current2`, `U_L1`, `Ib (mA)` or `Solar`."""

import re
from typing import NamedTuple

from ...golden.house.supply import SOLAR
from .labels import CURRENT, VOLTAGE, is_power, is_unit, named_role, unit

_PHASE_LETTERS = {letter: n for letters in ("abc", "rst") for n, letter in enumerate(letters, 1)}
# A symbol that runs into its phase, as in `Ua`, `VBN` or `IL2`. Read whole, `Ua` would be microamperes.
_JOINED = re.compile(r"^\W*([uvi])(?=(?:[abcrst]n?|ab|bc|ca|n|l|ln|pv)(?![a-z]))", re.IGNORECASE)
_BRACKETS = re.compile(r"[(\[{]([^)\]}]*)[)\]}]")
_SOLAR_WORDS = {"solar", "pv", "panel", "panels", "inverter"}
_NEUTRAL_WORDS = {"n", "neutral", "pe", "earth", "ground"}
_BETWEEN_PHASES = {"ab", "bc", "ca", "12", "23", "31", "13"}


class SensorLabel(NamedTuple):
    measures: str | None  # VOLTAGE, CURRENT or SOLAR; None for any other, such as the neutral's current
    number: int | None  # of its phase, or else of its channel


def spaced(label: str) -> str:
    """The label with its symbol apart from its phase, so that its unit is read rightly."""
    return _JOINED.sub(r"\1 ", label)


def sensor_label(label: str) -> SensorLabel:
    label = spaced(label)
    measures = named_role(label) or unit(label)[0]
    named = _words(_BRACKETS.sub(lambda found: "" if is_unit(found[1]) else found[0], label))
    if _SOLAR_WORDS & {*named}:
        is_other = named_role(label) == VOLTAGE or is_power(label)
        return SensorLabel(None if is_other else SOLAR, None)
    numbers = [int(word) for word in named if word.isdecimal()]
    letters = [_PHASE_LETTERS[word[0]] for word in named if re.fullmatch("[abcrst]n?", word)]
    is_neutral = bool(_NEUTRAL_WORDS & {*named}) and (measures == CURRENT or not numbers + letters)
    is_between = _BETWEEN_PHASES & {*named} or re.search(r"l[123]\W?l[123]", label.casefold())
    if measures not in (VOLTAGE, CURRENT) or is_neutral or (is_between and measures == VOLTAGE):
        return SensorLabel(None, None)
    # In `Current (A)` beside `Current (B)`, what looks like a unit is the phase.
    return SensorLabel(measures, next(iter(numbers or letters), 1 if "a" in _words(label) else None))


def _words(label: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d{1,9}", re.sub(r"(?<=[a-z]{3})(?=[A-Z])", " ", label).casefold())
