"""What a core says of itself, and so which models it can load."""

import json
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

from .classifier.classifier import classifier_bytes
from .cnn.layers import Linear, MapShape, MaxPool
from .cnn.network import Network
from .cnn.parameters import parameter_bytes
from .container import CLASSIFIER, DISAGGREGATOR, kind_of
from .errors import InputError
from .model import Model
from .transformer import parameters as transformer
from .transformer.model import Disaggregator

CNN = "cnn"
CORE_NUMBERS = {CNN: 1, CLASSIFIER: 2, DISAGGREGATOR: 3}

AnyModel = Model | Disaggregator


@dataclass(frozen=True)
class Identity:
    """`shape` covers operations, shapes and widths: not the plan, the weights, or any name."""

    core: str
    shape: int
    model_bytes: int
    image_bytes: int = 0  # of the weights that it reads from memory, if it does

    @staticmethod
    def of(core: str, model: AnyModel, *, streamed: bool = False) -> "Identity":
        loaded, image = loaded_bytes(core, model, streamed=streamed), b""
        if isinstance(model, Disaggregator):
            network = model.network
            outline = [astuple(network.shape), network.encoding, network.appliances]
            image = transformer.weight_image(network) if streamed else image
        else:
            networks = [model.network] if core == CNN else [each.network for each in model.branches.values()]
            outline = map(_outline, networks)
        return Identity(core, zlib.crc32(json.dumps([core, *outline]).encode()), len(loaded), len(image))


def check_core(core: str) -> None:
    if core not in CORE_NUMBERS:
        raise InputError(f"the core is one of {', '.join(CORE_NUMBERS)}, not {core!r}")


def kind_for(core: str) -> str:
    """Of the models that it runs."""
    check_core(core)
    return DISAGGREGATOR if core == DISAGGREGATOR else CLASSIFIER


def models_by_kind(paths: Iterable[Path], cores: Sequence[str]) -> dict[str, Path]:
    """Each file must be the only one of its kind, and for one of the `cores`."""
    found: dict[str, Path] = {}
    for path in paths:
        if (kind := kind_of(path)) in found:
            raise InputError(f"{found[kind]} and {path} both hold a {kind}; give --model once for each kind")
        if kind not in map(kind_for, cores):
            raise InputError(f"{path} holds a {kind}, which needs `--core {kind}`")
        found[kind] = path
    return found


def loaded_bytes(core: str, model: AnyModel, *, streamed: bool = False) -> bytes:
    """All that training changes, as that core loads it. A `streamed` one leaves out the matrices."""
    if (kind_for(core) == DISAGGREGATOR) != isinstance(model, Disaggregator):
        raise InputError(f"the {core} core needs a {kind_for(core)}'s model")
    if isinstance(model, Disaggregator):
        return transformer.parameter_bytes(model.network, streamed=streamed)
    return parameter_bytes(model.network) if core == CNN else classifier_bytes(model)


def _outline(network: Network) -> list[object]:
    steps: list[object] = [_sizes(network.source)]
    for layer, _, result in network.steps:
        window = [layer.kernel, layer.stride] if isinstance(layer, Linear | MaxPool) else []
        steps.append([type(layer).__name__, *map(int, window), *_sizes(result)])
    return steps


def _sizes(layout: MapShape) -> list[int]:
    return [*map(int, (layout.size, layout.channels, layout.format.bits, layout.format.signed))]
