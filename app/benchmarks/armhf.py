"""Runs the board's code under an emulated 32-bit ARM Python, and compares its results with this host's."""

import io
import json
import shutil
import subprocess
from dataclasses import asdict
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ...board.driver import checksums, example, trials
from ...datasets.simulated.mains import example_mains
from ...datasets.simulated.sensor import simulate
from ...datasets.waveforms.appliances import APPLIANCES
from ...golden.errors import ToolError
from ...golden.files import write_files
from ...golden.identity import CLASSIFIER, DISAGGREGATOR
from ...golden.model import load_model, model_file
from ...golden.transformer.model import disaggregator_file, load_disaggregator
from ..pynq.sources import sources_of
from .figures import Figure, Task

# A rate that is upsampled, the default, the one that gives the largest sums, and one that is downsampled.
_RATES = (3_200, 10_000, 50_000, 100_000)
_PYTHON = "usr/bin/python3"
_LIBRARIES = "usr/lib/arm-linux-gnueabihf"
_TIMEOUT_S = 1800


def tasks(root: Path) -> list[Task]:
    """`root` holds Debian's armhf python3-numpy, unpacked."""
    if not (qemu := shutil.which("qemu-arm") or shutil.which("qemu-arm-static")):
        raise ToolError("the part armhf needs qemu-arm on PATH; in Debian, install qemu-user")
    if not (root / _PYTHON).exists():
        raise ToolError(f"{root} has no {_PYTHON}; `make build/armhf` unpacks one")
    return [Task("run the board's code on 32-bit ARM", 1, lambda: _figures(qemu, root.absolute()))]


def _figures(qemu: str, root: Path) -> list[Figure]:
    with TemporaryDirectory() as scratch:
        write_files({Path(scratch, name): data for name, data in _files().items()}, overwrite=False)
        here = checksums.checksums(Path(scratch))
        there = _on_arm(qemu, root, scratch)
    wrong = [name for name, found in here.items() if isinstance(found, str) or there[name] != found]
    note = "; ".join(f"{name}: {there[name]}" for name in wrong)
    return [
        Figure("32-bit ARM: results compared", len(here), "emulated"),
        Figure("32-bit ARM: results that fail or differ", len(wrong), "emulated", at_most=0, note=note),
    ]


def _files() -> dict[str, bytes]:
    rng, disaggregator = np.random.default_rng(0), load_disaggregator()
    np.save(mains := io.BytesIO(), example_mains(3 * disaggregator.network.shape.window // 2, rng))
    files = {
        example.model_name(CLASSIFIER): model_file(load_model()),
        example.model_name(DISAGGREGATOR): disaggregator_file(disaggregator),
        trials.MAINS: mains.getvalue(),
    }
    for appliance, rate in zip(APPLIANCES, cycle(_RATES)):
        np.savez(archive := io.BytesIO(), **asdict(simulate(appliance, rng, rate=rate)))
        files[f"{appliance} at {rate} Hz.npz"] = archive.getvalue()
    return files | sources_of(checksums.__name__)


def _on_arm(qemu: str, root: Path, folder: str) -> dict[str, int | str]:
    # No installer has run in the root, so nothing has told its loader where BLAS and LAPACK are.
    libraries = ":".join(str(root / _LIBRARIES / name) for name in ("", "blas", "lapack"))
    guest = {"LD_LIBRARY_PATH": libraries, "PYTHONHOME": root / "usr"}
    settings = [word for name, value in guest.items() for word in ("-E", f"{name}={value}")]
    command = [qemu, "-L", root, *settings, root / _PYTHON, "-s", "-m", checksums.__name__, "."]
    try:
        done = subprocess.run(command, cwd=folder, env={}, capture_output=True, text=True, timeout=_TIMEOUT_S)
    except subprocess.TimeoutExpired:
        raise ToolError(f"the armhf Python did not finish in {_TIMEOUT_S} s") from None
    if done.returncode:
        raise ToolError(
            f"the armhf Python failed with status {done.returncode}: {done.stderr.strip()[-500:]}"
        )
    return json.loads(done.stdout)
