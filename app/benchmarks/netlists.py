"""Simulates Yosys's netlists against the golden model: each core on the 7 series, and the ULX3S's design."""

from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path

from ...board import netlist
from ...board.netlist import BenchOutcome, require_simulator, run_bench, tied_low
from ...board.structural import structural_verilog
from ...golden.identity import CLASSIFIER, CNN, DISAGGREGATOR
from ...golden.plan.transformer.plan import TransformerPlan
from ...golden.transformer.shape import Shape
from ...sim.testbench import image_name
from ..design import Design
from ..hardware import core_top, core_verilog, verilog_files
from . import boards
from .cache import kept
from .figures import Figure, Task
from .tools import synthesised
from .untrained import untrained

# The smallest shape that uses every unit: two heads, two vectors that share DSPs, and one that does not.
_REDUCED = Shape(window=48, width=16, heads=2, depth=1, hidden=32, decoder=8)


def _streamed() -> Design:
    return Design(DISAGGREGATOR, untrained(_REDUCED), TransformerPlan(vectors=3, lanes=2, streamed=True))


_DESIGNS: dict[str, Callable[[], Design]] = {
    "cnn, small": partial(Design.of, CNN, profile="small"),
    "cnn, balanced": partial(Design.of, CNN, profile="balanced"),
    "classifier, small": partial(Design.of, CLASSIFIER, profile="small"),
    "disaggregator, shipped, balanced": partial(Design.of, DISAGGREGATOR),
    "disaggregator, reduced and streamed": _streamed,
}
# Each row has a design, whether its `s_axil_*` inputs are tied low, and its estimated minutes. The first
# three are synthesised anyway, for their area. The tied `cnn` is `balanced` because that plan has a lane that
# serves a single channel, whose bias then becomes a constant. `small` has no such lane.
_NETLISTS = (
    ("cnn, small", False, 0.5),
    ("classifier, small", False, 1.5),
    ("disaggregator, shipped, balanced", False, 2.9),
    ("disaggregator, reduced and streamed", False, 2),
    ("cnn, balanced", True, 2),
    ("classifier, small", True, 3),
    ("disaggregator, reduced and streamed", True, 2),
)


def tasks(data: Path) -> list[Task]:
    require_simulator()
    cores = [
        Task(f"netlist of {_subject(name, tied)}", minutes, partial(_on_the_7_series, name, tied))
        for name, tied, minutes in _NETLISTS
    ]
    return [
        *cores,
        Task("netlist of the standalone design", 5, partial(boards.pins_to_bytes, data, netlist=True)),
    ]


def _subject(name: str, tied: bool) -> str:
    return f"{name}, s_axil tied low" if tied else name


def _on_the_7_series(name: str, tied: bool) -> Iterator[Figure]:
    """Runs a netlist in the exported test bench, which stalls its last input and times the rest."""
    design = _DESIGNS[name]()
    files, top = {path.name: content for path, content in verilog_files(design, Path()).items()}, design.top
    verilog = tied_low(core_top(design), top) if tied else core_verilog(design)
    bench, image = files[f"{top}_tb.v"].decode(), files.get(image_name(top), b"")
    cells = structural_verilog(synthesised(verilog, top)[1], top)
    ingredients = [netlist, netlist.BLOCK_RAM, cells, bench, image]
    verdict = BenchOutcome(
        **kept(ingredients, lambda: asdict(run_bench(cells, bench, top, "verilator", image)))
    )
    subject = f"{_subject(name, tied)}: 7-series netlist passes"
    yield Figure(subject, verdict.passed, "simulated", at_least=1, note=verdict.message)
