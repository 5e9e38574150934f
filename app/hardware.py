"""`verilog` and `synth`: a design as hardware."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..board import ecp5
from ..board.synthesis import Synthesis, synthesise
from ..datasets.examples import simulated_inputs
from ..datasets.simulated.appliances import CIRCUITS
from ..datasets.simulated.mains import example_mains
from ..datasets.simulated.sensor import simulate
from ..golden.arith.softmax import PROBABILITY_FRACTION
from ..golden.branch import IMAGE
from ..golden.files import json_bytes, write_files
from ..golden.frontend.settings import DEFAULT_RATE
from ..golden.header import HEADER_NAME, c_header
from ..golden.integers import Integers
from ..golden.model import Model
from ..golden.plan.classifier.timing import classifier_schedule
from ..golden.plan.cnn.timing import schedule
from ..golden.plan.transformer.area import packed_dsps
from ..golden.plan.transformer.plan import BUS_BYTES
from ..golden.plan.transformer.timing import TransformerSchedule
from ..golden.registers import CALIBRATION
from ..golden.transformer.estimate import as_readings
from ..golden.transformer.parameters import burst_bytes, weight_image
from ..hdl.bus.axis import AxiTop
from ..hdl.bus.reader import AxiReader
from ..hdl.export import for_any_simulator, to_verilog
from ..hdl.transformer.core import Disaggregator
from ..sim.testbench import image_name, verilog_testbench
from .design import CNN, AnyDesign, Design, TransformerDesign
from .planning import predicted
from .verification import samples_of

_BENCH_IMAGES, _BENCH_WINDOWS = 6, 2
_BENCH_APPLIANCES = ("Fridge", "Laptop")


class _Export(NamedTuple):
    """What differs between the cores' files."""

    description: dict[str, Any]
    bench_inputs: Sequence[Any]


def verilog(
    design: AnyDesign, output: Path, *, rate: float = DEFAULT_RATE, force: bool = False
) -> list[Path]:
    """Writes the core, its test bench, a C header, and a description that also serves as a plan file.

    `rate` and the design's settings give the `classifier` core's registers their values after a reset.
    A core that streams its weights also gets their image.
    """
    files = verilog_files(design, output, rate)
    write_files(files, overwrite=force)
    return list(files)


def verilog_files(design: AnyDesign, folder: Path, rate: float = DEFAULT_RATE) -> dict[Path, bytes]:
    runs, rng, identity = design.runs(), np.random.default_rng(0), design.identity
    if isinstance(design, TransformerDesign):
        names = {"appliances": [each.name for each in design.model.appliances]}
        own, inputs = _disaggregator_export(design, rng)
    else:
        names = {"classes": design.model.classes}
        own, inputs = (
            _cnn_export(design, rng) if design.core == CNN else _classifier_export(design, rng, rate)
        )
    description = asdict(design.plan) | names | {"shape_id": identity.shape, "predicted_cycles": runs.latency}
    top = core_top(design, rate)
    bench = verilog_testbench(top, design.top, next(runs.runs(inputs)), image_bytes=identity.image_bytes)
    return {
        folder / f"{design.top}.v": for_any_simulator(to_verilog(top, design.top)).encode(),
        folder / f"{design.top}.json": json_bytes(description | own),
        **image_files(design, folder),
        folder / HEADER_NAME: c_header().encode(),
        folder / "tb" / f"{design.top}_tb.v": bench.encode(),
    }


def image_files(design: AnyDesign, folder: Path) -> dict[Path, bytes]:
    """The weight image, if the core reads one."""
    if isinstance(design, TransformerDesign) and design.plan.streamed:
        return {folder / image_name(design.top): weight_image(design.model.network)}
    return {}


def synth(design: AnyDesign) -> Synthesis:
    """Measures the exported top. Its weights can be loaded, so none is folded into a constant."""
    return synthesise(core_verilog(design), design.top)


def route(design: AnyDesign) -> ecp5.RoutedCore:
    """Places and routes the exported top for the ECP5 85F."""
    # Two products in one DSP48E1 take two multipliers there.
    packed = packed_dsps(design.program) if isinstance(design, TransformerDesign) else 0
    ecp5.check_multipliers(predicted(design).dsp + packed)
    return ecp5.route(core_verilog(design), design.top)


def core_verilog(design: AnyDesign) -> str:
    return to_verilog(core_top(design), design.top)


def core_top(design: AnyDesign, rate: float = DEFAULT_RATE) -> AxiTop:
    """The core with its AXI ports, as it is exported."""
    if isinstance(design, TransformerDesign):
        beats = burst_bytes(design.model.network) // BUS_BYTES
        core = Disaggregator(design.program)
        return AxiTop(core, design.identity, reader=AxiReader(beats=beats) if design.plan.streamed else None)
    calibration = None if design.core == CNN else design.model.settings.registers(rate)
    return AxiTop(design.runs().core(), design.identity, calibration=calibration)


def _cnn_export(design: Design, rng: np.random.Generator) -> _Export:
    interval = schedule(design.model.network, design.plan).interval
    return _Export({"interval_cycles": interval}, _telling_images(design.model, rng))


def _classifier_export(design: Design, rng: np.random.Generator, rate: float) -> _Export:
    settings = design.model.settings
    registers = settings.registers(rate)
    description = {
        "interval_cycles": classifier_schedule(design.model, design.plan).sample_spacing(registers),
        "settings": {"rate": rate, **asdict(settings)},
        "registers": {
            each.name: {"address": each.address, "value": getattr(registers, each.name)}
            for each in CALIBRATION
        },
    }
    recordings = (simulate(name, rng, periods=registers.periods + 2, rate=rate) for name in _BENCH_APPLIANCES)
    return _Export(description, [samples_of(recording, settings) for recording in recordings])


def _disaggregator_export(design: TransformerDesign, rng: np.random.Generator) -> _Export:
    network = design.model.network
    description = {
        "interval_cycles": TransformerSchedule(design.program).interval,
        "settings": {"window": network.shape.window, "stride": design.model.stride},
    }
    windows = [as_readings(example_mains(network.shape.window, rng)) for _ in range(_BENCH_WINDOWS)]
    return _Export(description, [window.astype(np.int64) for window in windows])


def _telling_images(model: Model, rng: np.random.Generator) -> list[Integers]:
    """Those that show the most weights of the last layer: an active input, and a class not saturated."""
    size, network = model.settings.image_size, model.network
    settings = replace(model.settings, periods=2)
    shapes = np.concatenate([simulated_inputs(name, 2, settings, rng)[IMAGE] for name in CIRCUITS])
    noise = [rng.integers(0, level, (size, size)) for level in (8, 16, 32, 64, 128) for _ in range(8)]
    images = np.concatenate([shapes, shapes // 4, noise])
    *_, active, _, probabilities = (
        values.reshape(len(images), -1) for values in network.trace(images).values()
    )
    telling = (probabilities > 8) & (probabilities < 2**PROBABILITY_FRACTION - 8)
    shown = (active != 0)[:, :, None] & telling[:, None]
    chosen = []
    for _ in range(_BENCH_IMAGES):
        best = int(np.argmax(shown.sum(axis=(1, 2))))
        chosen.append(images[best])
        shown &= ~shown[best]
    return chosen
