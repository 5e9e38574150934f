"""Comparing wide values in shallow steps."""

from amaranth import Cat, Value

from ..stream.pipeline import Pipeline

_GROUP_BITS = 3  # of each side, which one LUT compares


def differ(pipeline: Pipeline, left: Value, right: Value | int, name: str) -> Value:
    """`left` != `right`, `latency.DIFFER` cycles later. Left to itself, synthesis may chain all the LUTs."""
    changes = left ^ right
    groups = Cat(changes[low : low + _GROUP_BITS].any() for low in range(0, len(changes), _GROUP_BITS))
    return pipeline.register(pipeline.register(groups, f"{name}_groups").any(), name)
