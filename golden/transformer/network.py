"""BERT4NILM in integers: a window of readings in, each appliance's watts and margin out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arith.requantise import SHIFTS, WEIGHT_LIMIT
from ..errors import InputError
from ..integers import Integers
from . import operations
from .formats import READING
from .fused import FusedTransformer
from .graph import ENCODINGS, READINGS, Node, graph
from .shape import MAX_APPLIANCES, Shape

# What a tensor's format would allow, but hardware does not.
_FURTHER_RULES = {
    "weight": lambda values: values.min() >= -WEIGHT_LIMIT,
    "shift": lambda values: np.isin(values, SHIFTS).all(),
    "limit": lambda values: values.min() > 0,
}


@dataclass(frozen=True, eq=False)
class Transformer:
    shape: Shape
    encoding: str  # of its input: one of ENCODINGS
    appliances: int
    tensors: dict[str, Integers]  # by NODE.PART

    def __post_init__(self) -> None:
        if self.encoding not in ENCODINGS or not 1 <= self.appliances <= MAX_APPLIANCES:
            raise InputError(f"a transformer has a known input, and 1…{MAX_APPLIANCES} appliances")
        for node in self.graph:
            for part, (shape, number_format) in node.tensors.items():
                values = self.tensors[name := f"{node.name}.{part}"]
                if values.shape != shape:
                    raise InputError(f"tensor {name} is shaped {values.shape}, and {shape} is needed")
                if not (number_format.holds(values) and _FURTHER_RULES.get(part, len)(values)):
                    raise InputError(f"tensor {name} has a value that the hardware cannot hold")

    @cached_property
    def graph(self) -> list[Node]:
        return graph(self.shape, self.encoding, self.appliances)

    def parts(self, node: Node) -> dict[str, Integers]:
        return {part: self.tensors[f"{node.name}.{part}"] for part in node.tensors}

    def trace(self, readings: Integers) -> dict[str, Integers]:
        """Every node's result by name, for one window."""
        results = {READINGS: self._checked(readings)}
        for node in self.graph:
            settings = {"heads": self.shape.heads} if node.operation == "score" else {}
            inputs = [results[name] for name in node.inputs]
            results[node.name] = getattr(operations, node.operation)(*inputs, **self.parts(node), **settings)
        return results

    def __call__(self, windows: Integers) -> Integers:
        """From (window, reading) to (window, reading, appliance, watts or margin): the last of each trace."""
        fused = FusedTransformer(
            self.shape, self.encoding, {node.name: self.parts(node) for node in self.graph}
        )
        return np.stack([fused(self._checked(each)) for each in windows])

    def _checked(self, readings: Integers) -> Integers:
        if readings.shape != (self.shape.window,) or not READING.holds(readings):
            raise InputError(f"a window is {self.shape.window} readings of {READING.bits} bits")
        return readings.astype(np.int64, casting="safe")
