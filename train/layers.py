"""Each layer type in torch: how it is imported, run, calibrated, fine-tuned and turned into integers.

`TORCH_LAYERS` lists them. Values are shaped (image, channel, row, column), vectors included.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Generic, Literal, NamedTuple, Self, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..golden.arith.requantise import WEIGHT_LIMIT
from ..golden.branch import FloatLayer
from ..golden.cnn.layers import (
    MAX_OPERAND_BITS,
    AvgPool,
    Conv,
    Dense,
    Layer,
    Linear,
    MapShape,
    MaxPool,
    Relu,
    window_count,
)
from ..golden.errors import InputError
from ..golden.integers import Format
from .scaling import integer_layer

_TINY = 1e-12  # keeps the step of an all-zero channel above 0

L = TypeVar("L", bound=Layer)


class ActivationScale(NamedTuple):
    """How the values between two layers are quantised: each is an integer of `format` times `scale`."""

    format: Format
    scale: float


class Demand(NamedTuple):
    """What the layers up to the next multiplication do with a result, which decides its format and range."""

    drops_sign: bool = False  # so the result may have one more bit than a multiplier takes
    uses_negatives: bool = True  # if not, negative values may saturate


class TorchLayer(ABC):
    """A layer in floating point. The defaults suit one with no weights, that keeps its input's scale."""

    MODULE: ClassVar[type[nn.Module]]  # what it is imported from
    STEM: ClassVar[str]  # of its name: the second "conv" is named conv2
    TAKES: ClassVar[Literal["map", "vector", "any"]] = "any"  # a vector is what follows a Flatten

    @classmethod
    @abstractmethod
    def from_module(cls, name: str, module: Any, source: MapShape) -> Self:
        """Imports a `MODULE`. Raises `InputError`, naming the setting, for any that the hardware lacks."""

    @classmethod
    @abstractmethod
    def from_golden(cls, layer: Any, floats: Mapping[str, FloatLayer]) -> Self:
        """The float layer that the integer `layer` of a model file was quantised from."""

    @abstractmethod
    def module(self) -> nn.Module:
        """The reverse of `from_module`."""

    @abstractmethod
    def result_shape(self, source: MapShape) -> MapShape:
        """Only the size and the channels count: formats are chosen later, by `calibrate`."""

    @abstractmethod
    def to_golden(self, source: ActivationScale, result: ActivationScale) -> Layer:
        """The integer layer, for an input and a result that are quantised in these ways."""

    def __call__(self, values: Tensor) -> Tensor:
        return self.module()(values)

    def demand(self, later: Demand) -> Demand:
        """What it demands of its input, given what later layers demand of its result."""
        return later._replace(uses_negatives=True)

    def calibrate(self, source: ActivationScale, results: Tensor, later: Demand) -> ActivationScale:
        """How to quantise its result, of which `results` is a sample."""
        return source

    def quantised(self, values: Tensor, source: ActivationScale, result: ActivationScale) -> Tensor:
        """Its result with the hardware's rounding, for fine-tuning."""
        return self(values)

    def trainable(self) -> Self:
        """A copy whose `parameters` can be fine-tuned."""
        return self

    def parameters(self) -> list[Tensor]:
        return []

    def floats(self, result: ActivationScale) -> dict[str, FloatLayer]:
        """What a model file keeps of it in float, by its name."""
        return {}


