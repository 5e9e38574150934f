"""`verify`: runs the RTL beside the golden model, on the user's recordings or meter logs."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..datasets.logs.hints import Hints
from ..datasets.waveforms.options import ReadOptions
from ..datasets.waveforms.recording import Recording
from ..golden.errors import InputError
from ..golden.files import check_writable, replacing
from ..golden.house.supply import Supply
from ..golden.progress import progress
from ..sim.cxxrtl import has_compiler, is_worth_compiling
from ..sim.verify import Simulation, Verification
from .cores.protocol import SourceOptions
from .design import ClassifierDesign, Design

if TYPE_CHECKING:
    from ..datasets.logs.log import Log


def verify(
    sources: Sequence[Path | Recording],
    design: Design,
    *,
    options: ReadOptions | None = None,
    engine: str | None = None,
    stalls: bool = False,
    vcd: Path | None = None,
    force: bool = False,
) -> Verification:
    """A source is a recording, or a labelled set (a folder, or its manifest.csv).

    The `cnn` core gets each recording's image, and the `classifier` core all of its samples.
    """
    reading = SourceOptions(recordings=options)
    return verify_sources(sources, design, reading, engine=engine, stalls=stalls, vcd=vcd, force=force)


def on_recorded_supply(
    design: ClassifierDesign, path: Path, supply: Supply, options: ReadOptions | None = None
) -> ClassifierDesign:
    """The core that `monitor` would run on this recording of that supply."""
    from ..datasets.waveforms.pieces import open_recording

    recording = open_recording(path, options or ReadOptions(), design.model.settings, supply)
    return replace(design, installation=recording.installation)


def verify_logs(
    sources: Sequence["Path | Log"],
    design: Design,
    *,
    hints: Hints | None = None,
    windows: int | None = None,
    engine: str | None = None,
    stalls: bool = False,
    vcd: Path | None = None,
    force: bool = False,
) -> Verification:
    """Runs the `disaggregator` core on up to `windows` (4) windows, spread evenly over each meter log."""
    reading = SourceOptions(logs=hints, windows=windows)
    return verify_sources(sources, design, reading, engine=engine, stalls=stalls, vcd=vcd, force=force)


def verify_sources(
    sources: Sequence[object],
    design: Design,
    options: SourceOptions,
    *,
    engine: str | None = None,
    stalls: bool = False,
    vcd: Path | None = None,
    force: bool = False,
) -> Verification:
    """Verifies any core, on whatever sources it reads.

    Without `engine`, a long run is on CXXRTL if there is a compiler. With `stalls`, only values are compared.
    """
    backend = design.backend
    if not sources:
        raise InputError(f"name at least one {backend.source}")
    if vcd:
        check_writable(vcd, overwrite=force)
    with progress("reading"):
        inputs = backend.read_inputs(sources, options)
    count = len(inputs)
    if count == 1 and not design.identity.spec.takes_samples:
        inputs *= 2  # it takes two frames to measure the interval between them
    runs = design.runs()
    cycles = len(inputs) * runs.latency
    is_long = count >= backend.worth_compiling or is_worth_compiling(cycles, trace=vcd is not None)
    engine = engine or ("cxxrtl" if is_long and has_compiler() else "amaranth")
    simulation, rng = Simulation(runs, engine), np.random.default_rng(0) if stalls else None
    with progress("verifying", len(inputs)) as activity, replacing(vcd) if vcd else nullcontext() as waveform:
        return replace(
            simulation.verify(inputs, stalls=rng, vcd=waveform, on_input=activity.advance), compared=count
        )
