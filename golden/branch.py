"""One trained network, and how it is laid out in a safetensors file."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .cnn.layers import Conv, Dense, Layer, Linear, MapShape, MaxPool, Relu, Softmax
from .cnn.network import Network
from .errors import InputError
from .meter.formulas import FEATURE, FEATURES

IMAGE, METER = BRANCHES = ("image", "meter")  # also the names of their inputs
FEATURE_LAYOUT = MapShape(1, len(FEATURES), FEATURE)

Node = dict[str, Any]
Tensors = dict[str, NDArray[Any]]

_OPERATIONS = {"conv": Conv, "dense": Dense, "max_pool": MaxPool, "relu": Relu}
_INTEGER_TENSORS = {"weight": np.int8, "bias": np.int32, "multiplier": np.uint16, "shift": np.uint8}


@dataclass(frozen=True, eq=False)
class FloatLayer:
    """What a linear layer was before quantisation, shaped like its integer twin."""

    weight: NDArray[np.float32]
    bias: NDArray[np.float32]
    scale: float  # the worth of one step of the integer result


@dataclass(frozen=True, eq=False)
class Branch:
    network: Network
    floats: dict[str, FloatLayer]

    def __post_init__(self) -> None:
        for layer in self.network.layers:
            if isinstance(layer, Linear):
                twin = self.floats[layer.name]
                if (twin.weight.shape, twin.bias.shape) != (layer.weight.shape, layer.bias.shape):
                    raise InputError(f"layer {layer.name}: float and integer tensors differ in shape")

    def stored(self, source: str) -> tuple[list[Node], Tensors]:
        """The graph from `source` to the logits, and its tensors."""
        graph, tensors = [], {}
        for layer in self.network.layers[:-1]:
            operation = next(name for name, kind in _OPERATIONS.items() if type(layer) is kind)
            node = {"operation": operation, "inputs": [graph[-1]["name"] if graph else source]}
            node |= {f.name: getattr(layer, f.name) for f in fields(layer) if f.name not in _INTEGER_TENSORS}
            if isinstance(layer, Linear):
                twin = self.floats[layer.name]
                node["scale"] = twin.scale
                own = {name: getattr(layer, name).astype(kind) for name, kind in _INTEGER_TENSORS.items()}
                own |= {"float_weight": twin.weight, "float_bias": twin.bias}
                tensors |= {
                    f"{layer.name}.{name}": np.ascontiguousarray(value) for name, value in own.items()
                }
            graph.append(node)
        return graph, tensors

    @staticmethod
    def restored(graph: list[Node], tensors: Tensors, source: str, layout: MapShape) -> "Branch":
        """Follows the graph from `source`, for as long as it is a chain of layers."""
        layers: list[Layer] = []
        floats = {}
        for node in graph:
            if (
                node["inputs"] != [layers[-1].name if layers else source]
                or node["operation"] not in _OPERATIONS
            ):
                continue
            name, kind = node["name"], _OPERATIONS[node["operation"]]
            arguments: dict[str, Any] = {"name": name}
            for parameter in (f.name for f in fields(kind)[1:]):
                is_tensor = parameter in _INTEGER_TENSORS
                stored = tensors[f"{name}.{parameter}"] if is_tensor else np.array(node[parameter])
                integers = stored.astype(np.int64, casting="safe")
                arguments[parameter] = integers if is_tensor else int(integers)
            layers.append(kind(**arguments))
            if issubclass(kind, Linear):
                weight, bias = (
                    tensors[f"{name}.float_{part}"].astype(np.float32) for part in ("weight", "bias")
                )
                floats[name] = FloatLayer(weight, bias, float(node["scale"]))
        return Branch(Network(layout, (*layers, Softmax("softmax"))), floats)
