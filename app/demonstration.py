"""`demo`: classifies a simulated recording, verifies the RTL on it, and exports Verilog."""

import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..datasets.simulated.sensor import simulate
from ..datasets.waveforms.recording import Recording
from ..golden.files import write_files
from ..golden.identity import CNN
from ..golden.progress import progress
from ..sim.verify import Verification
from .classification import Classified, classify
from .design import Design
from .hardware import verilog_files
from .reports.pictures import classification_picture
from .support.recordings import read_stretch
from .verification import verify

APPLIANCE = "Microwave"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Demonstration:
    simulated: str
    classified: Classified
    verification: Verification
    files: list[Path]


@progress("demo")
def demo(output: Path, *, force: bool = False) -> Demonstration:
    design = Design.of(CNN)
    recording = simulate(APPLIANCE, np.random.default_rng(0))
    classified = classify(recording, design)
    log.info("simulating the RTL and writing Verilog")
    # The export mostly waits for Yosys, above all on a first run, so it runs beside the simulation.
    with ThreadPoolExecutor(1) as pool:
        exporting = pool.submit(verilog_files, design, output)
        verification = verify([recording], design, engine="amaranth")
        files = exporting.result()
    files[output / "simulated.csv"] = _csv(recording)
    files[output / "simulated.png"] = classification_picture(
        f"Simulated {APPLIANCE}",
        read_stretch(recording, design.model.settings),
        design.model.settings,
        classified.probabilities,
    )
    write_files(files, overwrite=force)
    return Demonstration(APPLIANCE, classified, verification, list(files))


def _csv(recording: Recording) -> bytes:
    samples = enumerate(zip(recording.voltage, recording.current, strict=True))
    rows = (f"{n / recording.rate:.7f},{volts:.3f},{amperes:.5f}\n" for n, (volts, amperes) in samples)
    return "".join(["time,voltage,current\n", *rows]).encode()
