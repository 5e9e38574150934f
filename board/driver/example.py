"""`run.py`: classifies a recording, or disaggregates a house's readings, on each core of the bitstream."""

import argparse
import json
import time
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...datasets.waveforms.recording import Recording
from ...golden.console import reporting_failures
from ...golden.errors import InputError
from ...golden.identity import CLASSIFIER, DISAGGREGATOR, kind_for, models_by_kind
from ...golden.integers import Integers
from ...golden.transformer.estimate import estimate
from ...golden.transformer.model import Disaggregator, load_disaggregator
from ...golden.transformer.windows import Engine
from .board import Board
from .core import Core
from .disaggregator import DisaggregatorCore
from .mains import read_npy
from .recordings import read_npz

BITSTREAM, RECORDING, MAINS, EXPECTED = "nilm.bit", "recording.npz", "mains.npy", "expected.json"

Lines = dict[str, str]


def model_name(core: str) -> str:
    return f"{core}.safetensors"


def main(folder: Path) -> int:
    """The exit status: 0 done, 1 a result differs from the golden model's, 2 bad input or a fault."""
    parser = argparse.ArgumentParser(
        description="Runs each core of the bitstream. "
        "Without arguments, simulated input is checked against the golden model's result."
    )
    parser.add_argument(
        "recording",
        nargs="?",
        type=Path,
        help="to classify: an .npz file with `voltage` in volts, `current` in amperes and `rate` in hertz",
    )
    parser.add_argument("--mains", type=Path, help="to disaggregate: an .npy file of watts, 6 s apart")
    parser.add_argument(
        "--model", type=Path, action="append", help="another model file of the same shape, once for each kind"
    )
    options = parser.parse_args()
    given = {CLASSIFIER: options.recording, DISAGGREGATOR: options.mains}
    with reporting_failures():
        return _run(folder, {kind: path for kind, path in given.items() if path}, options.model or [])


def disaggregation_summary(
    mains: NDArray[np.float64], model: Disaggregator, engine: Engine
) -> dict[str, Any]:
    """Each appliance's energy, and a checksum of every answer that the engine gave."""
    checksum = 0

    def summed(windows: Integers) -> Integers:
        nonlocal checksum
        answers = engine(windows)
        checksum = zlib.crc32(answers.astype("<i2").tobytes(), checksum)
        return answers

    energies = zip(model.appliances, estimate(mains, model, summed).kwh, strict=True)
    return {"kwh": {appliance.name: kwh for appliance, kwh in energies}, "crc32": checksum}


def _run(folder: Path, given: dict[str, Path], model_paths: list[Path]) -> int:
    """`given` has the user's input for each kind of model. If it has any, the other cores rest."""
    expectations = _expectations(folder / EXPECTED)
    models, kinds = models_by_kind(model_paths, list(expectations)), set(map(kind_for, expectations))
    if missing := given.keys() - kinds:
        raise InputError(f"this bitstream has no {min(missing)} core; build it with `--core {min(missing)}`")
    readers = {CLASSIFIER: (read_npz, RECORDING), DISAGGREGATOR: (read_npy, MAINS)}
    inputs: dict[str, Any] = {
        kind: read(given.get(kind, folder / own))
        for kind, (read, own) in readers.items()
        if kind in (given or kinds)
    }
    status = 0
    with Board(folder / BITSTREAM) as board:
        for name, expected in expectations.items():
            if (kind := kind_for(name)) not in inputs:
                continue
            core, model = board.core(name), models.get(kind, folder / model_name(name))
            if isinstance(core, Core):
                lines, found = _classify(core, model, inputs[kind])
            else:
                lines, found = _disaggregate(core, model, inputs[kind])
            lines["clock"] = f"{core.measure_clock() / 1e6:.1f} MHz, timed for {board.timed_mhz:.1f}"
            lines["counters"] = ", ".join(f"{counter} {count}" for counter, count in core.counters().items())
            if not given and kind not in models:
                lines["check"] = "PASS" if found == expected else f"FAIL: expected {expected}, found {found}"
                status |= found != expected
            print(name, *(f"  {key:<10} {text}" for key, text in lines.items() if text), sep="\n")
    return status


def _expectations(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError):
        raise InputError(f"{path} is damaged; copy the folder again") from None


def _classify(core: Core, model: Path, recording: Recording) -> tuple[Lines, Any]:
    core.load(model)
    start = time.perf_counter()
    answer = core.classify(recording)
    taken, likeliest = _since(start), max(answer.probabilities, key=answer.probabilities.__getitem__)
    lines = {
        "appliance": answer.appliance,
        "likeliest": f"{likeliest}, {answer.probabilities[likeliest]:.1%}",
        "meter": ", ".join(f"{name} {value:.4g}" for name, value in answer.meter.items()),
        "time": taken,
    }
    return lines, json.loads(json.dumps(asdict(answer.result)))


def _disaggregate(core: DisaggregatorCore, path: Path, mains: NDArray[np.float64]) -> tuple[Lines, Any]:
    core.load(model := load_disaggregator(path))
    start = time.perf_counter()
    found = disaggregation_summary(mains, model, core.run)
    energies = ", ".join(f"{name} {kwh:.3f} kWh" for name, kwh in found["kwh"].items())
    return {"readings": f"{len(mains):,}", "energy": energies, "time": _since(start)}, found


def _since(start: float) -> str:
    return f"{(time.perf_counter() - start) * 1e3:.1f} ms, with the processor's share"
