"""The `cnn` and `classifier` cores under each profile: cycles, area, depth and routed clock."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ...board.parts import XC7Z010, XC7Z020
from ...datasets.waveforms import adc, labelled, stretch
from ...golden.frontend.settings import DEFAULT_RATE
from ...golden.house.supply import THREE_PHASE, Supply
from ...golden.identity import CLASSIFIER, CNN
from ...golden.plan.cnn.plan import stages
from ...golden.plan.cnn.profiles import DEFAULT_PROFILE, PROFILES
from ...hdl.bus.live import LIVE_TOP
from ..design import Design
from ..hardware import core_verilog
from ..pynq.live import live_verilog
from ..verification import verify
from .cache import code_behind
from .figures import Figure, Task, figures_of
from .tools import AREAS, STRUCTURE, routed_figures, simulated, synthesis_figures, synthesised

_ALWAYS = {"logic_ns": 4.5, "differences": 0, "differences under stalls": 0}
_WATCHING = {"lut": 2000, "bram36": 4}  # the house watcher's allowance, on top of half a 7010
# The upper limits for each core and profile.
_LIMITS = {
    (CNN, "fast"): {"latency": 1000, "dsp": 200, "lut": 22_000},
    (CNN, "balanced"): {"latency": 3000, "interval": 2600, "dsp": 80, "lut": 6000, "bram36": 16},
    (CNN, "small"): {"latency": 60_000, "dsp": 8, "lut": 2700},
    (CLASSIFIER, "fast"): {name: getattr(XC7Z020, name) for name in AREAS},
    (CLASSIFIER, "balanced"): {"latency": 15_000, "dsp": 120, "lut": 14_000, "bram36": 44},
    (CLASSIFIER, "small"): {
        name: (getattr(XC7Z010, name) - 1) // 2 + _WATCHING.get(name, 0) for name in AREAS
    },
}
# The lowest routed clock on the ECP5. The other plans need more multipliers than it has.
_LEAST_MHZ = {(CNN, "small"): 110, (CLASSIFIER, "small"): 105, (CNN, "balanced"): 100}
_SIZE = {"small": 1, "balanced": 2, "fast": 6}  # the relative time that a tool takes, roughly


def profile_tasks(data: Path) -> list[Task]:
    return [
        task
        for profile in PROFILES
        for task in (
            Task(f"simulate {CNN}, {profile}", 3, partial(_simulated_cnn, data, profile)),
            *_tool_tasks(CNN, profile, _SIZE[profile]),
        )
    ]


def classifier_tasks(data: Path) -> list[Task]:
    return [
        Task(f"simulate {CLASSIFIER}, {DEFAULT_PROFILE}", 15, partial(_simulated_classifier, data)),
        *(task for profile in PROFILES for task in _tool_tasks(CLASSIFIER, profile, 2 + _SIZE[profile])),
        Task("synthesise the polyphase core and the live one", 7, _polyphase),
    ]


def _tool_tasks(core: str, profile: str, size: float) -> Iterator[Task]:
    subject = f"{core}, {profile}"
    yield Task(f"synthesise {subject}", 0.6 * size, partial(_synthesised, core, profile))
    if (core, profile) in _LEAST_MHZ:
        yield Task(f"route {subject}", 2 * size, partial(_routed, core, profile))


def _simulated_cnn(data: Path, profile: str) -> Iterator[Figure]:
    design = Design.of(CNN, profile=profile)
    values = _simulated(data, design)
    foldings = [stage.folding for stage in stages(design.model.network, design.plan) if stage.folding]
    values["multipliers"] = sum(each.windows * each.unroll.lanes * each.unroll.terms for each in foldings)
    capacity = values["multipliers"] * values["interval"]
    values["utilisation back to back, %"] = 100 * design.model.network.products / capacity
    return figures_of(f"{CNN}, {profile}", "simulated", values, _ALWAYS | _LIMITS[CNN, profile])


def _simulated_classifier(data: Path) -> Iterator[Figure]:
    values, limits = _simulated(data, Design.of(CLASSIFIER)), _ALWAYS | _LIMITS[CLASSIFIER, DEFAULT_PROFILE]
    return figures_of(f"{CLASSIFIER}, {DEFAULT_PROFILE}", "simulated", values, limits)


def _simulated(data: Path, design: Design) -> dict[str, float]:
    inputs = [code_behind(labelled, adc, stretch), data]
    timed, stalled = (
        simulated(design, [inputs, stalls], partial(verify, [data], design, engine="cxxrtl", stalls=stalls))
        for stalls in (False, True)
    )
    return {
        "latency": timed["latency"],
        "interval": timed["interval"],
        "recordings": timed["compared"],
        "values": timed["values"],
        "differences": timed["differences"],
        "differences under stalls": stalled["differences"],
    }


def _synthesised(core: str, profile: str) -> Iterator[Figure]:
    limits = _ALWAYS | _LIMITS[core, profile]
    return synthesis_figures(f"{core}, {profile}", Design.of(core, profile=profile), limits)


def _polyphase() -> Iterator[Figure]:
    single = Design.of(CLASSIFIER)
    plain, _ = synthesised(core_verilog(single), single.top)
    design = single.on_supply(Supply.named(THREE_PHASE))
    limits = _ALWAYS | {"lut": 1.5 * plain.lut, "dsp": plain.dsp + 10}
    yield from synthesis_figures(f"{CLASSIFIER}, polyphase", design, limits)
    live, _ = synthesised(live_verilog(design, DEFAULT_RATE), LIVE_TOP)
    values = {name: getattr(live, name) for name in (*AREAS, "levels", "logic_fanout", "logic_ns")}
    yield from figures_of(f"{CLASSIFIER}, live", "synthesised", values, _ALWAYS | STRUCTURE)


def _routed(core: str, profile: str) -> Iterator[Figure]:
    design = Design.of(core, profile=profile)
    return routed_figures(f"{core}, {profile}, ECP5", design, _LEAST_MHZ[core, profile])
