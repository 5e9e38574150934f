"""Deciding which columns or entities make up the mains."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...golden.errors import InputError
from .names import appliance_key, appliance_kind, may_be_power, parse_name, without_unit, words

Names = Sequence[str]
Tags = Mapping[str, Names]
_SURE = {"mains", "aggregate", "aggregated", "agg"}
_METER = {"meter", "smartmeter", "dsmr", "p1", "grid"}  # whose "production" is what the house exports
_LIKELY = _METER | {"total", "net", "site", "whole", "overall", "global", "household"}
_ALONE = {"house", "home", "main", "sum", "all"}  # only by themselves: "home office" is no mains
_IMPORT = re.compile(r"\b(import(ed)?|delivered|bezug|from(?= grid))\b")
_TO_GRID = r"(return |feed )?to(?= grid)|(?<=grid )return"
_EXPORT = re.compile(rf"\b(export(ed)?|returned|fee?d ?in|einspeisung|{_TO_GRID})\b")
_GENERATION = {"solar", "pv", "inverter", "generation", "production", "produced", "battery"}
_OF_GENERATION = {"ac", "dc", "input", "output", "charge", "charging", "discharge", "discharging", "soc"}
_OF_GENERATION |= {"yield", "string", "panel", "panels", "array", "roof", "east", "south", "west", "north"}
_OF_PHASE = r"(?:phase|ph|leg|line|emeter) ?l?|l|(?<=mains )|(?<=main )"
_PHASE = re.compile(rf"\b(?:{_OF_PHASE})([0123abcrst])\b|\b(?:channel )?([abc])\b")
_PHASE_SETS = ({"1", "2"}, {"1", "2", "3"}, {"0", "1", "2"}, {"a", "b", "c"}, {"r", "s", "t"})


class _Part(NamedTuple):
    name: str
    phase: str
    direction: int  # 1 for import, −1 for export, 0 if the name does not say
    stem: frozenset[str]
    rank: int  # how surely the name means the whole house; 0 for not at all

    @property
    def owner(self) -> frozenset[str]:
        """The words that name a meter or a device, and so leave open which of the two it is."""
        return frozenset() if self.stem & _SURE else self.stem - _LIKELY - _ALONE


def choose_mains(names: Names, given: Names, tags: Tags | None = None, unit: bool = False) -> dict[str, int]:
    """Each part with its sign. `tags` are each name's labels, and `unit` whether one was given."""
    if given:
        return _as_told(names, given, unit, tags or {})
    powers = [name for name in names if may_be_power(name)]
    if {"today", "yesterday"} & {name.casefold() for name in names}:  # Tasmota's counters
        powers = [name for name in powers if name.casefold() != "total"]
    if not powers and (counters := [name for name in names if parse_name(name).quantity == "energy"]):
        raise InputError(f"holds energy ({listed(counters)}) and no power; export the power in W or kW")
    if not powers:
        cause = f"found no power among {listed(names)}; if one is the mains, name it with --mains"
        raise InputError(cause if names else "has no column of readings")
    parts = [_part(name) for name in powers if could_be_mains(name)]
    parts = [part for part in parts if not parse_name(part.name).apparent] or parts
    wholes = [part for part in parts if not part.phase and part.rank]
    phases = [part for part in parts if part.phase]
    if len(wholes) > 1 and not _is_pair(wholes):
        best = max(part.rank for part in wholes)
        wholes = [part for part in wholes if part.rank == best or (part.direction and best < 3)]
    net = [part for part in wholes if not part.direction]
    if len(net) == 1 and len(wholes) == 3 and len({part.stem - {"net"} for part in wholes}) == 1:
        wholes = net  # beside its own import and export
    if len(parts) == 1 and len({parse_name(name).subject for name in powers}) == 1:
        wholes = parts  # the only power, perhaps beside its own apparent power
    chosen = (wholes or phases) if (_is_one_flow(wholes) if wholes else _are_phases(phases)) else []
    # A heat pump has a total and phases too, so such a name counts only if nothing else is metered.
    if not chosen or (chosen[0].owner and any(_part(name).owner != chosen[0].owner for name in powers)):
        example = max([part.name for part in parts] or powers, key=is_surely_power)
        remedy = f"name it, as in --mains {example!r}, and repeat --mains for parts that add up"
        raise InputError(f"cannot tell which is the whole house's power among {listed(powers)}; {remedy}")
    return {part.name: part.direction or 1 for part in chosen}


def named_meters(given: Names, names: Mapping[int, Names]) -> list[int]:
    """By its number or any of its names. Messages show the first."""
    found = {text: [n for n in names if text.casefold() in (str(n), *names[n])] for text in given}
    if unknown := [text for text in given if not found[text]]:
        raise InputError(f"--mains {unknown[0]!r} is none of {listed([each[0] for each in names.values()])}")
    return list(dict.fromkeys(number for text in given for number in found[text]))


def could_be_mains(name: str) -> bool:
    generates = set(words(name)) & _GENERATION and not _part(name).direction
    return may_be_power(name) and not appliance_kind(name) and not generates


