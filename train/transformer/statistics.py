"""What passes through each layer of a float BERT4NILM."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ...golden.integers import Integers
from ..scaling import Floats
from .floating import FloatModel
from .network import Norm, paired


class Seen(NamedTuple):
    """Of each channel of a layer's input or output."""

    low: Floats
    high: Floats
    moments: Floats  # summed products of the channels, and of a constant 1 after them

    @property
    def reach(self) -> float:
        return max(-self.low.min(), self.high.max())

    @property
    def mean(self) -> Floats:
        return self.moments[-1, :-1] / self.moments[-1, -1]

    @property
    def covariance(self) -> Floats:
        return self.moments[:-1, :-1] / self.moments[-1, -1] - np.outer(self.mean, self.mean)


def observe(model: FloatModel, windows: Integers) -> tuple[dict[nn.Module, Seen], dict[nn.Module, Seen]]:
    """The inputs and the outputs, by layer. `decode` stands for the layer that it is folded into."""
    network, inputs, outputs = model.network, {}, {}
    last_norm = network.stack[-1].norm2

    def record(layer: nn.Module, arguments: tuple[Tensor], result: Tensor) -> None:
        _add(inputs, layer, arguments[0], moments=isinstance(layer, nn.Linear))
        _add(outputs, layer, result, moments=False)
        if layer is last_norm:
            _add(inputs, network.decode, paired(result), moments=True)
        elif layer is network.output:
            _add(outputs, network.decode, arguments[0].atanh(), moments=False)

    layers = [layer for layer in network.modules() if isinstance(layer, Norm | nn.Linear)]
    hooks = [layer.register_forward_hook(record) for layer in layers if layer is not network.decode]
    try:
        model.outputs(windows)
    finally:
        for hook in hooks:
            hook.remove()
    return inputs, outputs


def as_array(tensor: Tensor | None) -> Floats:
    assert tensor is not None
    return tensor.detach().double().numpy()


def _add(seen: dict[nn.Module, Seen], layer: nn.Module, values: Tensor, *, moments: bool) -> None:
    rows = values.flatten(0, -2)
    extended = torch.cat([rows if moments else rows[:, :0], torch.ones(len(rows), 1)], dim=1).double()
    now = Seen(as_array(rows.amin(dim=0)), as_array(rows.amax(dim=0)), as_array(extended.T @ extended))
    if earlier := seen.get(layer):
        now = Seen(
            np.minimum(now.low, earlier.low),
            np.maximum(now.high, earlier.high),
            now.moments + earlier.moments,
        )
    seen[layer] = now
