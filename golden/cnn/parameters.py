"""Everything that training changes, as the bytes that a core loads. Their order owes nothing to the plan."""

import numpy as np

from ..arith.requantise import centre, scaling_records
from ..integers import Format
from .layers import Dense, Linear
from .network import Network


def weight_bytes(layer: Linear) -> bytes:
    """By output and then term. A dense layer has one such block for each pixel of its input."""
    weight = layer.weight.transpose(1, 2, 0, 3) if isinstance(layer, Dense) else layer.weight
    return weight.astype(np.int8).tobytes()


def scaling_bytes(layer: Linear, source: Format) -> bytes:
    """With the bias for centred operands."""
    bias = layer.bias + centre(source) * layer.weight.sum(axis=(1, 2, 3))
    return scaling_records(bias, layer.multiplier, layer.shift)


def parameter_bytes(network: Network) -> bytes:
    return b"".join(
        weight_bytes(layer) + scaling_bytes(layer, source.format)
        for layer, source, _ in network.steps
        if isinstance(layer, Linear)
    )
