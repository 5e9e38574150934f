"""Synthesis, routing and simulation for the benchmark. Each result is cached."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict
from inspect import getmodule
from math import inf
from typing import Any

from amaranth.back import rtlil  # pyright: ignore[reportAttributeAccessIssue]

from ...board import depth, ecp5, mapped, multipliers, synthesis
from ...board.mapped import Netlist
from ...board.synthesis import Synthesis, synthesise_netlist
from ...golden.plan import memories
from ...hdl import yosys
from ...sim import verify
from ...sim.bench import Bench
from .. import verification
from ..design import Design
from ..hardware import core_verilog
from ..planning import predicted
from .cache import code_behind, kept
from .figures import Figure, figures_of

# Upper limits that hold for every core, under every plan.
STRUCTURE = {"levels": 4, "logic_fanout": 256, "mispredicted dsp": 0}
AREAS = ("lut", "ff", "dsp", "bram36")


def synthesised(verilog: str, top: str) -> tuple[Synthesis, Netlist]:
    """Synthesises the Verilog. The netlist is cached with the figures, so that it can be simulated later."""

    def work() -> dict[str, Any]:
        figures, netlist = synthesise_netlist(verilog, top)
        cells = {
            str(number): {key: cell[key] for key in ("type", "parameters", "connections")}
            for number, cell in enumerate(netlist.cells.values())
        }
        return {
            "figures": asdict(figures),
            "netlist": {"ports": netlist.ports, "cells": cells, "netnames": {}},
        }

    result = kept([synthesis, depth, mapped, memories, yosys, verilog, top], work)
    return Synthesis(**result["figures"]), Netlist(result["netlist"])


def synthesis_figures(subject: str, design: Design, limits: Mapping[str, float]) -> Iterator[Figure]:
    """Area and depth, and beside them what the planner predicts."""
    values, prediction = asdict(synthesised(core_verilog(design), design.top)[0]), predicted(design)
    notes = {
        "levels": " -> ".join(values.pop("deepest_path")),
        "logic_fanout": values.pop("widest_net") or "",
    }
    values["mispredicted dsp"] = abs(prediction.dsp - values["dsp"])
    yield from figures_of(subject, "synthesised", values, STRUCTURE | dict(limits), notes)
    estimates = {f"planned {name}": getattr(prediction, name) for name in ("latency_cycles", "lut", "bram36")}
    yield from figures_of(subject, "predicted", estimates, {})


def routed_figures(subject: str, design: Design, least_mhz: float) -> Iterator[Figure]:
    verilog = core_verilog(design)
    values = kept(
        [ecp5, multipliers, mapped, yosys, verilog, design.top],
        lambda: asdict(ecp5.route(verilog, design.top)),
    )
    path = ecp5.WorstPath(**values.pop("worst_path"))
    yield Figure(f"{subject}: fmax_mhz", values.pop("fmax_mhz"), "routed", at_least=least_mhz)
    yield Figure(
        f"{subject}: worst path at a block RAM or multiplier",
        path.through is not None,
        "routed",
        at_least=1,
        note=f"{path.start} -> {path.end}, through {path.through or 'neither'}",
    )
    yield from figures_of(subject, "routed", values, {})


def simulated(design: Design, inputs: object, work: Callable[[], verify.Verification]) -> dict[str, Any]:
    """The figures of `work`, which verifies the design's RTL. `inputs` is the rest of its cache key."""
    runs = design.runs()
    module, backend = getmodule(runs), getmodule(design.backend)
    assert module and backend
    circuit = rtlil.convert(Bench(runs.core()), name="bench", emit_src=False)

    def figures() -> dict[str, Any]:
        result = work()
        return {
            "compared": result.compared,
            "classified": result.classified,
            "values": result.values,
            "differences": result.mismatches,
            "latency": result.latency_cycles or inf,
            "interval": result.interval_cycles or inf,
        }

    return kept([code_behind(module, verify), verification, backend, circuit, design, inputs], figures)
