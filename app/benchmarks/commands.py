"""What each command costs its user, through the real command line, on a small input and on a large one.

`flash` and `download` are left out, since they only wait for a board and for a network.
"""

import gzip
import json
import os
import shlex
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from ...golden.errors import ToolError
from ...golden.progress import counted
from .figures import Figure

_MODELS = Path(__file__).parents[2] / "golden" / "models"
_REPEATS = 20  # of the recording of half a minute, in the long one
_BOTH_CORES = "--core classifier --core disaggregator"
# They run in this order, and share a cache that starts empty. Training is cut short, to show its fixed costs.
CASES = {
    "--help": "--help",
    "demo": "demo -o demo",
    "classify, 24 periods": "classify {recording} --rate 30720",
    "classify, 10 minutes": "classify long.csv --rate 10000",
    "monitor, 30 seconds": "monitor {switching} --rate 10000",
    "monitor, 10 minutes": "monitor long.csv --rate 10000 --report monitor.html",
    "devices teach, 24 periods": "devices teach Car {recording} --rate 30720 --state home.json",
    "devices list": "devices list --state home.json",
    "disaggregate, a day": "disaggregate {day} -o day.csv",
    "disaggregate, 36 days": "disaggregate {month} -o month.csv",
    "verify cnn, a recording": "verify {recording} --rate 30720",
    "verify cnn, a recording, with --vcd": "verify {recording} --rate 30720 --vcd run.vcd",
    "verify cnn, a recording, on the small profile": "verify {recording} --rate 30720 --profile small",
    "verify cnn, a set, compiling first": "verify {set}",
    "verify classifier, a recording, compiling first": "verify {recording} --rate 30720 --core classifier",
    "verify classifier, a recording": "verify {recording} --rate 30720 --core classifier",
    "verify classifier, 30 seconds": "verify {switching} --rate 10000 --core classifier",
    "verify disaggregator, a window, compiling first": "verify {day} --core disaggregator --windows 1",
    "verify disaggregator, 8 windows": "verify {month} --core disaggregator --windows 8",
    "verilog cnn": "verilog --core cnn --profile small -o cnn",
    "verilog disaggregator": "verilog --core disaggregator -o disaggregator",
    "plan cnn": "plan --core cnn --part xc7z010 -o cnn.json",
    "plan classifier": "plan --core classifier --part xc7z020 -o classifier.json",
    "plan disaggregator": "plan --core disaggregator --part xc7z020 -o disaggregator.json",
    "build, one core": "build --board pynq-z2 --no-run -o one",
    "build, two cores": f"build --board pynq-z2 {_BOTH_CORES} --no-run -o two",
    "synth cnn": "synth --core cnn --profile small",
    "synth classifier": "synth --core classifier",
    "evaluate, a set": "evaluate {set}",
    "evaluate, a day": "evaluate {day}",
    "evaluate, 36 days": "evaluate {month}",
    "quantize classifier": "quantize {classifier} --data {set} -o classifier.safetensors",
    "quantize disaggregator": "quantize {disaggregator} --data {month} -o disaggregator.safetensors",
    "train classifier, 2 epochs": "train classifier {set} --epochs 2 -o trained.safetensors",
    "train disaggregator, 10 steps": "train disaggregator {month} --steps 10 -o stepped.safetensors",
    "crossval classifier, 2 epochs": "crossval classifier {set} --epochs 2",
    "crossval disaggregator, 10 steps": "crossval disaggregator {laboratory} --steps 10",
}
# Linux counts a parent's peak memory as its child's too, so the command is started from this small process.
_LAUNCHER = """
import json, os, subprocess, sys
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(json.dumps([status, usage.ru_utime + usage.ru_stime, usage.ru_maxrss]))
"""


class Usage(NamedTuple):
    cpu_seconds: float  # of the command and of the tools that it ran
    peak_megabytes: float  # of the largest of those processes


def figures(more: Path, names: Sequence[str] = tuple(CASES)) -> Iterator[Figure]:
    """`more` holds recordings and logs that neither the models nor the code were tuned to. It needs POSIX."""
    inputs = {
        "set": more / "waveforms",
        "recording": more / "waveforms/evcpw/ev-hyundai-ioniq-5_00.csv.gz",
        "switching": more / "events/microwave2_0212_1400.csv.gz",
        "day": more / "power/ukdale_6s/house_1_2014-12-07.csv.gz",
        "month": more / "power/ukdale_6s/house_1_2015-02-23_36_days.csv.gz",
        "laboratory": more / "power/lab",
        **{kind: _MODELS / f"{kind}.safetensors" for kind in ("classifier", "disaggregator")},
    }
    paths = {name: path.resolve() for name, path in inputs.items()}
    with TemporaryDirectory() as scratch:
        header, _, rows = gzip.decompress(paths["switching"].read_bytes()).partition(b"\n")
        Path(scratch, "long.csv").write_bytes(header + b"\n" + rows * _REPEATS)
        for name in counted(names, "timing the commands"):
            usage = measured([word.format(**paths) for word in shlex.split(CASES[name])], Path(scratch))
            yield Figure(f"{name}: CPU seconds", usage.cpu_seconds, "timed")
            yield Figure(f"{name}: peak memory, MB", usage.peak_megabytes, "timed")


def measured(arguments: Sequence[str], folder: Path) -> Usage:
    """Runs one command in `folder`, which also holds its cache."""
    done = subprocess.run(
        [sys.executable, "-S", "-c", _LAUNCHER, sys.executable, "-m", "nilm_fpga.app.cli", *arguments],
        cwd=folder,
        env=os.environ | {"NILM_FPGA_CACHE": str(folder / "cache")},
        capture_output=True,
        text=True,
        check=True,
    )
    status, seconds, peak = json.loads(done.stdout)
    if status:
        raise ToolError(f"`{shlex.join(arguments)}` failed: {done.stderr.strip()[-500:]}")
    return Usage(seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e6)
