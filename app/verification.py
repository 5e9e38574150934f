"""`verify`: RTL beside the golden model, on the user's recordings or meter logs."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from ..datasets.logs.log import Log
from ..datasets.logs.read import Hints, read_log
from ..datasets.waveforms.adc import digitise
from ..datasets.waveforms.labelled import MANIFEST, read_labelled_set
from ..datasets.waveforms.read import ReadOptions
from ..datasets.waveforms.recording import Recording
from ..golden.errors import InputError
from ..golden.files import check_writable, replacing
from ..golden.frontend.image import draw
from ..golden.frontend.settings import Settings
from ..golden.frontend.windows import MainsWindow, windows
from ..golden.house.settings import Watch, registers_for
from ..golden.integers import Integers
from ..golden.transformer.estimate import every_window
from ..sim.classifier import Samples
from ..sim.cxxrtl import has_compiler
from ..sim.verify import Runs, Simulation, Verification
from .classification import as_recording, read_stretch
from .design import CNN, Design, TransformerDesign
from .support.progress import progress

WINDOWS = 4  # of a meter log, by default; each takes some seconds
_WORTH_COMPILING = 16  # images; a recording on the classifier core always is

log = logging.getLogger(__name__)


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

    The `cnn` core gets each recording's image, and the `classifier` core all of its samples. Without
    `engine`, a long run is on CXXRTL if there is a compiler. With `stalls`, only values are compared.
    """
    if not sources:
        raise InputError("name at least one recording")
    if vcd:
        check_writable(vcd, overwrite=force)
    prepare = image_of if design.core == CNN else partial(samples_of, watch=design.watch)
    inputs = []
    for source, own, is_listed in _recordings(sources, options):
        try:
            inputs.append(prepare(source, design.model.settings, own))
        except InputError as error:
            if not is_listed:
                raise
            log.warning("left out: %s", error)
    if not inputs:
        raise InputError("no recording of the set can be used")
    if not any(
        not isinstance(each, Samples) or any(isinstance(w, MainsWindow) for w in windows(*each))
        for each in inputs
    ):
        raise InputError(
            f"no recording holds a window of {design.model.settings.periods} periods; give fewer --periods"
        )
    count, is_long = len(inputs), design.core != CNN or len(inputs) >= _WORTH_COMPILING
    if design.core == CNN and count == 1:
        inputs *= 2  # an interval lies between two images
    return replace(_run(design.runs(), inputs, engine or _quicker(is_long), stalls, vcd), compared=count)


def verify_logs(
    sources: Sequence[Path | Log],
    design: TransformerDesign,
    *,
    hints: Hints | None = None,
    windows: int = WINDOWS,
    engine: str | None = None,
    stalls: bool = False,
    vcd: Path | None = None,
    force: bool = False,
) -> Verification:
    """Runs the `disaggregator` core on up to `windows` windows of each meter log, spread evenly over it."""
    if not sources:
        raise InputError("name at least one meter log")
    if vcd:
        check_writable(vcd, overwrite=force)
    inputs = []
    for source in sources:
        readings = source if isinstance(source, Log) else read_log(source, hints or Hints())
        found = every_window(readings.mains, design.model.network.shape.window)
        inputs += list(
            found[np.linspace(0, len(found) - 1, min(windows, len(found)), dtype=int)].astype(np.int64)
        )
    count = len(inputs)
    # An interval lies between two windows.
    result = _run(design.runs(), inputs * (2 if count == 1 else 1), engine or _quicker(True), stalls, vcd)
    return replace(result, compared=count)


def _quicker(is_long: bool) -> str:
    return "cxxrtl" if is_long and has_compiler() else "amaranth"


def _run(runs: Runs, inputs: Sequence[object], engine: str, stalls: bool, vcd: Path | None) -> Verification:
    simulation, jolts = Simulation(runs, engine), np.random.default_rng(0) if stalls else None
    with progress("verifying", len(inputs)) as advance, replacing(vcd) if vcd else nullcontext() as waveform:
        return simulation.verify(inputs, stalls=jolts, vcd=waveform, on_input=advance)


def _recordings(
    sources: Sequence[Path | Recording], options: ReadOptions | None
) -> Iterator[tuple[Path | Recording, ReadOptions | None, bool]]:
    """Each with its options, and whether it is one of a labelled set."""
    for source in sources:
        if not (isinstance(source, Path) and (source.is_dir() or source.name.lower() == MANIFEST)):
            yield source, options, False
        elif options not in (None, ReadOptions()):
            raise InputError(f"{source} is a labelled set, whose manifest gives the rate, columns and scales")
        else:
            yield from ((item.path, item.options, True) for item in read_labelled_set(source))


def image_of(source: Path | Recording, settings: Settings, options: ReadOptions | None) -> Integers:
    window = read_stretch(source, settings, options).window
    return draw(window.voltage, window.current, settings.image_size)


def samples_of(
    source: Path | Recording,
    settings: Settings,
    options: ReadOptions | None = None,
    watch: Watch | None = None,
) -> Samples:
    codes = digitise(as_recording(source, options), settings)
    return Samples(codes.voltage, codes.current, registers_for(settings, codes.rate, watch))
