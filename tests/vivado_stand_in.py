"""A `vivado` on PATH that runs scripts under tclsh and records them. It checks consistency, not hardware."""

import os
import shlex
import shutil
from pathlib import Path


class StandIn:
    def __init__(self, folder, monkeypatch):
        self._record, self._monkeypatch = folder / "record", monkeypatch
        self.program = folder / "vivado"
        command = shlex.join([shutil.which("tclsh") or "tclsh", str(Path(__file__).with_suffix(".tcl"))])
        self.program.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        self.program.chmod(0o755)
        self._record.touch()
        monkeypatch.setenv("PATH", str(folder))  # alone, so that no real tool is ever reached
        monkeypatch.setenv("STAND_IN_RECORD", os.fspath(self._record))
        self.fail()
        self.attach()
        self.time()

    def time(self, path_ns=3.0, pll_mhz=1000):
        """Sets the design's longest path, and the IO PLL from which the processor makes its clock."""
        self._monkeypatch.setenv("STAND_IN_PATH_NS", str(path_ns))
        self._monkeypatch.setenv("STAND_IN_PLL", str(pll_mhz))

    def fail(self, *faults):
        self._monkeypatch.setenv("STAND_IN_FAULTS", " ".join(faults))

    def attach(self, *cables):
        self._monkeypatch.setenv("STAND_IN_CABLES", " ".join(cables))

    @property
    def calls(self):
        return [line.split("\t") for line in self._record.read_text().splitlines()]

    def arguments(self, command):
        return [arguments for name, *arguments in self.calls if name == command]

    @property
    def programmed(self):
        """The bitstream that each device was given."""
        return {path.suffix[1:]: path.read_bytes() for path in self._record.parent.glob("record.*")}
