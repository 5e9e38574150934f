"""A disaggregator, and its model file."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ..branch import Tensors
from ..container import DISAGGREGATOR, SHIPPED_FOLDER, Description, check_houses, packed, unpacked
from ..errors import InputError
from ..integers import Format
from .appliances import Appliance
from .graph import ANSWERS
from .network import Transformer
from .shape import Shape

SHIPPED = SHIPPED_FOLDER / "disaggregator.safetensors"

_FLOAT = "float."


@dataclass(frozen=True, eq=False)
class Disaggregator:
    network: Transformer
    appliances: tuple[Appliance, ...]
    floats: Tensors  # the network that it was quantised from
    paper: bool  # whether it answers as the paper does: windows do not overlap, and runs may be of any length
    trained_on: dict[str, Any] = field(default_factory=dict)
    least_readings: int = 0  # fewer between two gaps get no answer

    def __post_init__(self) -> None:
        check_houses(self.trained_on)
        check_names([appliance.name for appliance in self.appliances])
        if [appliance.limit for appliance in self.appliances] != list(
            self.network.tensors[f"{ANSWERS}.limit"]
        ):
            raise InputError("the appliances and the network disagree on the limits")
        if type(self.least_readings) is not int or not 0 <= self.least_readings <= self.stride:
            raise InputError(f"the least number of readings to answer lies in 0…{self.stride}")

    @property
    def stride(self) -> int:
        """Readings from one window to the next. With half a window, each is near the middle of one."""
        return self.network.shape.window // (1 if self.paper else 2)


def columns(names: list[str]) -> list[str]:
    """Of a table of answers."""
    return ["time", *(column for name in names for column in (name, f"{name}_on"))]


def check_names(names: list[str]) -> None:
    if len(set(columns(names))) < len(columns(names)):
        raise InputError(f"the appliances' names must give different columns: {', '.join(columns(names))}")


def disaggregator_file(model: Disaggregator) -> bytes:
    network = model.network
    tensors = {
        f"{node.name}.{part}": np.ascontiguousarray(values, _stored_type(node.tensors[part].format))
        for node in network.graph
        for part, values in network.parts(node).items()
    }
    tensors |= {
        _FLOAT + name: np.ascontiguousarray(values, np.float32) for name, values in model.floats.items()
    }
    description = {
        "graph": _stored_graph(network),
        "shape": asdict(network.shape),
        "appliances": [asdict(appliance) for appliance in model.appliances],
        "paper": model.paper,
        "trained_on": model.trained_on,
    }
    if model.least_readings:
        description["least_readings"] = model.least_readings
    return packed(DISAGGREGATOR, description, tensors)


def load_disaggregator(path: Path | None = None) -> Disaggregator:
    """Without a path, the model that ships in the package."""
    return unpacked(path or SHIPPED, DISAGGREGATOR, _disaggregator)


def _disaggregator(description: Description, tensors: Tensors) -> Disaggregator:
    appliances = tuple(Appliance(**each) for each in description["appliances"])
    floats = {
        name.removeprefix(_FLOAT): values for name, values in tensors.items() if name.startswith(_FLOAT)
    }
    integers = {
        name: values.astype(np.int64, casting="safe")
        for name, values in tensors.items()
        if not name.startswith(_FLOAT)
    }
    encoding = description["graph"][0]["operation"]
    network = Transformer(Shape(**description["shape"]), encoding, len(appliances), integers)
    if _stored_graph(network) != description["graph"]:
        raise InputError("its graph is not that of a BERT4NILM of its shape")
    paper, trained_on = bool(description["paper"]), dict(description["trained_on"])
    return Disaggregator(network, appliances, floats, paper, trained_on, description.get("least_readings", 0))


def _stored_graph(network: Transformer) -> list[dict[str, Any]]:
    return [
        {"name": node.name, "operation": node.operation, "inputs": list(node.inputs)}
        for node in network.graph
    ]


def _stored_type(number_format: Format) -> str:
    size = next(size for size in (1, 2, 4) if number_format.bits <= 8 * size)
    return f"<{'i' if number_format.signed else 'u'}{size}"
