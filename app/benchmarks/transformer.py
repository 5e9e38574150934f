"""The `disaggregator` core, with the shipped model and at the paper's size: cycles, area and depth.

The paper's size has seeded weights that were never trained, since none of these depends on a weight.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from ...golden.identity import DISAGGREGATOR
from ...golden.plan.files import DEFAULT_PROFILE, PROFILE_NAMES
from ...golden.plan.transformer.instructions import Unit
from ...golden.plan.transformer.latency import HANDOVER
from ...golden.plan.transformer.program import Program
from ...golden.plan.transformer.timing import TransformerSchedule
from ...golden.transformer.formats import READING
from ...golden.transformer.shape import Shape
from ...sim.verify import Simulation
from ..design import Design
from ..hardware import core_verilog
from ..verification import verify_logs
from .disaggregation import longest_log
from .figures import Figure, Task, figures_of
from .tools import AREAS, simulated, synthesis_figures, synthesised
from .untrained import untrained

_AREA = {"lut": 40_000, "dsp": 220, "bram36": 130, "logic_ns": 5}
_SHIPPED, _PAPER = "disaggregator, shipped", "disaggregator, paper's size"
_WINDOWS, _CYCLES = {_SHIPPED: 100, _PAPER: 2}, {_SHIPPED: 300_000, _PAPER: 1_350_000}


def tasks(logs: Path) -> list[Task]:
    plans = [*((_SHIPPED, profile) for profile in PROFILE_NAMES), (_PAPER, DEFAULT_PROFILE)]
    return [
        Task(f"simulate {_SHIPPED}", 14, partial(_simulated, logs, _SHIPPED)),
        Task(f"simulate {_PAPER}", 7, partial(_simulated, logs, _PAPER)),
        *(Task(f"synthesise {', '.join(plan)}", 3, partial(_synthesised, *plan)) for plan in plans),
        Task("add up the classifier and the disaggregator", 0, _shared),
    ]


def _design(subject: str, profile: str = DEFAULT_PROFILE) -> Design:
    return Design.of(DISAGGREGATOR, model=untrained(Shape()) if subject == _PAPER else None, profile=profile)


def layers(subject: str, program: Program) -> Iterator[Figure]:
    """The predicted cycles and MAC utilisation of each type of layer, summed over the blocks.

    Utilisation does not count products of padding. Every cycle is charged to one layer. LayerNorm overlaps
    other work, so it is charged only the cycles in which the other units wait for it, and its overlapped
    cycles are a separate figure.
    """
    timing, shape, cycles, products = (
        TransformerSchedule(program),
        program.network.shape,
        Counter[str](),
        Counter[str](),
    )
    normalising = 0
    for step, times in zip(program.steps, timing.steps, strict=True):
        unit, length = step.instruction.unit, min(times.last + HANDOVER, timing.latency) - times.first
        if unit == Unit.NORM:
            normalising += length
        else:
            cycles[
                re.sub(r"^block\d+_", "", step.result) if unit == Unit.MULTIPLY else unit.name.lower()
            ] += length
    cycles["norm"] = timing.latency - cycles.total()
    yield Figure(f"{subject}, norm beside other work: cycles", normalising - cycles["norm"], "predicted")
    for node in program.network.graph:
        name = re.sub(r"^block\d+_", "", node.name)
        if node.operation == "dense":
            products[name] += program.network.parts(node)["weight"].size * (
                shape.window if name == "outputs" else shape.tokens
            )
        elif node.operation in ("score", "attend"):
            products[name] += shape.tokens**2 * shape.width
    cycles["all"], products["all"] = cycles.total(), products.total()
    for name, count in cycles.items():
        yield Figure(f"{subject}, {name}: cycles", count, "predicted")
        if products[name]:
            share = 100 * products[name] / (count * program.plan.products(shape))
            yield Figure(f"{subject}, {name}: utilisation, %", share, "predicted")


def _simulated(logs: Path, subject: str) -> Iterator[Figure]:
    design, log, count = _design(subject), longest_log(logs, "redd"), _WINDOWS[subject]
    run = partial(verify_logs, [log], design, windows=count, engine="cxxrtl")
    result = simulated(design, [log.mains, count], run)
    pairs = np.array([[0, 0], [1234, 1234], [READING.min, READING.max]])
    levels = np.tile(pairs, design.model.network.shape.tokens)
    extremes = simulated(design, levels, lambda: Simulation(design.runs(), "cxxrtl").verify(levels))
    values = {name: result[name] for name in ("latency", "values", "differences")}
    values["differences at zero, constant and full scale"] = extremes["differences"]
    limits = {name: 0 for name in values if name.startswith("differences")} | {"latency": _CYCLES[subject]}
    yield from figures_of(subject, "simulated", values, limits)
    yield Figure(f"{subject}: windows", result["compared"], "simulated", at_least=count)
    yield from layers(subject, Program(design.model.network, design.plan))


def _synthesised(subject: str, profile: str) -> Iterator[Figure]:
    return synthesis_figures(f"{subject}, {profile}", _design(subject, profile), _AREA)


def _shared() -> Iterator[Figure]:
    """The area of both cores in one bitstream. They share no logic, so it is the sum of their areas."""
    cores = [synthesised(core_verilog(each), each.top)[0] for each in (Design.of(), _design(_SHIPPED))]
    values = {name: sum(getattr(core, name) for core in cores) for name in AREAS}
    return figures_of("classifier and disaggregator, added up", "synthesised", values, _AREA)
