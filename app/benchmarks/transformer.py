"""The `disaggregator` core, with the shipped model and at the paper's size: cycles and area."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from math import inf
from pathlib import Path

import numpy as np

from ...board.synthesis import synthesise
from ...golden.plan.transformer.instructions import Unit
from ...golden.plan.transformer.latency import HANDOVER
from ...golden.plan.transformer.program import Program
from ...golden.plan.transformer.timing import Schedule
from ...golden.transformer.formats import READING
from ...sim.verify import Simulation
from ..design import Design, TransformerDesign
from ..hardware import core_verilog, shared_verilog
from ..verification import verify_logs
from .disaggregation import longest_log, paper_model
from .figures import Figure, Task, figures_of, kept

_AREA = {"lut": 40_000, "dsp": 220, "bram36": 130, "logic_ns": 5}
_SHIPPED, _PAPER = "disaggregator, shipped", "disaggregator, paper's size"
_WINDOWS, _CYCLES = {_SHIPPED: 100, _PAPER: 5}, {_SHIPPED: 500_000, _PAPER: 1_700_000}


def tasks(logs: Path) -> list[Task]:
    designs = {_SHIPPED: TransformerDesign.of(), _PAPER: TransformerDesign.of(model=paper_model(logs))}
    return [
        *(partial(_simulated, logs, subject, design) for subject, design in designs.items()),
        partial(_synthesised, _PAPER, designs[_PAPER]),
        _shared,
        *(partial(layers, subject, design.program) for subject, design in designs.items()),
    ]


def layers(subject: str, program: Program) -> Iterator[Figure]:
    """Where the cycles go, with the blocks added up. Utilisation counts no product of padding.

    Every cycle is charged once. LayerNorm gets only those in which the other units wait for it, and its
    cycles beside them are a figure of their own.
    """
    timing, shape, cycles, products = Schedule(program), program.network.shape, Counter[str](), Counter[str]()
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


def _simulated(logs: Path, subject: str, design: TransformerDesign) -> Iterator[Figure]:
    result = verify_logs([longest_log(logs, "redd")], design, windows=_WINDOWS[subject], engine="cxxrtl")
    pairs = np.array([[0, 0], [1234, 1234], [READING.min, READING.max]])
    levels = np.tile(pairs, design.model.network.shape.tokens)
    extremes = Simulation(design.runs(), "cxxrtl").verify(levels)
    yield Figure(f"{subject}: windows", result.compared, "simulated", at_least=_WINDOWS[subject])
    values = {
        "values": result.values,
        "differences": result.mismatches,
        "differences at zero, constant and full scale": extremes.mismatches,
        "latency": result.latency_cycles or inf,
    }
    limits = {name: 0 for name in values if name.startswith("differences")} | {"latency": _CYCLES[subject]}
    yield from figures_of(subject, "simulated", values, limits)


def _synthesised(subject: str, design: TransformerDesign) -> Iterator[Figure]:
    return figures_of(subject, "synthesised", kept(synthesise, core_verilog(design), design.top), _AREA)


def _shared() -> Iterator[Figure]:
    values = kept(synthesise, *shared_verilog([Design.of(), TransformerDesign.of()]))
    return figures_of("classifier and disaggregator", "synthesised", values, _AREA)
