"""Area and logic delay on the 7 series, from Yosys."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from ..golden.errors import ToolError
from ..hdl.yosys import quick_to_read, run_yosys

# LUTs in each cell, those that serve as inverters, memory or shift registers included.
_LUTS = {f"LUT{inputs}": 1 for inputs in range(1, 7)} | {"INV": 1, "SRL16E": 1, "SRLC32E": 1}
_LUTS |= {"RAM32M": 4, "RAM64M": 4, "RAM32X1D": 2, "RAM64X1D": 2, "RAM128X1D": 4}
_LUTS |= {"RAM32X1S": 1, "RAM64X1S": 1, "RAM128X1S": 2, "RAM256X1S": 4}
_FLIP_FLOPS = {"FDRE": 1, "FDSE": 1, "FDCE": 1, "FDPE": 1}
_DSPS = {"DSP48E1": 1}
_HALF_BRAMS = {"RAMB18E1": 1, "RAMB36E1": 2}
_FREE = ("CARRY4", "MUXF7", "MUXF8", "BUFG", "$scopeinfo")

# `sta` sees the cells' timing arcs only after a round trip through the netlist.
_SCRIPT = """
read_verilog design.v
synth_xilinx -family xc7 -top {top} -flatten -noiopad -noclkbuf
tee -o cells.json stat -json
write_verilog -noattr netlist.v
design -reset
read_verilog -lib -specify +/xilinx/cells_sim.v
read_verilog netlist.v
hierarchy -top {top}
tee -o timing.txt sta
"""


@dataclass(frozen=True)
class Synthesis:
    lut: int
    ff: int
    dsp: int
    bram36: float
    logic_ns: float  # the longest path through cells; routing comes on top


def synthesise(verilog: str, top: str) -> Synthesis:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "design.v").write_text(quick_to_read(verilog), "utf-8")
        run_yosys("; ".join(_SCRIPT.format(top=top).strip().splitlines()), folder)
        cells = json.loads((folder / "cells.json").read_bytes())["design"]["num_cells_by_type"]
        return summarise(cells, (folder / "timing.txt").read_text("utf-8"))


def summarise(cells: dict[str, int], timing: str) -> Synthesis:
    """Refuses to give a figure that leaves a cell out."""
    if unknown := cells.keys() - {*_LUTS, *_FLIP_FLOPS, *_DSPS, *_HALF_BRAMS, *_FREE}:
        raise ToolError(f"Yosys made cells whose area is not known: {', '.join(sorted(unknown))}")
    if untimed := re.findall(r"'(\S+)' (?:has no timing arcs|not recognised)", timing):
        raise ToolError(f"Yosys has no timing for {', '.join(sorted(set(untimed)))}")
    if not (latest := re.search(r"Latest arrival time in '.*' is (\d+)", timing)):
        raise ToolError("Yosys found no timed path")

    def count(costs: dict[str, int]) -> int:
        return sum(cost * cells.get(cell, 0) for cell, cost in costs.items())

    return Synthesis(
        count(_LUTS), count(_FLIP_FLOPS), count(_DSPS), count(_HALF_BRAMS) / 2, int(latest[1]) / 1000
    )
