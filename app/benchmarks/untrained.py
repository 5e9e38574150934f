"""Transformers with seeded weights that were never trained. No cycle and no area depends on a weight."""

import base64
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ...datasets.simulated.mains import example_mains
from ...golden.integers import Integers
from ...golden.transformer import model as model_file
from ...golden.transformer.appliances import PAPER_RULES
from ...golden.transformer.estimate import as_readings
from ...golden.transformer.model import Disaggregator, disaggregator_file, load_disaggregator
from ...golden.transformer.shape import Shape
from .cache import code_behind, kept

_CALIBRATION_WINDOWS = 16


def untrained(shape: Shape) -> Disaggregator:
    """For one appliance, as the paper's models are, and quantised as a trained one is."""

    def work() -> str:
        from ...train.transformer.floating import FloatModel
        from ...train.transformer.quantise import quantise

        windows, appliances = example_windows(shape, _CALIBRATION_WINDOWS), (PAPER_RULES["redd"]["fridge"],)
        floating = FloatModel.untrained(shape, len(appliances), windows)
        model = Disaggregator(quantise(floating, appliances, windows), appliances, floating.tensors(), True)
        return base64.b64encode(disaggregator_file(model)).decode()

    # Kept, because float sums can differ from run to run, and every later result is kept under the weights.
    content = kept([sys.modules[__name__], code_behind(model_file), shape], work)
    with TemporaryDirectory() as scratch:
        (path := Path(scratch, "untrained.safetensors")).write_bytes(base64.b64decode(content))
        return load_disaggregator(path)


def example_windows(shape: Shape, count: int) -> Integers:
    """Of a simulated house's readings."""
    rng = np.random.default_rng(0)
    return np.stack([as_readings(example_mains(shape.window, rng)) for _ in range(count)]).astype(np.int64)
