"""Everything that training changes, as the bytes that a core loads."""

from .network import Network


def parameter_bytes(network: Network) -> bytes:
    """Each layer's trained values in turn. The bytes are the same under every plan."""
    return b"".join(layer.parameter_bytes(source.format) for layer, source, _ in network.steps)
