"""The network's operations, on batches shaped (image, row, column, channel).

Each says what it makes of an input's layout, and raises `InputError` if it cannot take it.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ..arith import softmax
from ..arith.requantise import BIAS, MULTIPLIER, SHIFTS, WEIGHT_LIMIT, requantise
from ..errors import InputError
from ..frontend.image import PIXEL
from ..integers import Format, Integers

MAX_OPERAND_BITS = 8


class MapShape(NamedTuple):
    """Maps are square; a vector is a map of one pixel."""

    size: int
    channels: int
    format: Format


def image_layout(size: int) -> MapShape:
    return MapShape(size, 1, PIXEL)


def _window_count(size: int, kernel: int, stride: int) -> int:
    if not 1 <= kernel <= size or not 1 <= stride <= size:
        raise InputError(f"a window of {kernel} with stride {stride} does not fit a map of {size}×{size}")
    return (size - kernel) // stride + 1


def _windows(values: NDArray[Any], kernel: int, stride: int) -> NDArray[Any]:
    """As (image, row, column, window row, window column, channel)."""
    windows = sliding_window_view(values, (kernel, kernel), axis=(1, 2))[:, ::stride, ::stride]
    return np.moveaxis(windows, 3, 5)


@dataclass(frozen=True, eq=False)
class Linear:
    """Weighted sums over square windows, each output channel with its own requantisation."""

    name: str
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

    def layout(self, source: MapShape) -> MapShape:
        self._check_parameters()
        if self.weight.shape[2:] != (self.kernel, source.channels):
            raise InputError(f"weights shaped {self.weight.shape} do not fit {source.channels} channels")
        if source.format.bits > MAX_OPERAND_BITS:
            raise InputError(f"its input has {source.format.bits} bits, and at most {MAX_OPERAND_BITS} fit")
        size = _window_count(source.size, self.kernel, self.stride)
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


class Conv(Linear):
    pass


class Dense(Linear):
    """One window as large as the whole map."""

    def layout(self, source: MapShape) -> MapShape:
        layout = super().layout(source)
        if self.kernel != source.size:
            raise InputError(
                f"weights shaped {self.weight.shape} do not fit a map of {source.size}×{source.size}"
            )
        return layout


@dataclass(frozen=True)
class MaxPool:
    name: str
    kernel: int
    stride: int

    def layout(self, source: MapShape) -> MapShape:
        return source._replace(size=_window_count(source.size, self.kernel, self.stride))

    def __call__(self, values: Integers) -> Integers:
        windows = _windows(values, self.kernel, self.stride)
        taps = [windows[:, :, :, row, column] for row, column in np.ndindex(self.kernel, self.kernel)]
        return np.maximum.reduce(taps)


@dataclass(frozen=True)
class Relu:
    name: str

    def layout(self, source: MapShape) -> MapShape:
        return source._replace(format=Format(source.format.bits - source.format.signed, signed=False))

    def __call__(self, values: Integers) -> Integers:
        return np.maximum(values, 0)


@dataclass(frozen=True)
class Softmax:
    name: str

    def layout(self, source: MapShape) -> MapShape:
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


Layer = Conv | Dense | MaxPool | Relu | Softmax