@dataclass(frozen=True, eq=False)
class _TorchLinear(TorchLayer):
    """A dense layer is held as a convolution over the whole map, as in the golden model."""

    GOLDEN: ClassVar[type[Linear]]

    name: str
    weight: Tensor  # (output, channel, window row, window column)
    bias: Tensor
    stride: int = 1

    @classmethod
    def _imported(cls, name: str, module: Any, channels: int, kernel: int, stride: int) -> Self:
        weight = module.weight.detach().cpu().float()
        bias = torch.zeros(len(weight)) if module.bias is None else module.bias.detach().cpu().float()
        if weight[0].numel() != channels * kernel**2:
            raise InputError(
                f"it takes {weight[0].numel()} values and is given {channels}×{kernel}×{kernel}; "
                "the input is one channel of --image-size pixels a side"
            )
        if not (weight.isfinite().all() and bias.isfinite().all()):
            raise InputError("it has a weight that is not a number")
        return cls(name, weight.reshape(-1, channels, kernel, kernel), bias, stride)

    @classmethod
    def from_golden(cls, layer: Linear, floats: Mapping[str, FloatLayer]) -> Self:
        own = floats[layer.name]
        return cls(
            layer.name, torch.tensor(own.weight).permute(0, 3, 1, 2), torch.tensor(own.bias), layer.stride
        )

    def _loaded(self, module: nn.Conv2d | nn.Linear) -> nn.Module:
        module.load_state_dict({"weight": self.weight.reshape(module.weight.shape), "bias": self.bias})
        return module

    def result_shape(self, source: MapShape) -> MapShape:
        size = window_count(source.size, self.weight.shape[-1], self.stride)
        return source._replace(size=size, channels=len(self.weight))

    def to_golden(self, source: ActivationScale, result: ActivationScale) -> Layer:
        weight = self.weight.detach().permute(0, 2, 3, 1).double().numpy() * source.scale / result.scale
        bias = self.bias.detach().double().numpy() / result.scale + 0.5  # the hardware rounds down
        integers = integer_layer(self.name, weight, bias)
        return self.GOLDEN(self.name, **integers, bits=result.format.bits, stride=self.stride)

    def __call__(self, values: Tensor) -> Tensor:
        return functional.conv2d(values, self.weight, self.bias, self.stride)

    def demand(self, later: Demand) -> Demand:
        return Demand()

    def calibrate(self, source: ActivationScale, results: Tensor, later: Demand) -> ActivationScale:
        result = Format(MAX_OPERAND_BITS + later.drops_sign, signed=True)
        largest = float((results.abs() if later.uses_negatives else results.relu()).max())
        return ActivationScale(result, (largest or 1.0) / result.max)

    def quantised(self, values: Tensor, source: ActivationScale, result: ActivationScale) -> Tensor:
        step = self.weight.detach().abs().amax(dim=(1, 2, 3), keepdim=True) / WEIGHT_LIMIT + _TINY
        rounded = replace(self, weight=_rounded(self.weight, step, -WEIGHT_LIMIT, WEIGHT_LIMIT))
        return _rounded(rounded(values), result.scale, result.format.min, result.format.max)

    def trainable(self) -> Self:
        return replace(self, weight=nn.Parameter(self.weight.clone()), bias=nn.Parameter(self.bias.clone()))

    def parameters(self) -> list[Tensor]:
        return [self.weight, self.bias]

    def floats(self, result: ActivationScale) -> dict[str, FloatLayer]:
        weight = self.weight.permute(0, 2, 3, 1).numpy()
        return {self.name: FloatLayer(weight, self.bias.numpy(), result.scale)}


class TorchConv(_TorchLinear):
    MODULE, GOLDEN, STEM, TAKES = nn.Conv2d, Conv, "conv", "map"

    @classmethod
    def from_module(cls, name: str, module: nn.Conv2d, source: MapShape) -> Self:
        window = _square_window(module, source, dilation=1, groups=1)
        return cls._imported(name, module, source.channels, *window)

    def module(self) -> nn.Module:
        outputs, channels, kernel, _ = self.weight.shape
        return self._loaded(nn.Conv2d(channels, outputs, kernel, self.stride))


class TorchDense(_TorchLinear):
    MODULE, GOLDEN, STEM, TAKES = nn.Linear, Dense, "dense", "vector"

    @classmethod
    def from_module(cls, name: str, module: nn.Linear, source: MapShape) -> Self:
        return cls._imported(name, module, source.channels, source.size, stride=1)

    def module(self) -> nn.Module:
        return self._loaded(nn.Linear(self.weight[0].numel(), len(self.weight)))


