"""`verilog` and `synth`: exporting a design, and measuring it."""

from dataclasses import asdict
from pathlib import Path

from ..board import ecp5
from ..board.synthesis import Synthesis, synthesise
from ..golden.files import json_bytes, write_files
from ..golden.frontend.settings import DEFAULT_RATE
from ..golden.header import HEADER_NAME, c_header
from ..golden.progress import progress
from ..hdl.bus.axis import AxiTop
from ..hdl.export import for_any_simulator, to_verilog
from ..sim.testbench import image_name, verilog_testbench
from .design import Design


def verilog(design: Design, output: Path, *, rate: float = DEFAULT_RATE, force: bool = False) -> list[Path]:
    """Writes the core, its test bench, a C header, and a description that also serves as a plan file.

    `rate` and the design's settings give the `classifier` core's registers their values after a reset.
    A core that streams its weights also gets their image.
    """
    files = verilog_files(design, output, rate)
    write_files(files, overwrite=force)
    return list(files)


@progress("exporting")
def verilog_files(design: Design, folder: Path, rate: float = DEFAULT_RATE) -> dict[Path, bytes]:
    runs, identity, export = design.runs(), design.identity, design.backend.export(rate)
    description = {
        **asdict(design.plan),
        **export.outputs,
        "shape_id": identity.shape,
        "predicted_cycles": runs.latency,
        **export.description,
    }
    top, run = core_top(design, rate), next(runs.runs(export.bench_inputs))
    bench = verilog_testbench(top, design.top, run, image_bytes=identity.image_bytes)
    return {
        folder / f"{design.top}.v": for_any_simulator(to_verilog(top, design.top)).encode(),
        folder / f"{design.top}.json": json_bytes(description),
        **image_files(design, folder),
        folder / HEADER_NAME: c_header().encode(),
        folder / "tb" / f"{design.top}_tb.v": bench.encode(),
    }


def image_files(design: Design, folder: Path) -> dict[Path, bytes]:
    """The weight image, if the core reads one from memory."""
    if design.identity.image_bytes and (streaming := design.identity.spec.streaming):
        return {folder / image_name(design.top): streaming.image(design.model)}
    return {}


def synth(design: Design) -> Synthesis:
    """Measures the exported top. Its weights can be loaded, so none is folded into a constant."""
    return synthesise(core_verilog(design), design.top)


def route(design: Design) -> ecp5.RoutedCore:
    """Places and routes the exported top for the ECP5 85F."""
    ecp5.require_nextpnr()
    ecp5.check_multipliers(design.backend.ecp5_multipliers())
    return ecp5.route(core_verilog(design), design.top)


def core_verilog(design: Design) -> str:
    return to_verilog(core_top(design), design.top)


def core_top(design: Design, rate: float = DEFAULT_RATE) -> AxiTop:
    """The core with its AXI ports, as it is exported."""
    return design.backend.axi_top(rate)