def is_appliance(name: str) -> bool:
    """Whether a column beside the mains is a load, rather than another view of the supply."""
    part = _part(name)
    # The last word says what the thing is: a solar pump is a load, and the garage's solar is not.
    nouns = [w for w in parse_name(name).subject if w in part.owner - _OF_GENERATION and not w.isdigit()]
    generates = bool(nouns) and nouns[-1] in _GENERATION | {"pv1", "pv2", "pv3"}
    produces = bool({"production", "produced"} & set(words(name)))
    return may_be_power(name) and bool(part.owner) and not (part.direction or generates or produces)


def is_surely_power(name: str) -> bool:
    return parse_name(name).quantity == "power" or bool(set(words(name)) & _SURE or appliance_kind(name))


def appliance_keys(names: Sequence[str], mains: Mapping[str, int]) -> dict[str, str]:
    """Of a user's loads. A plug's apparent power, or its state, must not be added to its power."""
    loads = [n for n in names if is_appliance(n) and not any(_is_same_meter(n, part) for part in mains)]
    best: dict[tuple[str, ...], str] = {}
    doubts = {n: (parse_name(n).apparent, not parse_name(n).quantity, len(words(n))) for n in loads}
    for name in sorted(loads, key=doubts.__getitem__):
        best.setdefault(parse_name(name).subject, name)
    return {name: appliance_key(name) for name in loads if name in best.values()}


def _is_same_meter(name: str, other: str) -> bool:
    """Two spellings of one reading, or a meter's total and one of its phases."""
    one, two = _part(name), _part(other)
    alike = parse_name(name).subject == parse_name(other).subject
    return alike or (one.owner == two.owner and bool(one.rank or two.rank))


def is_named(name: str, given: str, tags: Sequence[str] = ()) -> int:
    """How closely: 4 to the letter, 3 but for its unit, 2 by what it measures, 1 by a label, or 0."""
    if name in (given, f"column {given.strip()}"):
        return 4
    if (said := words(given)) and said in (words(name), without_unit(name)):
        return 3
    if said and said == list(parse_name(name).subject):
        return 2
    return int(any(said in (words(tag), words(tag.rpartition(" ")[2])) for tag in tags))


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(repr(name) for name in names[:20])
    return shown + (f" and {len(names) - 20} more" if len(names) > 20 else "")


def _as_told(names: Names, given: Names, unit_given: bool, tags: Tags) -> dict[str, int]:
    chosen = {}
    for wanted in given:
        fits = {name: fit for name in names if (fit := is_named(name, wanted, tags.get(name, ())))}
        fits = {name: fit for name, fit in fits.items() if fit == 4 or may_be_power(name)} or fits
        found = [name for name, fit in fits.items() if fit == max(fits.values())]
        if len(found) > 1 and max(fits.values()) == 1:
            chosen |= choose_mains(found, ())  # such as one house's phases
            continue
        if len(found) != 1:
            raise InputError(f"--mains {wanted!r} must name exactly one of {listed(found or names)}")
        counts_energy = parse_name(found[0]).quantity == "energy"
        if counts_energy and (not unit_given or any(word.endswith("wh") for word in words(found[0]))):
            raise InputError(f"--mains {wanted!r} is energy, not power; if its name misleads, give --unit")
        chosen[found[0]] = _part(found[0]).direction or 1
    # Export is subtracted only from something.
    return chosen if 1 in chosen.values() else dict.fromkeys(chosen, 1)


def _part(name: str) -> _Part:
    text, exports = _EXPORT.subn("", " ".join(words(name)))
    text, imports = _IMPORT.subn("", text)
    text = " ".join(parse_name(text).subject)
    match = _PHASE.search(text)
    said = set(_PHASE.sub("", text).split())
    produced = said & {"production", "produced"}
    feeds = exports or (produced and said & _METER and not said & _GENERATION - produced)
    direction = bool(imports) - bool(feeds)
    stem = frozenset(said - produced - {"consumed"})
    rank = 2 * bool(stem or not match) if stem <= _LIKELY | _ALONE else int(bool(stem & _LIKELY or direction))
    rank = 3 if stem & _SURE else rank
    return _Part(name, (match[1] or match[2]) if match else "", direction, stem, rank)


def _is_pair(parts: list[_Part]) -> bool:
    """Import and export of one meter. Beside its export, "consumption" is the import."""
    if len(parts) != 2 or parts[0].stem != parts[1].stem:
        return False
    drawn, fed = sorted(parts, key=lambda part: -part.direction)
    consumed = not drawn.direction and bool({"consumption", "consumed", "usage"} & set(words(drawn.name)))
    return fed.direction == -1 and (drawn.direction == 1 or consumed)


def _is_one_flow(parts: list[_Part]) -> bool:
    return _is_pair(parts) or (len(parts) == 1 and parts[0].direction >= 0)


def _are_phases(parts: list[_Part]) -> bool:
    phases = {part.phase for part in parts}
    whole = phases in _PHASE_SETS or (phases == {"a", "b"} and parts[0].rank == 3)
    flows = all(_is_one_flow([part for part in parts if part.phase == phase]) for phase in phases)
    # "Plug A" to "Plug C" are no phases.
    named = all(not p.stem or p.rank or re.search(r"(?i)phase|channel|l[123]|3em|em3", p.name) for p in parts)
    return whole and flows and named and len({part.stem for part in parts}) == 1
