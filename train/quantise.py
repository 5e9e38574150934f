"""From a float network to one with 8-bit weights and activations."""

from collections.abc import Callable
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from ..golden.arith.requantise import WEIGHT_LIMIT
from ..golden.arith.softmax import LOGIT, LOGIT_FRACTION
from ..golden.branch import Branch, FloatLayer
from ..golden.cnn.layers import MAX_OPERAND_BITS, Layer, MaxPool, Relu, Softmax
from ..golden.cnn.network import Network
from ..golden.integers import Format
from .networks import as_input, input_layout, input_scale
from .recipe import Recipe
from .scaling import integer_layer
from .sequential import FloatLinear, Operation, operations

_CALIBRATION_INPUTS = 1024
_TUNING_RATE = 1e-5
_TINY = 1e-12


class ActivationScale(NamedTuple):
    """The values that a linear layer's result can take."""

    format: Format
    scale: float


def quantise(network: nn.Sequential, inputs: NDArray[np.integer], recipe: Recipe) -> Branch:
    """Sets the activations' ranges from `inputs`, then fine-tunes with rounding in the loop.

    The target of fine-tuning is the float network's own answer. It needs no labels, and the model
    file keeps that network as the reference for what fixed point costs.
    """
    rng, source = np.random.default_rng(recipe.seed), input_layout(inputs.shape[1:])
    original = operations(network, source)
    grids = _calibrate(original, as_input(inputs[rng.permutation(len(inputs))[:_CALIBRATION_INPUTS]]))
    tuned = _fine_tune(
        original, grids, lambda: as_input(rng.choice(inputs, recipe.batch)), recipe.tuning_steps
    )

    layers: list[Layer] = []
    scale = input_scale(inputs)
    for operation in tuned:
        if isinstance(operation, FloatLinear):
            layers.append(_integer_layer(operation, scale, grids[operation.name]))
            scale = grids[operation.name].scale
        else:
            layers.append(operation)
    floats = {
        op.name: FloatLayer(op.weight.permute(0, 2, 3, 1).numpy(), op.bias.numpy(), grids[op.name].scale)
        for op in original
        if isinstance(op, FloatLinear)
    }
    return Branch(Network(source, (*layers, Softmax("softmax"))), floats)


def _apply(operation: Operation, values: Tensor) -> Tensor:
    if isinstance(operation, FloatLinear):
        return functional.conv2d(values, operation.weight, operation.bias, operation.stride)
    if isinstance(operation, MaxPool):
        return functional.max_pool2d(values, operation.kernel, operation.stride)
    return values.relu()


def _calibrate(chain: list[Operation], values: Tensor) -> dict[str, ActivationScale]:
    grids = {chain[-1].name: ActivationScale(LOGIT, 2.0**-LOGIT_FRACTION)}
    for index, operation in enumerate(chain[:-1]):
        values = _apply(operation, values)
        if isinstance(operation, FloatLinear):
            # A ReLU before the next multiplication drops the sign, which frees a bit.
            between = takewhile(lambda later: not isinstance(later, FloatLinear), chain[index + 1 :])
            rectified = any(isinstance(later, Relu) for later in between)
            result = Format(MAX_OPERAND_BITS + rectified, signed=True)
            reach = float((values.relu() if rectified else values.abs()).max())
            grids[operation.name] = ActivationScale(result, (reach or 1.0) / result.max)
    return grids


def _rounded(values: Tensor, step: Tensor | float, low: int, high: int) -> Tensor:
    """Gradients pass through the rounding as if it were not there."""
    steps = (values / step).clamp(low, high)
    return (steps + (steps.round() - steps).detach()) * step


def _fine_tune(
    original: list[Operation], grids: dict[str, ActivationScale], batch: Callable[[], Tensor], steps: int
) -> list[Operation]:
    tuned = [
        replace(op, weight=nn.Parameter(op.weight.clone()), bias=nn.Parameter(op.bias.clone()))
        if isinstance(op, FloatLinear)
        else op
        for op in original
    ]
    parameters = [tensor for op in tuned if isinstance(op, FloatLinear) for tensor in (op.weight, op.bias)]
    optimiser = torch.optim.Adam(parameters, lr=_TUNING_RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for _ in range(steps):
        exact = rough = batch().contiguous(memory_format=torch.channels_last)
        for teacher, student in zip(original, tuned, strict=True):
            exact = _apply(teacher, exact)
            if isinstance(student, FloatLinear):
                step = student.weight.detach().abs().amax(dim=(1, 2, 3), keepdim=True) / WEIGHT_LIMIT + _TINY
                weight = _rounded(student.weight, step, -WEIGHT_LIMIT, WEIGHT_LIMIT)
                result, scale = grids[student.name]
                rough = _rounded(
                    _apply(replace(student, weight=weight), rough), scale, result.min, result.max
                )
            else:
                rough = _apply(student, rough)
        optimiser.zero_grad()
        functional.cross_entropy(rough, exact.softmax(dim=1)).backward()
        optimiser.step()
        schedule.step()
    return tuned


def _integer_layer(layer: FloatLinear, input_scale: float, grid: ActivationScale) -> Layer:
    weight = layer.weight.detach().permute(0, 2, 3, 1).double().numpy() * input_scale / grid.scale
    bias = layer.bias.detach().double().numpy() / grid.scale + 0.5  # the hardware rounds down
    integers = integer_layer(layer.name, weight, bias)
    return layer.kind(layer.name, **integers, bits=grid.format.bits, stride=layer.stride)
