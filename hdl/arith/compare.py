"""A pipelined comparison of wide values."""

from amaranth import Cat, Value

from ..stream.pipeline import Pipeline

_GROUP_BITS = 3  # one 6-input LUT compares this many bits of each side


def differ(pipeline: Pipeline, left: Value, right: Value | int, name: str) -> Value:
    """`left` != `right`, `latency.DIFFER` cycles later. Unregistered, synthesis may chain the LUTs."""
    changes = left ^ right
    groups = Cat(changes[low : low + _GROUP_BITS].any() for low in range(0, len(changes), _GROUP_BITS))
    return pipeline.register(pipeline.register(groups, f"{name}_groups").any(), name)
