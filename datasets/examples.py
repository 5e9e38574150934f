"""What the networks see of measured and simulated appliances, all made by the golden front end."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from ..golden.branch import IMAGE, METER
from ..golden.errors import InputError
from ..golden.frontend.image import draw
from ..golden.frontend.settings import LEVEL_BITS, POINTS, Registers, Settings
from ..golden.frontend.windows import MainsWindow, oriented, windows
from ..golden.meter.meter import meter
from ..golden.progress import counted
from .features import ELSEWHERE_SHARE, Row, is_feature_table, read_feature_table, sensor_lead
from .simulated.circuits import STEPS
from .simulated.sensor import COARSE_SHARE, coarsened, measure, simulate
from .waveforms.adc import digitise
from .waveforms.labelled import Label, read_labelled_set
from .waveforms.recording import Recording
from .waveforms.stretch import Stretch, steady_stretch

Inputs = dict[str, NDArray[np.integer]]  # for each branch; in a batch, the first axis counts examples

_SIZE_SPREAD = 0.3  # a sensor's gain error, or a larger or smaller appliance of the kind

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Example:
    label: Label
    origin: Stretch | Row | None  # None where the recording was refused; that counts as a wrong answer
    inputs: Inputs  # a table's row has no image


def read_examples(data: Path, settings: Settings) -> list[Example]:
    """From a labelled set or a table of features. A bad recording is reported, and does not stop the set."""
    if is_feature_table(data):
        return table_examples(data)
    examples = []
    for source in counted(read_labelled_set(data), "reading recordings"):
        try:
            stretch = steady_stretch(source.read(), settings)
            examples.append(Example(source, stretch, inputs_of(stretch.window, stretch.registers, settings)))
        except InputError as error:
            log.warning("%s is left out: %s", source.path.name, error)
            examples.append(Example(source, None, {}))
    if not any(example.origin for example in examples):
        raise InputError("no recording of the set can be used")
    return examples


def table_examples(path: Path) -> list[Example]:
    return [
        Example(label, row, {METER: row.encoded().astype(np.int8)}) for label, row in read_feature_table(path)
    ]


def inputs_of(window: MainsWindow, registers: Registers, settings: Settings) -> Inputs:
    return {
        IMAGE: draw(window.voltage, window.current, settings.image_size).astype(np.uint8),
        METER: meter(window, registers).features.astype(np.int8),
    }


def batch(examples: Iterable[Example], branch: str) -> NDArray[np.integer]:
    """Of the examples that have an input for `branch`."""
    inputs = [example.inputs[branch] for example in examples if branch in example.inputs]
    if not inputs:
        raise InputError("this needs recordings, and a table of features has none")
    return np.array(inputs)


def sensor_leads(examples: Iterable[Example]) -> dict[str, float]:
    """The phase error of each house's recordings, in radians. A house is taken to have one sensor."""
    lags = defaultdict(list)
    for example in examples:
        if isinstance(example.origin, Stretch):
            voltage, current = np.fft.rfft([example.origin.window.voltage, example.origin.window.current])[
                :, 1
            ]
            lags[example.label.house].append((example.label, float(np.angle(voltage / current))))
    return {house: sensor_lead(own) for house, own in lags.items()}


def variations(
    example: Example, count: int, settings: Settings, rng: Generator, *, lead: float, other_sensors: bool
) -> Inputs:
    """The example's own inputs, then `count` of the same appliance through simulated sensors.

    Most copies of a recording are first rid of its own sensor's `lead`, in radians. Without
    `other_sensors`, a table's row varies only as appliances of its kind do.
    """
    if isinstance(example.origin, Row):
        varied = example.origin.varied(count, rng, other_sensors=other_sensors)
        return {METER: np.vstack([example.inputs[METER], varied.astype(np.int8)])}
    assert example.origin
    window, steps = example.origin.window, np.arange(STEPS) * POINTS / STEPS
    voltage, current = (
        np.interp(steps, np.arange(POINTS), levels, period=POINTS) * unit / 2**LEVEL_BITS
        for levels, unit in (
            (window.voltage, settings.volts_per_code),
            (window.current, settings.amperes_per_code),
        )
    )
    gains = np.exp(rng.normal(0, _SIZE_SPREAD, count))
    delays = (rng.random(count) < ELSEWHERE_SHARE) * round(lead / (2 * np.pi) * STEPS)
    copies = (
        measure(rng, voltage, gain * np.roll(current, delay), periods=settings.periods + 2)
        for gain, delay in zip(gains, delays, strict=True)
    )
    return _stacked([example.inputs, *(_steady_inputs(copy, settings, rng) for copy in copies)])


def simulated_inputs(appliance: str, count: int, settings: Settings, rng: Generator) -> Inputs:
    recordings = (simulate(appliance, rng, periods=settings.periods + 2) for _ in range(count))
    return _stacked([_steady_inputs(recording, settings, rng) for recording in recordings])


def _steady_inputs(recording: Recording, settings: Settings, rng: Generator) -> Inputs:
    codes = digitise(coarsened(recording, rng) if rng.random() < COARSE_SHARE else recording, settings)
    registers = settings.registers(codes.rate)
    window = next(windows(codes.voltage, codes.current, registers))
    assert isinstance(window, MainsWindow)
    return inputs_of(oriented(window, registers), registers, settings)


def _stacked(inputs: Sequence[Inputs]) -> Inputs:
    return {branch: np.array([each[branch] for each in inputs]) for branch in inputs[0]}
