"""The folder that a user copies to a PYNQ board, and runs there with nothing to install."""

import io
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from ...board.driver import example
from ...datasets.simulated.mains import example_mains
from ...datasets.simulated.sensor import simulate
from ...datasets.waveforms.recording import Recording
from ...datasets.waveforms.stretch import steady_stretch
from ...golden.classifier.classifier import analyse
from ...golden.files import json_bytes
from ...golden.frontend.image import draw
from ...golden.frontend.settings import CODE, DEFAULT_RATE, Settings
from ...golden.header import HEADER_NAME, c_header
from ...golden.model import model_file
from ...golden.packets import Flags, Result
from ...golden.transformer.model import disaggregator_file
from ..design import CNN, AnyDesign, Design, TransformerDesign
from ..hardware import image_files
from .sources import sources_of

_APPLIANCE = "Fridge"
_WINDOWS = 2  # in the length of the example's log
_HEADROOM = 0.8  # of a converter's range

_LAUNCHER = f'''"""Runs the cores on the board. See `python3 run.py --help`."""

import sys
from pathlib import Path

# The driver cannot even be imported by an older Python.
if sys.version_info < (3, 10):
    print(
        "error: the driver needs Python 3.10, and this is %d.%d. " % sys.version_info[:2]
        + "PYNQ 2.7 and earlier are too old; put PYNQ 3.0 or later on the board's card",
        file=sys.stderr,
    )
    sys.exit(2)

from {example.__name__} import main

sys.exit(main(Path(__file__).resolve().parent))
'''


def pynq_files(designs: Sequence[AnyDesign], folder: Path, rate: float = DEFAULT_RATE) -> dict[Path, bytes]:
    """All that belongs in `folder`, which is DIR/pynq, but the bitstream and its .hwh file."""
    files: dict[str | Path, bytes] = {"run.py": _LAUNCHER.encode(), HEADER_NAME: c_header().encode()}
    expected = {}
    if classifiers := [design for design in designs if isinstance(design, Design)]:
        recording = _recording([design.model.settings for design in classifiers], rate)
        np.savez(archive := io.BytesIO(), **asdict(recording))
        files[example.RECORDING] = archive.getvalue()
        for design in classifiers:
            files[example.model_name(design.core)] = model_file(design.model)
            expected[design.core] = asdict(expected_result(design, recording))
    for design in designs:
        if isinstance(design, TransformerDesign):
            model = design.model
            mains = example_mains(_WINDOWS * model.network.shape.window, np.random.default_rng(0))
            np.save(array := io.BytesIO(), mains)
            files |= {
                example.MAINS: array.getvalue(),
                example.model_name(design.core): disaggregator_file(model),
            }
            files |= image_files(design, Path())
            expected[design.core] = example.disaggregation_summary(mains, model, model.network)
    files |= {example.EXPECTED: json_bytes(expected), **sources_of(example.__name__)}
    return {folder / name: content for name, content in files.items()}


def expected_result(design: Design, recording: Recording) -> Result:
    """What the golden model makes of the stretch that the driver's `classify` sends."""
    model = design.model
    stretch = steady_stretch(recording, model.settings)
    if design.core != CNN:
        return analyse(model, stretch.window, stretch.registers).result()
    image = draw(stretch.window.voltage, stretch.window.current, model.settings.image_size)
    winners, probabilities, _ = model.network(image[None])
    return Result(0, Flags(0), int(winners[0]), tuple(probabilities[0].tolist()))


def _recording(sensors: Sequence[Settings], rate: float) -> Recording:
    """Scaled so that every sensor can take it, and none sees it as no load."""
    periods = max(settings.periods for settings in sensors) + 3
    recording = simulate(_APPLIANCE, np.random.default_rng(0), periods=periods, rate=rate)
    watts = abs(np.mean(recording.voltage * recording.current))
    gain = max(1, *(4 * settings.no_load_watts / watts for settings in sensors))

    def fitted(wave: np.ndarray, unit: float) -> np.ndarray:
        return wave * min(1, _HEADROOM * CODE.max * unit / np.abs(wave).max())

    return Recording(
        fitted(recording.voltage, min(settings.volts_per_code for settings in sensors)),
        fitted(recording.current * gain, min(settings.amperes_per_code for settings in sensors)),
        recording.rate,
    )
