"""Configuring a board's FPGA over JTAG. That lasts until the power goes, unless it is in flash memory."""

import shutil
import subprocess
from pathlib import Path

from ..golden.errors import InputError, ToolError
from ..golden.files import write_files
from .boards import BoardSpec
from .vivado.tool import require_vivado, run_vivado

_SCRIPT = Path(__file__).with_name("vivado") / "flash.tcl"
_ULX3S_TOOLS = {"openFPGALoader": ["--board", "ulx3s"], "fujprog": []}
_TO_FLASH_MEMORY = {"openFPGALoader": ["--write-flash"], "fujprog": ["-j", "flash"]}


def flash(board: BoardSpec, bitstream: Path, scratch: Path, *, permanent: bool = False) -> str:
    """Returns the name of the tool that did it. `scratch` stays only after a failure, for Vivado's log."""
    if board.part.family != "xc7":
        return _to_ulx3s(bitstream, permanent)
    if permanent:
        raise InputError(
            f"--permanent is only for the ULX3S; the {board.name} starts from a boot image, "
            "which `build` does not make"
        )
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


def _to_ulx3s(bitstream: Path, permanent: bool) -> str:
    for tool, options in _ULX3S_TOOLS.items():
        if program := shutil.which(tool):
            done = subprocess.run(
                [program, *options, *_TO_FLASH_MEMORY[tool] * permanent, bitstream.absolute()],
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
