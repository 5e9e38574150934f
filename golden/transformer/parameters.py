"""The trained parameters, as the bytes that a core loads. Their order is the same under every plan."""

import zlib
from typing import NamedTuple

import numpy as np

from ..arith.requantise import scaling_records
from ..integers import Integers
from .formats import WIDE
from .graph import ANSWERS, Node
from .network import Transformer
from .shape import tile_size

WIDE_BYTES, TAG_BYTES = 3, 4
NORM_RECORD_BITS = 8 * WIDE_BYTES + WIDE.bits  # the stored bits of a LayerNorm's gain and offset
_MAX_BURST_BYTES = 128  # 16 beats, the most that the AXI3 ports of a Zynq take


class Parameters(NamedTuple):
    """The bytes of each parameter RAM, in the order in which they are loaded."""

    taps: bytes
    tap_scaling: bytes
    positions: bytes
    position_multipliers: bytes
    norms: bytes
    scaling: bytes
    tables: bytes
    limits: bytes
    matrices: bytes


def parameters(network: Transformer) -> Parameters:
    def of(*operations: str) -> list[dict[str, Integers]]:
        return [padded(network, node) for node in network.graph if node.operation in operations]

    def scaling(parts: dict[str, Integers]) -> bytes:
        return scaling_records(parts.get("bias", np.array(0)), parts["multiplier"], parts["shift"])

    (embedding,), (positions,), side = of("embed"), of("place"), tile_size(network.shape)
    norms = np.concatenate([np.stack([parts["gain"], parts["offset"]], axis=1) for parts in of("norm")])
    return Parameters(
        taps=embedding["weight"].astype("i1").tobytes(),
        tap_scaling=scaling(embedding),
        positions=positions["weight"].astype("i1").tobytes(),
        position_multipliers=positions["multiplier"].astype("<u2").tobytes(),
        norms=norms.astype("<i4").reshape(-1, 1).view("u1")[:, :WIDE_BYTES].tobytes(),
        scaling=b"".join(map(scaling, of("dense", "score"))),
        tables=b"".join(parts["table"].astype("i1").tobytes() for parts in of("look_up")),
        limits=network.tensors[f"{ANSWERS}.limit"].astype("<i2").tobytes(),
        matrices=b"".join(_in_tiles(parts["weight"], side) for parts in of("dense")),
    )


def padded(network: Transformer, node: Node) -> dict[str, Integers]:
    """The node's tensors. A dense layer is padded with zero outputs, up to a multiple of the tile size."""
    parts = network.parts(node)
    if node.operation != "dense":
        return parts
    spare = -len(parts["bias"]) % tile_size(network.shape)
    return {part: np.pad(values, [(0, spare), (0, 0)][: values.ndim]) for part, values in parts.items()}


def burst_bytes(network: Transformer) -> int:
    """The size of an AXI burst. A tile is a whole number of bursts, and so is every fetch."""
    return min(_MAX_BURST_BYTES, tile_size(network.shape) ** 2)


def tag(matrices: bytes) -> bytes:
    """A checksum by which a core recognises its weights in memory. It is never 0, so cleared memory fails."""
    return (zlib.crc32(matrices) or 1).to_bytes(TAG_BYTES, "little")


def parameter_bytes(network: Transformer, *, streamed: bool) -> bytes:
    """All that a core's load port takes. A core that streams its matrices loads their tag in their place."""
    *others, matrices = parameters(network)
    return b"".join([*others, tag(matrices) if streamed else matrices])


def weight_image(network: Transformer) -> bytes:
    """What a streaming core reads from memory: one burst that begins with the tag, and then the matrices."""
    matrices = parameters(network).matrices
    return tag(matrices).ljust(burst_bytes(network), b"\0") + matrices


def _in_tiles(weight: Integers, side: int) -> bytes:
    return weight.reshape(len(weight) // side, side, -1, side).swapaxes(1, 2).astype("i1").tobytes()
