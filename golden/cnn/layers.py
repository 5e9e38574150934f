"""The layer types, as integer operations on batches shaped (image, row, column, channel).

A layer type is a subclass of `Layer` with an entry in `LAYERS`. It is declared in three more tables: for its
timing and area in `golden.plan.cnn.layers`, for its RTL in `hdl.cnn`, and for torch in `train.layers`.
Each table is read through `declaration`, which refuses a type that it lacks.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ..arith import softmax
from ..arith.requantise import BIAS, MULTIPLIER, SHIFTS, WEIGHT_LIMIT, centre, requantise, scaling_records
from ..errors import InputError
from ..frontend.image import PIXEL
from ..integers import Format, Integers

MAX_OPERAND_BITS = 8

T = TypeVar("T")


class MapShape(NamedTuple):
    """A square feature map, `size` pixels a side. A vector is a map of one pixel."""

    size: int
    channels: int
    format: Format

    @property
    def pixel_bits(self) -> int:
        return self.channels * self.format.bits


def image_layout(size: int) -> MapShape:
    return MapShape(size, 1, PIXEL)


def window_count(size: int, kernel: int, stride: int) -> int:
    """The positions of a window along one side of a map. Pixels beyond the last whole window are dropped."""
    if not 1 <= kernel <= size or not 1 <= stride <= size:
        raise InputError(f"a window of {kernel} with stride {stride} does not fit a map of {size}×{size}")
    return (size - kernel) // stride + 1


def _windows(values: NDArray[Any], kernel: int, stride: int) -> NDArray[Any]:
    """Every window, as (image, row, column, window row, window column, channel)."""
    windows = sliding_window_view(values, (kernel, kernel), axis=(1, 2))[:, ::stride, ::stride]
    return np.moveaxis(windows, 3, 5)


@dataclass(frozen=True, eq=False)
class Layer(ABC):
    """A layer's fields are its form in a model file.

    Those named in `TENSORS` are trained, and are stored as tensors of the given type. The others are its
    settings: whole numbers, which are stored in the graph and are built into the hardware.
    """

    TENSORS: ClassVar[Mapping[str, type[np.integer]]] = {}

    name: str

    @abstractmethod
    def result_shape(self, source: MapShape) -> MapShape:
        """Raises `InputError` if the layer cannot take an input of this shape."""

    @abstractmethod
    def __call__(self, values: Integers) -> Integers:
        """The exact result, which the RTL must match bit for bit."""

    @classmethod
    def setting_names(cls) -> list[str]:
        return [field.name for field in fields(cls) if field.name not in ("name", *cls.TENSORS)]

    @property
    def structure(self) -> list[int]:
        """What a model must share with a built core to be loaded into it, beside the layers' shapes."""
        return [getattr(self, setting) for setting in self.setting_names()]

    @property
    def products_per_pixel(self) -> int:
        """The multiply-accumulates behind each pixel of the result."""
        return 0

    def parameter_bytes(self, source: Format) -> bytes:
        """Its trained values as a core loads them, for an input in the format `source`."""
        return b""


@dataclass(frozen=True, eq=False)
class Linear(Layer):
    """Weighted sums over square windows, each output channel with its own requantisation."""

    TENSORS: ClassVar = {"weight": np.int8, "bias": np.int32, "multiplier": np.uint16, "shift": np.uint8}

    weight: Integers  # (output, window row, window column, channel)
    bias: Integers
    multiplier: Integers
    shift: Integers
    bits: int  # of the signed result
    stride: int = 1

    @property
    def outputs(self) -> int:
        return len(self.weight)

    @property
    def kernel(self) -> int:
        return self.weight.shape[1]

    @property
    def structure(self) -> list[int]:
        return [self.kernel, self.stride]

    @property
    def products_per_pixel(self) -> int:
        return self.weight.size

    def result_shape(self, source: MapShape) -> MapShape:
        self._check_parameters()
        if self.weight.shape[2:] != (self.kernel, source.channels):
            raise InputError(f"weights shaped {self.weight.shape} do not fit {source.channels} channels")
        if source.format.bits > MAX_OPERAND_BITS:
            raise InputError(f"its input has {source.format.bits} bits, and at most {MAX_OPERAND_BITS} fit")
        size = window_count(source.size, self.kernel, self.stride)
        return MapShape(size, self.outputs, Format(self.bits, signed=True))

    def _check_parameters(self) -> None:
        per_output = (self.bias, self.multiplier, self.shift)
        if (
            self.weight.ndim != 4
            or not self.weight.size
            or any(v.shape != (self.outputs,) for v in per_output)
        ):
            raise InputError(
                "it needs 4-dimensional weights, and a bias, multiplier and shift for each output"
            )
        if self.weight.min() < -WEIGHT_LIMIT or self.weight.max() > WEIGHT_LIMIT:
            raise InputError(f"a weight lies outside ±{WEIGHT_LIMIT}")
        if not (
            BIAS.holds(self.bias) and MULTIPLIER.holds(self.multiplier) and np.isin(self.shift, SHIFTS).all()
        ):
            raise InputError("a bias, multiplier or shift lies outside its format")
        if not 2 <= self.bits <= softmax.LOGIT.bits:
            raise InputError(f"its result must have 2 to {softmax.LOGIT.bits} bits, not {self.bits}")

    def __call__(self, values: Integers) -> Integers:
        windows = _windows(values.astype(np.float64), self.kernel, self.stride)
        # BLAS is far faster than integer loops, and doubles hold these sums exactly.
        sums = np.tensordot(windows, self.weight.astype(np.float64), axes=((3, 4, 5), (1, 2, 3)))
        out = Format(self.bits, signed=True)
        return requantise(sums.astype(np.int64), self.bias, self.multiplier, self.shift, out)

    def parameter_bytes(self, source: Format) -> bytes:
        return self.weight_bytes() + self.scaling_bytes(source)

    @abstractmethod
    def weight_bytes(self) -> bytes:
        """The weights in the order in which the hardware uses them."""

    def scaling_bytes(self, source: Format) -> bytes:
        """Each output's multiplier, shift and bias.

        The hardware subtracts `centre(source)` from every operand, so the bias adds back what that removes.
        """
        bias = self.bias + centre(source) * self.weight.sum(axis=(1, 2, 3))
        return scaling_records(bias, self.multiplier, self.shift)


