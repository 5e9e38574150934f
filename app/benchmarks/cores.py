"""The cores under each profile: cycles, area and clock."""

from collections.abc import Iterator
from functools import partial
from math import inf
from pathlib import Path

from ...board import ecp5
from ...board.parts import XC7Z010, XC7Z020
from ...board.synthesis import synthesise
from ...golden.errors import InputError
from ...golden.identity import CLASSIFIER, CNN
from ...golden.plan.cnn.plan import stages
from ...golden.plan.cnn.profiles import DEFAULT_PROFILE, PROFILES
from ..design import Design
from ..hardware import core_verilog
from ..planning import predicted
from ..verification import verify
from .figures import Figure, Task, figures_of, kept

_ALWAYS = {"logic_ns": 4.5, "differences": 0, "differences under stalls": 0, "mispredicted dsp": 0}
_AREAS = ("lut", "ff", "dsp", "bram36")
_WATCHING = {"lut": 2000, "bram36": 4}  # allowed on top, for watching a house
# The most that each may take.
_LIMITS = {
    (CNN, "fast"): {"latency": 1000, "dsp": 200, "lut": 20_000},
    (CNN, "balanced"): {"latency": 3000, "interval": 2600, "dsp": 80, "lut": 6000, "bram36": 16},
    (CNN, "small"): {"latency": 60_000, "dsp": 8, "lut": 2500},
    (CLASSIFIER, "fast"): {name: getattr(XC7Z020, name) for name in _AREAS},
    (CLASSIFIER, "balanced"): {
        "latency": 15_000,
        "dsp": 180,
        "lut": 11_000 + _WATCHING["lut"],
        "bram36": 40 + _WATCHING["bram36"],
    },
    (CLASSIFIER, "small"): {
        name: (getattr(XC7Z010, name) - 1) // 2 + _WATCHING.get(name, 0) for name in _AREAS
    },
}


def profile_tasks(data: Path) -> list[Task]:
    jobs = (partial(_simulated, data), _synthesised, _routed)
    return [partial(job, CNN, profile) for profile in PROFILES for job in jobs]


def classifier_tasks(data: Path) -> list[Task]:
    return [
        partial(_simulated, data, CLASSIFIER, DEFAULT_PROFILE),
        *(partial(_synthesised, CLASSIFIER, profile) for profile in PROFILES),
    ]


def _simulated(data: Path, core: str, profile: str) -> Iterator[Figure]:
    design = Design.of(core, profile=profile)
    timed, stalled = (verify([data], design, engine="cxxrtl", stalls=stalls) for stalls in (False, True))
    values = {
        "recordings": timed.compared,
        "values": timed.values,
        "differences": timed.mismatches,
        "differences under stalls": stalled.mismatches,
        "latency": timed.latency_cycles or inf,
        "interval": timed.interval_cycles or inf,
    }
    if core == CNN:
        foldings = [stage.folding for stage in stages(design.model.network, design.plan) if stage.folding]
        values["multipliers"] = sum(each.windows * each.unroll.lanes * each.unroll.terms for each in foldings)
        capacity = values["multipliers"] * values["interval"]
        values["utilisation back to back, %"] = 100 * design.model.network.products / capacity
    return figures_of(f"{core}, {profile}", "simulated", values, _ALWAYS | _LIMITS[core, profile])


def _synthesised(core: str, profile: str) -> Iterator[Figure]:
    design, limits = Design.of(core, profile=profile), _ALWAYS | _LIMITS[core, profile]
    values, prediction = (
        kept(synthesise, core_verilog(design), design.top),
        predicted(design),
    )
    values["mispredicted dsp"] = abs(prediction.dsp - values["dsp"])
    yield from figures_of(f"{core}, {profile}", "synthesised", values, limits)
    estimates = {f"planned {name}": getattr(prediction, name) for name in ("latency_cycles", "lut", "bram36")}
    yield from figures_of(f"{core}, {profile}", "predicted", estimates, {})


def _routed(core: str, profile: str) -> Iterator[Figure]:
    design = Design.of(core, profile=profile)
    try:
        ecp5.check_multipliers(predicted(design).dsp)
        values = kept(ecp5.route, core_verilog(design), design.top)
    except InputError:
        return figures_of(f"{core}, {profile}, ECP5", "predicted", {"fits": False}, {})
    return figures_of(f"{core}, {profile}, ECP5", "routed", values, {})
