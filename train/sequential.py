"""Between a `torch.nn.Sequential` and the operations that the hardware has."""

import pickle
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ..golden.arith.softmax import LOGIT_FRACTION
from ..golden.branch import FEATURE_LAYOUT, METER, Branch
from ..golden.cnn.layers import Conv, Dense, Linear, MapShape, MaxPool, Relu, image_layout
from ..golden.container import MAX_BYTES
from ..golden.errors import InputError
from ..golden.integers import Integers
from .networks import logits

Sequential = nn.Sequential  # for annotations in folders that may not import torch

_SUPPORTED = (nn.Conv2d, nn.MaxPool2d, nn.ReLU, nn.Flatten, nn.Linear)
_IDLE = (nn.Dropout, nn.Dropout2d, nn.Identity)  # once trained
_FINAL = (nn.Softmax, nn.LogSoftmax)  # the hardware always ends in its own
_NAMES = ", ".join(kind.__name__ for kind in _SUPPORTED + _IDLE + _FINAL)


@dataclass(eq=False)
class FloatLinear:
    """A dense layer is held as a convolution over the whole map, as in the golden model."""

    kind: type[Conv] | type[Dense]
    name: str
    weight: Tensor  # (output, channel, window row, window column)
    bias: Tensor
    stride: int = 1


Operation = FloatLinear | MaxPool | Relu


def load_sequential(path: Path) -> nn.Sequential:
    """Reads what `torch.save(network, path)` wrote. Only the known layers are built; no code in it runs."""
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: no such file, or it has more than {MAX_BYTES >> 20} MiB")
    known = [nn.Sequential, *_SUPPORTED, *_IDLE, *_FINAL]
    try:
        with torch.serialization.safe_globals([*known]):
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


def operations(network: nn.Sequential, source: MapShape) -> list[Operation]:
    """Refuses, by name, any layer or setting that the hardware lacks."""
    if any(module._forward_hooks or module._forward_pre_hooks for module in network.modules()):
        raise InputError("the network has a hook, which the hardware cannot run; remove it first")
    modules = [
        (name, module)
        for name, module in network.named_modules(remove_duplicate=False)
        if type(module) not in (nn.Sequential, *_IDLE)
    ]
    if modules and type(modules[-1][1]) in _FINAL and modules[-1][1].dim in (1, -1, None):
        modules.pop()
    found: list[Operation] = []
    counts: Counter[str] = Counter()
    size, channels, flat = source.size, source.channels, False
    prefix = f"{METER}_" if source == FEATURE_LAYOUT else ""

    def numbered(stem: str) -> str:
        counts[stem] += 1
        return f"{prefix}{stem}{counts[stem]}"

    for position, module in modules:
        try:
            if type(module) not in _SUPPORTED:
                raise InputError(
                    f"it is not supported here; these are: {_NAMES} (the last two only on the logits)"
                )
            if isinstance(module, nn.Conv2d | nn.MaxPool2d):
                kernel, stride = _window(module)
                if flat or kernel > size:
                    raise InputError(
                        f"its input is smaller than its window, from an image of {source.size}×{source.size}"
                    )
                if isinstance(module, nn.Conv2d):
                    found.append(
                        FloatLinear(Conv, numbered("conv"), *_parameters(module, channels, kernel), stride)
                    )
                    channels = module.out_channels
                else:
                    found.append(MaxPool(numbered("pool"), kernel, stride))
                size = (size - kernel) // stride + 1
            elif isinstance(module, nn.Linear):
                if not flat:
                    raise InputError("it needs a Flatten before it")
                found.append(FloatLinear(Dense, numbered("dense"), *_parameters(module, channels, size)))
                size, channels = 1, module.out_features
            elif isinstance(module, nn.Flatten):
                _require(module, start_dim=1, end_dim=-1)
                flat = True
            else:
                found.append(Relu(numbered("relu")))
        except InputError as error:
            raise InputError(f"layer {position}, {type(module).__name__}: {error}") from None
    if not found or not isinstance(found[-1], FloatLinear) or found[-1].kind is not Dense:
        raise InputError("the network must end in a Linear layer that gives one logit for each class")
    return found


def class_count(network: nn.Sequential, image_size: int) -> int:
    last = operations(network, image_layout(image_size))[-1]
    assert isinstance(last, FloatLinear)
    return len(last.bias)


def _require(module: nn.Module, **settings: int) -> None:
    for setting, wanted in settings.items():
        value = getattr(module, setting)
        if value not in (wanted, (wanted, wanted), "valid"):
            raise InputError(f"{setting}={value!r} is not supported, only {wanted!r}")


def _window(module: nn.Conv2d | nn.MaxPool2d) -> tuple[int, int]:
    kernel, stride = (
        size if isinstance(size, int) else size[0] for size in (module.kernel_size, module.stride)
    )
    _require(module, kernel_size=kernel, stride=stride, padding=0, dilation=1)
    if isinstance(module, nn.Conv2d):
        _require(module, groups=1)
    else:
        _require(module, ceil_mode=False, return_indices=False)
    return kernel, stride


def _parameters(module: nn.Conv2d | nn.Linear, channels: int, kernel: int) -> tuple[Tensor, Tensor]:
    weight = module.weight.detach().cpu().float()
    bias = torch.zeros(len(weight)) if module.bias is None else module.bias.detach().cpu().float()
    if weight[0].numel() != channels * kernel**2:
        raise InputError(
            f"it takes {weight[0].numel()} values and is given {channels}×{kernel}×{kernel}; "
            "the input is one channel of --image-size pixels a side"
        )
    if not (weight.isfinite().all() and bias.isfinite().all()):
        raise InputError("it has a weight that is not a number")
    return weight.reshape(-1, channels, kernel, kernel), bias


def float_network(branch: Branch) -> nn.Sequential:
    """The network that the branch was quantised from."""
    network = nn.Sequential()
    for layer in branch.network.layers:
        if isinstance(layer, Linear):
            twin = branch.floats[layer.name]
            weight = torch.tensor(twin.weight).permute(0, 3, 1, 2)
            if isinstance(layer, Dense):
                network.append(nn.Flatten())
                module, weight = nn.Linear(weight[0].numel(), layer.outputs), weight.flatten(1)
            else:
                module = nn.Conv2d(weight.shape[1], layer.outputs, layer.kernel, layer.stride)
            module.load_state_dict({"weight": weight, "bias": torch.tensor(twin.bias)})
            network.append(module)
        elif isinstance(layer, MaxPool):
            network.append(nn.MaxPool2d(layer.kernel, layer.stride))
        elif isinstance(layer, Relu):
            network.append(nn.ReLU())
    return network.append(nn.Flatten()).eval()


def float_logits(branch: Branch, inputs: NDArray[np.integer]) -> Integers:
    """Rounded only at the end, so that they can go through the same decision as the integer logits."""
    return np.rint(logits(float_network(branch), inputs).double().numpy() * 2**LOGIT_FRACTION).astype(
        np.int64
    )
