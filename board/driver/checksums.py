"""Checksums of all that the board's code computes, to compare one processor with another.

`python3 -m nilm_fpga.board.driver.checksums FOLDER` prints them as JSON. The folder holds the two kinds of
model, a house's readings and any .npz recordings, under the names that `run.py` uses.
"""

import json
import sys
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from ...datasets.waveforms.adc import digitise
from ...datasets.waveforms.stretch import steady_stretch
from ...golden import registers
from ...golden.classifier.classifier import analyse
from ...golden.frontend.windows import MainsWindow, windows
from ...golden.house.settings import Watch
from ...golden.house.watcher import Watcher
from ...golden.identity import CLASSIFIER, CORES, DISAGGREGATOR, Identity, loaded_bytes
from ...golden.model import Model, load_model
from ...golden.packets import read_packets
from ...golden.transformer.model import load_disaggregator
from ...golden.transformer.parameters import weight_image
from .answer import Answer
from .example import model_name
from .mains import read_npy
from .recordings import checked, read_npz
from .trials import MAINS, disaggregation_summary


def checksums(folder: Path) -> dict[str, int | str]:
    """A computation that fails gives its error in place of a checksum."""
    found: dict[str, int | str] = {}
    for name, compute in _computations(folder):
        try:
            found[name] = zlib.crc32(repr(compute()).encode())
        except Exception as error:
            found[name] = f"{type(error).__name__}: {error}"
    return found


def _computations(folder: Path) -> Iterator[tuple[str, Callable[[], object]]]:
    classifier = load_model(folder / model_name(CLASSIFIER))
    disaggregator = load_disaggregator(folder / model_name(DISAGGREGATOR))
    models = {CLASSIFIER: classifier, DISAGGREGATOR: disaggregator}
    for core, spec in CORES.items():
        if spec.kind in models:
            yield f"the identity of {core}", partial(Identity.of, core, models[spec.kind])
            yield f"the parameters of {core}", partial(loaded_bytes, core, models[spec.kind])
    yield "the streamed weights", partial(weight_image, disaggregator.network)
    mains = read_npy(folder / MAINS)
    yield "the disaggregation", partial(disaggregation_summary, mains, disaggregator, disaggregator.network)
    for path in sorted(folder.glob("*.npz")):
        yield f"classifying {path.stem}", partial(_classified, path, classifier)
        yield f"watching {path.stem}", partial(_watched, path, classifier)


def _classified(path: Path, model: Model) -> object:
    stretch = steady_stretch(checked(read_npz(path)), model.settings)
    result = analyse(model, stretch.window, stretch.registers).result()
    (decoded,) = read_packets(result.words().astype("<u4").tobytes())
    return registers.register_writes(stretch.registers), Answer.of(decoded, model.classes)


def _watched(path: Path, model: Model) -> object:
    settings, watcher = replace(model.settings, periods=2), Watcher()
    codes = digitise(read_npz(path), settings)
    calibration = Watch().registers(settings, codes.rate)
    found = windows(codes.voltage, codes.current, calibration)
    return [watcher(window, calibration)[1] for window in found if isinstance(window, MainsWindow)]


if __name__ == "__main__":
    print(json.dumps(checksums(Path(sys.argv[1]))))
