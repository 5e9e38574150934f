"""From a float network to one with 8-bit weights and activations."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from ..golden.arith.softmax import LOGIT, LOGIT_FRACTION
from ..golden.branch import Branch
from ..golden.cnn.layers import Softmax
from ..golden.cnn.network import Network
from ..golden.progress import counted
from .layers import ActivationScale, Demand, TorchLayer
from .networks import as_input, input_layout, input_scale
from .recipe import Recipe
from .sequential import import_layers
from .symmetry import are_tied, tie

_CALIBRATION_INPUTS = 1024
_TUNING_RATE = 1e-5
_LOGITS = ActivationScale(LOGIT, 2.0**-LOGIT_FRACTION)  # fixed by the softmax

_Scales = list[tuple[ActivationScale, ActivationScale]]  # of each layer's input and result


def quantise(network: nn.Sequential, inputs: NDArray[np.integer], recipe: Recipe) -> Branch:
    """Sets the activations' ranges from `inputs`, then fine-tunes with rounding in the loop.

    The target of fine-tuning is the float network's own answer. It needs no labels, and the model
    file keeps that network as the reference for what fixed point costs.
    """
    rng, source = np.random.default_rng(recipe.seed), input_layout(inputs.shape[1:])
    original = import_layers(network, source)
    sample = as_input(inputs[rng.permutation(len(inputs))[:_CALIBRATION_INPUTS]])
    scales = _calibrate(original, ActivationScale(source.format, input_scale(inputs)), sample)
    tuned = _fine_tune(
        original, scales, lambda: as_input(rng.choice(inputs, recipe.batch)), recipe.tuning_steps
    )
    layers = [layer.to_golden(*ends) for layer, ends in zip(tuned, scales, strict=True)]
    floats = {}
    for layer, (_, result) in zip(original, scales, strict=True):
        floats |= layer.floats(result)
    return Branch(Network(source, (*layers, Softmax("softmax"))), floats)


def _calibrate(layers: list[TorchLayer], source: ActivationScale, values: Tensor) -> _Scales:
    """A backward pass finds what is demanded of each result, and a forward pass over `values` its range."""
    demands = [Demand()]
    for layer in reversed(layers[1:]):
        demands.insert(0, layer.demand(demands[0]))
    scales = [source]
    for layer, demand in zip(layers[:-1], demands[:-1], strict=True):
        values = layer(values)
        scales.append(layer.calibrate(scales[-1], values, demand))
    return list(pairwise([*scales, _LOGITS]))


def _fine_tune(
    original: list[TorchLayer], scales: _Scales, batch: Callable[[], Tensor], steps: int
) -> list[TorchLayer]:
    """Trains a copy that rounds like the hardware to give the probabilities of the `original`.

    Weights that are tied stay so.
    """
    tuned = [layer.trainable() for layer in original]
    parameters = [each for layer in tuned for each in layer.parameters()]
    tied = are_tied(parameters)
    optimiser = torch.optim.Adam(parameters, lr=_TUNING_RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for _ in counted(range(steps), "fine-tuning"):
        exact = rounded = batch().contiguous(memory_format=torch.channels_last)
        for teacher, student, ends in zip(original, tuned, scales, strict=True):
            exact, rounded = teacher(exact), student.quantised(rounded, *ends)
        optimiser.zero_grad()
        functional.cross_entropy(rounded, exact.softmax(dim=1)).backward()
        optimiser.step()
        schedule.step()
        if tied:
            tie(parameters)
    return tuned
