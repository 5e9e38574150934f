"""What a column's label, such as `Time (ms)` or `current_mA`, says about it."""

import re
from functools import lru_cache

TIME, VOLTAGE, CURRENT = ROLES = ("time", "voltage", "current")

_SYMBOLS = {"t": TIME, "u": VOLTAGE, "v": VOLTAGE, "i": CURRENT}
_NAMES = {"time": TIME, "timestamp": TIME, "voltage": VOLTAGE, "current": CURRENT}
_SPELLINGS = {
    TIME: ("s", "sec", "second", "seconds"),
    VOLTAGE: ("v", "volt", "volts"),
    CURRENT: ("a", "amp", "amps", "ampere", "amperes"),
}
# Letter case is ignored, so "M" is milli too: no mains recording is in megavolts. casefold() gives Greek μ.
_PREFIXES = {"": 1.0, "k": 1e3, "kilo": 1e3, "m": 1e-3, "milli": 1e-3}
_PREFIXES |= {"u": 1e-6, "μ": 1e-6, "micro": 1e-6, "n": 1e-9, "nano": 1e-9}
_UNITS = {
    prefix + spelling: (role, factor)
    for role, spellings in _SPELLINGS.items()
    for spelling in spellings
    for prefix, factor in _PREFIXES.items()
}
_COUNTS = {"count", "counts", "code", "codes", "lsb", "adc"}
_POWER = {"power", "w", "kw", "watt", "watts", "va", "var"}


def named_role(label: str) -> str | None:
    words = _words(label)
    roles = {_NAMES[word] for word in words if word in _NAMES}
    if roles:
        return roles.pop() if len(roles) == 1 else None
    return _SYMBOLS.get(words[0]) if words else None


def unit(label: str) -> tuple[str | None, float]:
    """The role that the label's unit suits, and that unit in seconds, volts or amperes."""
    return next((_UNITS[word] for word in reversed(_words(label)) if word in _UNITS), (None, 1.0))


def is_unit(label: str) -> bool:
    words = _words(label)
    return len(words) == 1 and words[0] in _UNITS


def is_counts(label: str) -> bool:
    return not _COUNTS.isdisjoint(_words(label)) and not unit(label)[0]


def is_power(label: str) -> bool:
    return not _POWER.isdisjoint(_words(label)) and not unit(label)[0]


@lru_cache(maxsize=256)
def _words(label: str) -> tuple[str, ...]:
    spaced = re.sub(r"(?<=[a-z]{3})(?=[A-Z])", " ", label)  # camelCase, but not "mA"
    return tuple(re.findall(r"[^\W\d_]+", spaced.casefold()))
