"""Transformers with seeded random weights. They serve for cycles and area, which depend on no weight."""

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
    """A model for one appliance, like the paper's, quantised in the same way as a trained one."""

    def work() -> str:
        from ...train.transformer.floating import FloatModel
        from ...train.transformer.quantise import quantise

        windows, appliances = example_windows(shape, _CALIBRATION_WINDOWS), (PAPER_RULES["redd"]["fridge"],)
        floating = FloatModel.untrained(shape, len(appliances), windows)
        model = Disaggregator(quantise(floating, appliances, windows), appliances, floating.tensors(), True)
        return base64.b64encode(disaggregator_file(model)).decode()

    # Float sums can differ between runs. The model is cached, as its weights are in later results' keys.
    content = kept([sys.modules[__name__], code_behind(model_file), shape], work)
    with TemporaryDirectory() as scratch:
        (path := Path(scratch, "untrained.safetensors")).write_bytes(base64.b64decode(content))
        return load_disaggregator(path)


def example_windows(shape: Shape, count: int) -> Integers:
    """Windows of a simulated house's mains readings."""
    rng = np.random.default_rng(0)
    return np.stack([as_readings(example_mains(shape.window, rng)) for _ in range(count)]).astype(np.int64)
