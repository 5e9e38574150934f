"""BERT4NILM in integers: a window of readings in, each appliance's watts and margin out."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arith.requantise import SHIFTS, WEIGHT_LIMIT
from ..errors import InputError
from ..integers import Integers
from . import operations
from .formats import READING
from .graph import ANSWERS, ENCODINGS, READINGS, Node, graph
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
        return dict(self._results(readings))

    def __call__(self, windows: Integers) -> Integers:
        """From (window, reading) to (window, reading, appliance, watts or margin)."""
        return np.stack([last for each in windows for name, last in self._results(each) if name == ANSWERS])

    def _results(self, readings: Integers) -> Iterator[tuple[str, Integers]]:
        """It keeps each only until its last use, so that the work stays in the cache."""
        if readings.shape != (self.shape.window,) or not READING.holds(readings):
            raise InputError(f"a window is {self.shape.window} readings of {READING.bits} bits")
        live = {READINGS: readings.astype(np.int64, casting="safe")}
        last_users = {name: node for node in self.graph for name in node.inputs}
        yield READINGS, live[READINGS]
        for node in self.graph:
            settings = {"heads": self.shape.heads} if node.operation == "score" else {}
            inputs = [live.pop(name) if last_users[name] is node else live[name] for name in node.inputs]
            live[node.name] = getattr(operations, node.operation)(*inputs, **self.parts(node), **settings)
            yield node.name, live[node.name]
