"""A chain of layers from an image, or a vector of features, to probabilities."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..integers import Integers
from .layers import Dense, Layer, MapShape, Softmax, operation_of

INPUT = "image"
OUTPUT = "packet"
MAX_LAYERS = 64
MAX_MAP_VALUES = 2**20
_NAME = re.compile(r"[a-z][a-z0-9_]*")  # names become Verilog identifiers
_BATCH = 32  # images at once; more would push their windows out of the cache


class ShapedLayer(NamedTuple):
    """A layer with the shapes of its input and its result."""

    layer: Layer
    source: MapShape
    result: MapShape


class Answers(NamedTuple):
    """One row for each image."""

    winners: Integers  # the class with the largest logit; the first, if several tie
    probabilities: Integers
    logits: Integers


@dataclass(frozen=True, eq=False)
class Network:
    """Checks on construction that each layer is declared, and fits the one before."""

    source: MapShape
    layers: tuple[Layer, ...]
    steps: tuple[ShapedLayer, ...] = field(init=False)

    def __post_init__(self) -> None:
        names = [INPUT, OUTPUT, *(layer.name for layer in self.layers)]
        if len(set(names)) < len(names) or not all(_NAME.fullmatch(name) for name in names):
            raise InputError(
                "layer names must differ, and be made of lower-case letters, digits and underscores"
            )
        softmaxes = [index for index, layer in enumerate(self.layers) if isinstance(layer, Softmax)]
        if softmaxes != [len(self.layers) - 1] or len(self.layers) > MAX_LAYERS:
            raise InputError(f"a network has at most {MAX_LAYERS} layers, and ends in its only softmax")
        if len(self.layers) < 2 or not isinstance(self.layers[-2], Dense):
            raise InputError("a network's logits come from a dense layer")
        for layer in self.layers[:-1]:
            operation_of(layer)
        object.__setattr__(self, "steps", tuple(self._steps()))

    def _steps(self) -> Iterator[ShapedLayer]:
        source = self.source
        for layer in self.layers:
            try:
                result = layer.result_shape(source)
                if result.size**2 * result.channels > MAX_MAP_VALUES:
                    raise InputError(f"its result has more than {MAX_MAP_VALUES:,} values")
            except InputError as error:
                raise InputError(f"layer {layer.name}: {error}") from None
            yield ShapedLayer(layer, source, result)
            source = result

    @property
    def classes(self) -> int:
        return self.steps[-1].result.channels

    @property
    def products(self) -> int:
        """Multiply-accumulates for one image."""
        return sum(layer.products_per_pixel * result.size**2 for layer, _, result in self.steps)

    def trace(self, images: NDArray[np.integer]) -> dict[str, Integers]:
        """Every layer's result by name, the images first."""
        size, channels, _ = self.source
        values = images.astype(np.int64).reshape(-1, size, size, channels)
        results = {INPUT: values}
        for layer in self.layers:
            values = results[layer.name] = layer(values)
        return results

    def answers(self, trace: dict[str, Integers]) -> Answers:
        logits, probabilities = (trace[layer.name][:, 0, 0] for layer in self.layers[-2:])
        return Answers(logits.argmax(axis=1), probabilities, logits)

    def __call__(self, images: NDArray[np.integer]) -> Answers:
        parts = [self.answers(self.trace(images[at : at + _BATCH])) for at in range(0, len(images), _BATCH)]
        return Answers(*map(np.concatenate, zip(*parts, strict=True)))
