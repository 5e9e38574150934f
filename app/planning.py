"""`plan`: choosing how a model is laid onto hardware, without synthesis."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from math import inf
from pathlib import Path
from typing import TypeVar, cast

from ..board.boards import find_part
from ..board.parts import Part
from ..golden.errors import InputError
from ..golden.files import check_writable, json_bytes, write_files
from ..golden.identity import CNN
from ..golden.plan.area import Area, Cost, total
from ..golden.plan.classifier.area import ClassifierCosts
from ..golden.plan.cnn.area import CnnCosts, Costs
from ..golden.plan.cnn.plan import Plan
from ..golden.plan.cnn.planner import Budget, choose_plan
from ..golden.plan.files import DEFAULT_PROFILE, PROFILE_NAMES, read_plan
from ..golden.plan.transformer import area as transformer_area
from ..golden.plan.transformer import planner as transformer_planner
from ..golden.plan.transformer.plan import TransformerPlan
from .design import AnyDesign, Design, TransformerDesign

Fitted = TypeVar("Fitted", bound=AnyDesign)

_ROUTABLE_LUTS = 0.8  # of a part; a fuller one seldom meets timing
_EACH_DMA = Area(lut=2800, bram36=3)  # an allowance, with its interconnect
_UNITS = {"dsp": "DSPs", "bram36": "block RAMs", "lut": "LUTs", "latency": "cycles"}


@dataclass(frozen=True)
class Planned:
    """Predicted for the 7 series. The cycles and `dsp` are exact; `lut` and `bram36` are estimates."""

    plan: Plan | TransformerPlan
    latency_cycles: int
    dsp: int
    lut: int
    bram36: float


def plan(
    design: AnyDesign,
    output: Path | None = None,
    *,
    part: str | None = None,
    dsp: int | None = None,
    lut: int | None = None,
    latency: int | None = None,
    force: bool = False,
) -> Planned:
    """The smallest plan within `latency`, or the fastest within the other limits. `part` may be a board."""
    if (part, dsp, lut, latency) == (None,) * 4:
        raise InputError("give a limit: --part, --dsp, --lut or --latency")
    if output:
        check_writable(output, overwrite=force)
    room = _room(find_part(part), dmas=1) if part else Budget()
    limits = {"dsp": dsp, "lut": lut, "latency": latency}
    budget = replace(
        room, **{name: min(limit, getattr(room, name)) for name, limit in limits.items() if limit is not None}
    )
    if isinstance(design, TransformerDesign):
        chosen, cost = transformer_planner.choose_plan(design.model.network, budget)
    else:
        chosen, cost = choose_plan(_costs(design), budget)
    if excess := _excess(budget, cost.area, cost.latency):
        raise InputError(f"no plan was found within these limits; the nearest needs {excess}")
    if output:
        write_files({output: json_bytes(asdict(chosen))}, overwrite=force)
    return predicted(replace(design, plan=chosen))


def predicted(design: AnyDesign) -> Planned:
    latency, _, area = _cost(design)
    return Planned(design.plan, latency, area.dsp, round(area.lut), area.bram36)


def fitted(
    designs: Sequence[Fitted], part: Part, profile: str | Path | None, *, dmas: bool = True
) -> tuple[list[Fitted], str]:
    """The designs under `profile`, or under the first profile with which they fit `part` together.

    Among designs of both kinds, a plan file is for those of its own, and the others get such a profile.
    """
    room, excess = _room(part, dmas=len(designs) * dmas), ""
    given = _given(designs, profile)
    for fallback in [DEFAULT_PROFILE] if all(given) else [DEFAULT_PROFILE, "small"]:
        names = [name or fallback for name in given]
        planned = [cast(Fitted, each.under(name)) for each, name in zip(designs, names, strict=True)]
        if not (excess := _excess(room, total(_cost(each).area for each in planned))):
            return planned, " and ".join(dict.fromkeys(map(str, names)))
    remedy = "build fewer cores" if len(designs) > 1 else "use a smaller model or a larger board"
    planning = f"run `plan --core {designs[0].core} --part {part.name}`"
    if profile not in (None, "small"):
        remedy = f"leave out --profile, or {planning}"
    elif len(designs) == 1 and isinstance(designs[0], TransformerDesign) and not designs[0].plan.streamed:
        remedy = f"{planning}, which may stream its weights, or {remedy}"
    raise InputError(f"this does not fit the {part.name}: it needs about {excess}; {remedy}")


def _given(designs: Sequence[AnyDesign], profile: str | Path | None) -> list[str | Path | None]:
    """`profile`, for each design that it is meant for."""
    transformers = [isinstance(each, TransformerDesign) for each in designs]
    if not profile or len(set(transformers)) == 1 or str(profile).lower() in PROFILE_NAMES:
        return [profile] * len(designs)
    for_transformer = read_plan(
        Path(profile), lambda content: isinstance(content, dict) and "vectors" in content
    )
    return [profile if each == for_transformer else None for each in transformers]


def _cost(design: AnyDesign) -> Cost:
    if isinstance(design, TransformerDesign):
        return transformer_area.cost(design.program)
    return _costs(design)(design.plan)


def _costs(design: Design) -> Costs:
    return CnnCosts(design.model.network) if design.core == CNN else ClassifierCosts(design.model)


def _room(part: Part, *, dmas: int) -> Budget:
    """What the cores may take, in the 7 series' units."""
    if part.family == "ecp5":  # whose multipliers and LUTs hold about half as much
        return Budget(dsp=part.dsp // 2, lut=int(_ROUTABLE_LUTS * part.lut / 2), bram36=part.bram36)
    beside = _EACH_DMA * dmas
    return Budget(
        dsp=part.dsp, lut=int(_ROUTABLE_LUTS * part.lut - beside.lut), bram36=part.bram36 - beside.bram36
    )


def _excess(budget: Budget, area: Area, latency: float = -inf) -> str:
    used = {**asdict(area), "latency": latency}
    return " and ".join(
        f"{used[name]:,.0f} {unit} where there is room for {getattr(budget, name):,.0f}"
        for name, unit in _UNITS.items()
        if used[name] > getattr(budget, name)
    )
