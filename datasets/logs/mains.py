"""Deciding which columns or entities make up the mains."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ...golden.errors import InputError
from .names import appliance_kind, may_be_power, parse_name, words

_SURE = {"mains", "aggregate", "aggregated", "agg"}
_LIKELY = {
    "grid",
    "total",
    "net",
    "site",
    "whole",
    "overall",
    "global",
    "household",
    "meter",
    "smartmeter",
    "p1",
}
_ALONE = {"house", "home", "main", "sum", "all"}  # only by themselves: "home office" is no mains
_IMPORT = {"import", "imported", "delivered", "from", "bezug"}
_EXPORT = {"export", "exported", "returned", "return", "feed", "feedin", "to", "einspeisung"}
_GENERATION = {"solar", "pv", "inverter", "generation", "production", "produced", "battery"}
_METER = {"meter", "smartmeter", "dsmr", "p1", "grid"}  # whose "production" is what the house exports
_PHASE = re.compile(
    r"\b(?:(?:phase|ph|leg|line) ?l?|l|(?<=mains )|(?<=main ))([123abc])\b|\b(?:channel )?([abc])\b"
)
_PHASE_SETS = ({"1", "2"}, {"1", "2", "3"}, {"a", "b", "c"})


@dataclass(frozen=True)
class _Part:
    name: str
    phase: str
    direction: int  # 1 for import, −1 for export, 0 if the name does not say
    stem: frozenset[str]
    rank: int  # how surely the name means the whole house; 0 for not at all


def choose_mains(names: Sequence[str], given: Sequence[str], *, unit_given: bool = False) -> dict[str, int]:
    """The parts of the mains, each with its sign."""
    if given:
        return _as_told(names, given, unit_given)
    powers = [name for name in names if may_be_power(name)]
    if not powers:
        if counters := [name for name in names if parse_name(name).quantity == "energy"]:
            raise InputError(
                f"holds energy ({listed(counters)}) and no power; export the meter's power in W or kW"
            )
        if not names:
            raise InputError("has no column of readings")
        raise InputError(f"found no power among {listed(names)}; if one is the mains, name it with --mains")
    parts = [_part(name) for name in powers if could_be_mains(name)]
    parts = [part for part in parts if not parse_name(part.name).apparent] or parts
    # The only column that says it is power is the mains, unless another is named like one.
    said = [name for name in powers if parse_name(name).quantity] or powers
    alone = [part for part in parts if [part.name] == said or part.rank or part.phase]
    if len(alone) == 1 and [alone[0].name] == said and alone[0].direction >= 0:
        return {said[0]: 1}
    wholes = [part for part in parts if not part.phase and part.rank]
    phases = [part for part in parts if part.phase]
    if len(wholes) > 1 and not _is_pair(wholes):
        best = max(part.rank for part in wholes)
        wholes = [part for part in wholes if part.rank == best or (part.direction and best < 3)]
    net = [part for part in wholes if not part.direction]
    if len(net) == 1 and len(wholes) == 3 and len({part.stem - {"net"} for part in wholes}) == 1:
        wholes = net  # beside its own import and export
    # A heat pump's total is not the total of another meter's phases.
    devices = {part.stem - _SURE - _LIKELY - _ALONE for part in wholes} - {frozenset()}
    if _is_one_flow(wholes) and not (phases and devices - {part.stem - _LIKELY for part in phases}):
        chosen = wholes
    elif not wholes and _are_phases(phases):
        chosen = phases
    else:
        raise InputError(
            f"cannot tell which is the whole house's power among {listed(powers)}; "
            "name it with --mains, several times for parts that add up"
        )
    return {part.name: part.direction or 1 for part in chosen}


def could_be_mains(name: str) -> bool:
    generates = set(words(name)) & _GENERATION and not _part(name).direction
    return may_be_power(name) and not appliance_kind(name) and not generates


def is_appliance(name: str) -> bool:
    """Whether a column beside the mains is a load, rather than another view of the supply."""
    part = _part(name)
    supply = part.rank or (part.phase and not part.stem) or set(words(name)) & _GENERATION
    return may_be_power(name) and bool(appliance_kind(name) or not supply)


def is_named(name: str, given: str) -> bool:
    return words(given) in (words(name), list(parse_name(name).subject)) or name == f"column {given.strip()}"


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(repr(name) for name in names[:20])
    return shown + (f" and {len(names) - 20} more" if len(names) > 20 else "")


def _as_told(names: Sequence[str], given: Sequence[str], unit_given: bool) -> dict[str, int]:
    chosen = {}
    for wanted in given:
        found = [name for name in names if name == wanted] or [
            name for name in names if is_named(name, wanted)
        ]
        found = [name for name in found if may_be_power(name)] or found
        if len(found) != 1:
            raise InputError(f"--mains {wanted!r} must name exactly one of {listed(found or names)}")
        counts_energy = parse_name(found[0]).quantity == "energy"
        if counts_energy and (not unit_given or any(word.endswith("wh") for word in words(found[0]))):
            raise InputError(
                f"--mains {wanted!r} is energy, not power; if only its name is misleading, give --unit"
            )
        chosen[found[0]] = (_part(found[0]).direction or 1) if len(given) > 1 else 1
    return chosen


def _part(name: str) -> _Part:
    text = " ".join(parse_name(name).subject)
    match = _PHASE.search(text)
    said = set(_PHASE.sub("", text).split())
    metered = bool(said & _METER)
    exports = said & _EXPORT or (metered and said & {"production", "produced"})
    direction = -1 if exports else int(bool(said & _IMPORT))
    stem = frozenset(said - _IMPORT - _EXPORT - {"production", "produced", "consumed"})
    if stem & _SURE:
        rank = 3
    elif stem <= _LIKELY | _ALONE:
        rank = 2 if stem or not match else 0
    else:
        rank = int(bool(stem & _LIKELY or direction))
    return _Part(name, (match[1] or match[2]) if match else "", direction, stem, rank)


def _is_pair(parts: list[_Part]) -> bool:
    """Import and export of one meter. Beside its export, "consumption" is the import."""
    if len(parts) != 2 or parts[0].stem != parts[1].stem:
        return False
    drawn, fed = sorted(parts, key=lambda part: -part.direction)
    imports = drawn.direction == 1 or (
        not drawn.direction and {"consumption", "consumed", "usage"} & set(words(drawn.name))
    )
    return fed.direction == -1 and bool(imports)


def _is_one_flow(parts: list[_Part]) -> bool:
    return _is_pair(parts) or (len(parts) == 1 and parts[0].direction >= 0)


def _are_phases(parts: list[_Part]) -> bool:
    phases = {part.phase for part in parts}
    return (
        (phases in _PHASE_SETS or (phases == {"a", "b"} and parts[0].rank == 3))
        and len({part.stem for part in parts}) == 1
        and all(_is_one_flow([part for part in parts if part.phase == phase]) for phase in phases)
        # "Plug A" to "Plug C" are no phases.
        and all(not p.stem or p.rank or re.search(r"phase|channel|l[123]|3em", p.name.lower()) for p in parts)
    )