class Conv(Linear):
    """A convolution without padding."""

    def weight_bytes(self) -> bytes:
        return self.weight.astype(np.int8).tobytes()


class Dense(Linear):
    """A fully connected layer, held as a convolution whose one window is the whole map."""

    def result_shape(self, source: MapShape) -> MapShape:
        shape = super().result_shape(source)
        if self.kernel != source.size:
            raise InputError(
                f"weights shaped {self.weight.shape} do not fit a map of {source.size}×{source.size}"
            )
        return shape

    def weight_bytes(self) -> bytes:
        """The hardware works on each input pixel as it arrives, so the weights go pixel by pixel."""
        return self.weight.transpose(1, 2, 0, 3).astype(np.int8).tobytes()


@dataclass(frozen=True)
class Pool(Layer):
    """Reduces each square window of each channel to one value, in the format of its input."""

    kernel: int
    stride: int

    def result_shape(self, source: MapShape) -> MapShape:
        return source._replace(size=window_count(source.size, self.kernel, self.stride))

    def _taps(self, values: Integers) -> list[Integers]:
        """For each place in the window, the values that it sees. NumPy reduces these fastest."""
        windows = _windows(values, self.kernel, self.stride)
        return [windows[:, :, :, row, column] for row, column in np.ndindex(self.kernel, self.kernel)]


class MaxPool(Pool):
    """The largest value of each window."""

    def __call__(self, values: Integers) -> Integers:
        return np.maximum.reduce(self._taps(values))


class AvgPool(Pool):
    """The mean of each window, rounded to the nearest integer. A half rounds up, so −1.5 gives −1."""

    def __call__(self, values: Integers) -> Integers:
        count = self.kernel**2
        return (np.add.reduce(self._taps(values)) + count // 2) // count


@dataclass(frozen=True)
class Relu(Layer):
    """max(x, 0). The result is unsigned, and so one bit narrower than a signed input."""

    def result_shape(self, source: MapShape) -> MapShape:
        return source._replace(format=Format(source.format.bits - source.format.signed, signed=False))

    def __call__(self, values: Integers) -> Integers:
        return np.maximum(values, 0)


@dataclass(frozen=True)
class Softmax(Layer):
    """Ends every network. It is in no table: a model file leaves it out, and each core builds its own."""

    def result_shape(self, source: MapShape) -> MapShape:
        if (
            source.size != 1
            or source.format != softmax.LOGIT
            or not 2 <= source.channels <= softmax.MAX_CLASSES
        ):
            raise InputError(
                f"it needs a vector of 2 to {softmax.MAX_CLASSES} {softmax.LOGIT.bits}-bit logits"
            )
        return source._replace(format=softmax.PROBABILITY)

    def __call__(self, values: Integers) -> Integers:
        return softmax.softmax(values)


# Each layer type, and the `operation` that names it in a model file.
LAYERS: dict[type[Layer], str] = {
    Conv: "conv",
    Dense: "dense",
    MaxPool: "max_pool",
    AvgPool: "avg_pool",
    Relu: "relu",
}


def declaration(table: Mapping[type[Layer], T], layer: Layer, what: str) -> T:
    """The entry for the layer's exact type, so that a subclass is never taken for its parent.

    `what` names the table in the error for a type that has no entry.
    """
    if type(layer) not in table:
        known = ", ".join(kind.__name__ for kind in table)
        raise InputError(
            f"layer {layer.name}: no {what} is declared for {type(layer).__name__}, only for {known}"
        )
    return table[type(layer)]


def operation_of(layer: Layer) -> str:
    return declaration(LAYERS, layer, "operation")


def layer_type(operation: str, name: str) -> type[Layer]:
    """The type that a model file means by `operation`, for its layer `name`."""
    for kind, known in LAYERS.items():
        if known == operation:
            return kind
    raise InputError(f"layer {name}: the operation {operation!r} is not one of {', '.join(LAYERS.values())}")
