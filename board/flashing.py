"""Configuring a board's FPGA over JTAG. The configuration lasts until the power goes."""

import shutil
import subprocess
from pathlib import Path

from ..golden.errors import ToolError
from ..golden.files import write_files
from .boards import BoardSpec
from .vivado.tool import require_vivado, run_vivado

_SCRIPT = Path(__file__).with_name("vivado") / "flash.tcl"
_ULX3S_TOOLS = {"openFPGALoader": ["--board", "ulx3s"], "fujprog": []}


def flash(board: BoardSpec, bitstream: Path, scratch: Path) -> str:
    """Returns the name of the tool that did it. `scratch` stays only after a failure, for Vivado's log."""
    if board.part.family != "xc7":
        return _to_ulx3s(bitstream)
    require_vivado()
    # A copy under a plain name keeps the user's path out of Tcl.
    script = scratch / _SCRIPT.name
    files = {
        script: f"set device {board.part.name}\n\n".encode() + _SCRIPT.read_bytes(),
        scratch / "design.bit": bitstream.read_bytes(),
    }
    write_files(files, overwrite=True)
    run_vivado(script)
    shutil.rmtree(scratch, ignore_errors=True)
    return "Vivado"


def _to_ulx3s(bitstream: Path) -> str:
    for tool, options in _ULX3S_TOOLS.items():
        if program := shutil.which(tool):
            done = subprocess.run(
                [program, *options, bitstream.absolute()],
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
            )
            if done.returncode:
                raise ToolError(f"{tool} failed with status {done.returncode}: {done.stdout.strip()[-500:]}")
            return tool
    raise ToolError(
        "programming a ULX3S needs openFPGALoader (in Debian, `openfpgaloader`; also in the OSS CAD Suite) "
        "or fujprog on PATH"
    )
