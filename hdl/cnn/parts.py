"""The form in which a module declares the RTL of its layer types."""

from collections.abc import Callable, Iterator
from typing import Any

from amaranth.lib import data

from ...golden.cnn.layers import Layer, MapShape
from ..stream.ports import Pipe
from ..stream.values import array, shape_of

# The components of one layer in the order of the data, each with a name for its role.
Parts = Iterator[tuple[str, Pipe]]

# For each layer type, the function that builds its parts from its `PlannedLayer`.
Builders = dict[type[Layer], Callable[[Any], Parts]]


def pixel_layout(feature_map: MapShape) -> data.ArrayLayout:
    """All the channels of one pixel."""
    return array(shape_of(feature_map.format), feature_map.channels)
