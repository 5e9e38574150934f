"""`run.py`: classifies a recording, or disaggregates a house's readings, on each core of the bitstream."""

import argparse
import json
from pathlib import Path
from typing import Any

from ...golden.console import reporting_failures
from ...golden.errors import InputError
from ...golden.identity import core_spec, models_by_kind
from .board import Board
from .drivers import DRIVERS, driver_for
from .trials import Trial

BITSTREAM, EXPECTED = "nilm.bit", "expected.json"


def model_name(core: str) -> str:
    return f"{core}.safetensors"


def main(folder: Path) -> int:
    """The exit status: 0 done, 1 a result differs from the golden model's, 2 bad input or a fault."""
    parser = argparse.ArgumentParser(
        description="Runs each core of the bitstream. "
        "Without arguments, simulated input is checked against the golden model's result."
    )
    actions = {
        trial: parser.add_argument(
            trial.argument, nargs=None if trial.argument.startswith("-") else "?", type=Path, help=trial.help
        )
        for trial in dict.fromkeys(driver.trial for driver in DRIVERS.values())
    }
    parser.add_argument(
        "--model", type=Path, action="append", help="another model file of the same shape, once for each kind"
    )
    options = parser.parse_args()
    given = {trial: path for trial, action in actions.items() if (path := getattr(options, action.dest))}
    with reporting_failures():
        return _run(folder, given, options.model or [])


def _run(folder: Path, given: dict[Trial, Path], model_paths: list[Path]) -> int:
    """`given` holds the user's own inputs. If there are any, only the cores that take them are run."""
    expectations = _expectations(folder / EXPECTED)
    trials = {name: driver_for(name).trial for name in expectations}
    models = models_by_kind(model_paths, list(expectations))
    missing = {name for name, driver in DRIVERS.items() if driver.trial in given.keys() - trials.values()}
    if missing:
        raise InputError(f"this bitstream has no {min(missing)} core; build it with `--core {min(missing)}`")
    paths = given or {trial: folder / trial.bundled for trial in trials.values()}
    inputs = {trial: trial.read(path) for trial, path in paths.items()}
    status = 0
    with Board(folder / BITSTREAM) as board:
        for name, expected in expectations.items():
            if (trial := trials[name]) not in inputs:
                continue
            core, kind = board.core(name), core_spec(name).kind
            lines, found = trial.run(core, models.get(kind, folder / model_name(name)), inputs[trial])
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
