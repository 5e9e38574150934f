"""What the name of a column, entity or channel says about it."""

import re
from functools import lru_cache
from typing import NamedTuple

TIME_NAMES = {"time", "timestamp", "ts", "t", "date", "datetime", "unix", "epoch"}
TIME_NAMES |= {"seconds", "elapsed", "millis", "uptime"}
_UNITS = dict.fromkeys(("w", "watt", "watts", "va"), 1.0) | {"mw": 1e-3}
_UNITS |= dict.fromkeys(("kw", "kilowatt", "kilowatts", "kwatts", "kva"), 1e3)
_POWER = {"power", "apower", "pwr", "demand", "wattage", "currently"}
_POWER |= {"leistung", "wirkleistung", "vermogen", "puissance", "potencia", "potenza", "effekt"}
_ENERGY_UNITS = {"wh", "kwh", "mwh", "kvah", "kvarh"}
_ENERGY = {"energy", "aenergy", "energie", "tariff", "counter", "summation"}
_ENERGY |= {"today", "yesterday", "daily", "monthly"}
_NEVER_POWER = {"factor", "pf", "reactive", "var", "kvar", "failures", "max", "min", "peak", "limit", "cost"}
_NOT_POWER = {
    *("voltage", "volts", "volt", "v", "vrms", "spannung", "irms", "amps", "amperes", "intensity"),
    *("frequency", "freq", "hz", "temperature", "temp", "humidity", "gas", "price"),
    *("rssi", "signal", "linkquality", "uptime", "index", "id", "unnamed", "issues", "status", "flag"),
    *("notes", "note", "comment", "remaining", "sample"),
}
_NOT_POWER_IF_LAST = {"on", "off", "n", "no", "row", "level", "time", "i", "u", "q"}  # "TV on wall" is a load
# Registers as Tasmota, Shelly and DSMR-reader name them.
_REGISTER = re.compile(r"\btotal (in|out)$|emeter . total|\b(delivered|returned) [12]$")
_BURNS_GAS = re.compile(r"\bgas (?=boiler|furnace|heat|water heat|oven|hob|stove|cooker|range|fire|dryer)")
_FILLER = {
    *("active", "real", "apparent", "act", "aprt", "current", "instantaneous", "instant", "now", "actual"),
    *("value", "state", "reading", "mean", "avg", "average", "p", "in", "sensor", "energy", "electric"),
    *("electricity", "electrical", "consumption", "usage", "use", "load", "curr"),
}
_APPLIANCES = {
    "dishwasher": r"dish ?wash?er|dish ?washing( machine)?",
    "washer": r"(?<!dish )(?<!pressure )(washer( ?dr[yi]er)?|washing( ?machine)?|clothes ?washer)",
    "fridge": r"(fridge|refrigerator)( ?freezer)?",
    "microwave": r"micro ?wave( oven)?",
    "kettle": r"kettle",
    "tumble_dryer": r"(?<!washer )(?<!hair )(?<!spin )((tumble|clothes|laundry) ?)?dr[yi]er",
}
_SHARES_A_PLUG = r"\b(toaster|radio|bread ?maker|coffee|tv|lamp|light|and)\b"
_DOMAIN = re.compile(r"^(sensor|number|input_number)\.", re.IGNORECASE)
_OTHER_DOMAIN = re.compile(r"(?i)(binary_sensor|switch|light|climate|person|sun|weather|automation)\.")


class Name(NamedTuple):
    quantity: str  # power, energy, other, or empty if the name does not say
    watts_per_unit: float | None
    apparent: bool
    subject: tuple[str, ...]  # the words that say what is measured


def words(name: str) -> list[str]:
    bare = _DOMAIN.sub("", name.strip()).replace("kW", " kw")
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Za-z]{3})(?=\d)", " ", bare)
    return re.findall(r"[^\W_]+", spaced.casefold())


@lru_cache(maxsize=4096)
def parse_name(name: str) -> Name:
    said = words(name)
    unit = next((_UNITS[word] for word in reversed(said) if word in _UNITS), None)
    found = set(_BURNS_GAS.sub("", " ".join(said)).split())
    amperes = re.search(r"[(\[]m?A[)\]]", name) or found & {"current", "consumption", "usage"} == {"current"}
    if found & _ENERGY_UNITS:
        quantity = "energy"
    elif found & _NEVER_POWER or not said or _OTHER_DOMAIN.match(name):
        quantity = "other"
    elif unit or (found & _POWER and said[-1] not in _ENERGY | _NOT_POWER | _NOT_POWER_IF_LAST | {"current"}):
        quantity = "power"
    elif found & _ENERGY or _REGISTER.search(" ".join(said)):
        quantity = "energy"
    else:
        quantity = "other" if found & _NOT_POWER or said[-1] in _NOT_POWER_IF_LAST or amperes else ""
    subject = tuple(word for word in without_unit(name) if word not in _POWER and word not in _FILLER)
    return Name(quantity, unit, bool(found & {"apparent", "aprt", "va", "kva"}), subject)


def without_unit(name: str) -> list[str]:
    return [word for word in words(name) if word not in _UNITS]


def may_be_power(name: str) -> bool:
    return parse_name(name).quantity in ("power", "")


def appliance_kind(name: str, *, freezers: bool = False) -> str | None:
    """Which of the six the name mentions, unless it shares its plug. `freezers` count as fridges."""
    text = " ".join(words(name))
    if freezers:
        text = re.sub(r"\bfreezer\b", "fridge", text)
    kinds = [kind for kind, pattern in _APPLIANCES.items() if re.search(rf"\b({pattern})s?\b", text)]
    return kinds[0] if len(kinds) == 1 and not re.search(_SHARES_A_PLUG, text) else None


def appliance_key(name: str) -> str:
    """A user's name is one of the six only if it says nothing more: a wine fridge is its own appliance."""
    subject = parse_name(name).subject
    text = " ".join(word for word in subject if not word.isdigit() and word not in ("plug", "socket"))
    kinds = (kind for kind, pattern in _APPLIANCES.items() if re.fullmatch(rf"({pattern})s?", text))
    return next(kinds, "_".join(subject or words(name)))
