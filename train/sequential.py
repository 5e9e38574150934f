"""Importing a `torch.nn.Sequential` as the layers that the hardware has, and rebuilding one from a model."""

import pickle
from collections import Counter
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from ..golden.arith.softmax import LOGIT_FRACTION
from ..golden.branch import FEATURE_LAYOUT, METER, Branch
from ..golden.cnn.layers import MapShape, declaration, image_layout
from ..golden.container import MAX_BYTES
from ..golden.errors import InputError
from ..golden.integers import Integers
from .layers import TORCH_LAYERS, TorchDense, TorchLayer, require_settings
from .networks import logits

Sequential = nn.Sequential  # for annotations in folders that may not import torch

_IMPORTED = {kind.MODULE: kind for kind in TORCH_LAYERS.values()}
_IDLE = (nn.Dropout, nn.Dropout2d, nn.Identity)  # these do nothing once a network is trained
_FINAL = (nn.Softmax, nn.LogSoftmax)  # dropped from the end, where the hardware has its own softmax
_SUPPORTED = (*_IMPORTED, nn.Flatten, *_IDLE, *_FINAL)
_NAMES = ", ".join(kind.__name__ for kind in _SUPPORTED)


def load_sequential(path: Path) -> nn.Sequential:
    """Reads what `torch.save(network, path)` wrote. Only the known layers are built; no code in it runs."""
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: no such file, or it has more than {MAX_BYTES >> 20} MiB")
    try:
        with torch.serialization.safe_globals([nn.Sequential, *_SUPPORTED]):
            if others := torch.serialization.get_unsafe_globals_in_checkpoint(path):
                raise InputError(f"{path}: {', '.join(sorted(others))} is not supported; these are: {_NAMES}")
            network = torch.load(path, map_location="cpu", weights_only=True)
    except InputError:
        raise
    except (ValueError, RuntimeError, OSError, pickle.UnpicklingError) as error:
        raise InputError(f"{path} was not written by torch.save, or is damaged") from error
    if not isinstance(network, nn.Sequential):
        raise InputError(
            f"{path} holds weights without their layers; use torch.save(network, path) on the Sequential"
        )
    return network


def import_layers(network: nn.Sequential, source: MapShape) -> list[TorchLayer]:
    """The layers up to the logits. Refuses, by name, any layer or setting that the hardware lacks."""
    layers: list[TorchLayer] = []
    counts: Counter[str] = Counter()
    prefix = f"{METER}_" if source == FEATURE_LAYOUT else ""
    shape, flattened = source, False
    for position, module in _working_modules(network):
        try:
            if type(module) is nn.Flatten:
                require_settings(module, start_dim=1, end_dim=-1)
                flattened = True
                continue
            kind = _imported_as(module, flattened=flattened)
            counts[kind.STEM] += 1
            layers.append(kind.from_module(f"{prefix}{kind.STEM}{counts[kind.STEM]}", module, shape))
            shape = layers[-1].result_shape(shape)
        except InputError as error:
            raise InputError(f"layer {position}, {type(module).__name__}: {error}") from None
    if not layers or type(layers[-1]) is not TorchDense:
        raise InputError("the network must end in a Linear layer that gives one logit for each class")
    return layers


def _working_modules(network: nn.Sequential) -> list[tuple[str, nn.Module]]:
    """The modules that compute the logits, in order, each with its position in `network`."""
    if any(module._forward_hooks or module._forward_pre_hooks for module in network.modules()):
        raise InputError("the network has a hook, which the hardware cannot run; remove it first")
    modules: list[tuple[str, nn.Module]] = [
        (position, module)
        for position, module in network.named_modules(remove_duplicate=False)
        if type(module) not in (nn.Sequential, *_IDLE)
    ]
    if modules and type(modules[-1][1]) in _FINAL and modules[-1][1].dim in (1, -1, None):
        modules.pop()
    return modules


def _imported_as(module: nn.Module, *, flattened: bool) -> type[TorchLayer]:
    """Goes by the exact type, because a subclass may compute something else."""
    kind = _IMPORTED.get(type(module))
    if kind is None:
        raise InputError(f"it is not supported here; these are: {_NAMES} (the last two only on the logits)")
    if kind.TAKES == "vector" and not flattened:
        raise InputError("it needs a Flatten before it")
    if kind.TAKES == "map" and flattened:
        raise InputError("it cannot follow a Flatten")
    return kind


def class_count(network: nn.Sequential, image_size: int) -> int:
    shape = image_layout(image_size)
    for layer in import_layers(network, shape):
        shape = layer.result_shape(shape)
    return shape.channels


def float_network(branch: Branch) -> nn.Sequential:
    """The network that the branch was quantised from."""
    network = nn.Sequential()
    for layer in branch.network.layers[:-1]:
        kind = declaration(TORCH_LAYERS, layer, "torch layer")
        if kind.TAKES == "vector":
            network.append(nn.Flatten())
        network.append(kind.from_golden(layer, branch.floats).module())
    return network.append(nn.Flatten()).eval()


def float_logits(branch: Branch, inputs: NDArray[np.integer]) -> Integers:
    """The float network's logits, rounded to the integer logits' format so that one decision serves both."""
    return np.rint(logits(float_network(branch), inputs).double().numpy() * 2**LOGIT_FRACTION).astype(
        np.int64
    )