@dataclass(frozen=True, eq=False)
class _Weightless(TorchLayer, Generic[L]):
    """A layer that quantisation leaves as it is, so its golden `layer` holds all its settings."""

    layer: L

    @classmethod
    def from_golden(cls, layer: L, floats: Mapping[str, FloatLayer]) -> Self:
        return cls(layer)

    def result_shape(self, source: MapShape) -> MapShape:
        return self.layer.result_shape(source)

    def to_golden(self, source: ActivationScale, result: ActivationScale) -> Layer:
        return self.layer


class TorchMaxPool(_Weightless[MaxPool]):
    MODULE, STEM, TAKES = nn.MaxPool2d, "pool", "map"

    @classmethod
    def from_module(cls, name: str, module: nn.MaxPool2d, source: MapShape) -> Self:
        window = _square_window(module, source, dilation=1, ceil_mode=False, return_indices=False)
        return cls(MaxPool(name, *window))

    def module(self) -> nn.Module:
        return nn.MaxPool2d(self.layer.kernel, self.layer.stride)

    def demand(self, later: Demand) -> Demand:
        """A ReLU gives the same result before a maximum as after it."""
        return later


class TorchAvgPool(_Weightless[AvgPool]):
    MODULE, STEM, TAKES = nn.AvgPool2d, "pool", "map"

    @classmethod
    def from_module(cls, name: str, module: nn.AvgPool2d, source: MapShape) -> Self:
        return cls(AvgPool(name, *_square_window(module, source, ceil_mode=False, divisor_override=None)))

    def module(self) -> nn.Module:
        return nn.AvgPool2d(self.layer.kernel, self.layer.stride)

    def quantised(self, values: Tensor, source: ActivationScale, result: ActivationScale) -> Tensor:
        # Means lie 1 / count apart, so this nudge rounds a half up, whatever the float error, and no other.
        steps, nudge = self(values) / result.scale, 0.25 / self.layer.kernel**2
        return _straight_through(steps, (steps + nudge).round()) * result.scale


class TorchRelu(_Weightless[Relu]):
    MODULE, STEM = nn.ReLU, "relu"

    @classmethod
    def from_module(cls, name: str, module: nn.ReLU, source: MapShape) -> Self:
        return cls(Relu(name))

    def module(self) -> nn.Module:
        return nn.ReLU()

    def demand(self, later: Demand) -> Demand:
        return Demand(drops_sign=True, uses_negatives=False)


TORCH_LAYERS: dict[type[Layer], type[TorchLayer]] = {
    Conv: TorchConv,
    Dense: TorchDense,
    MaxPool: TorchMaxPool,
    AvgPool: TorchAvgPool,
    Relu: TorchRelu,
}


def require_settings(module: nn.Module, **settings: int | None) -> None:
    """Raises `InputError` unless each named setting of `module` has the given value, along every axis."""
    for setting, wanted in settings.items():
        value = getattr(module, setting)
        if value not in (wanted, (wanted, wanted), [wanted, wanted], "valid"):
            raise InputError(f"{setting}={value!r} is not supported, only {wanted!r}")


def _square_window(module: Any, source: MapShape, **settings: int | None) -> tuple[int, int]:
    """The kernel and stride of a `module` that must be square, unpadded, and have these `settings`."""
    kernel, stride = (
        size if isinstance(size, int) else size[0] for size in (module.kernel_size, module.stride)
    )
    require_settings(module, kernel_size=kernel, stride=stride, padding=0, **settings)
    if kernel > source.size:
        raise InputError(
            f"its window of {kernel}×{kernel} is larger than its input of {source.size}×{source.size}; "
            "check --image-size"
        )
    return kernel, stride


def _straight_through(exact: Tensor, rounded: Tensor) -> Tensor:
    """The value of `rounded` with the gradient of `exact`, since rounding has no useful gradient."""
    return exact + (rounded - exact).detach()


def _rounded(values: Tensor, step: Tensor | float, low: int, high: int) -> Tensor:
    """The nearest multiples of `step`, from `low` to `high` steps."""
    steps = (values / step).clamp(low, high)
    return _straight_through(steps, steps.round()) * step
