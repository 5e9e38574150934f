"""What the sequencer tells the units."""

from dataclasses import dataclass
from enum import IntEnum


class Unit(IntEnum):
    """The one that an instruction starts."""

    EMBED = 0  # readings to residuals
    NORM = 1
    MULTIPLY = 2
    RESTACK = 3  # keys or values from the operands' memory to the weights'
    EMIT = 4


class Scaling(IntEnum):
    """Where a sum's multiplier comes from."""

    CHANNEL = 0
    HEAD = 1
    SHARE = 2  # of the token's softmax


class Finish(IntEnum):
    """What becomes of each wide result."""

    KEEP = 0  # as a residual
    ADD = 1  # to a residual
    BOTH = 2  # kept, and narrowed too
    NARROW = 3  # this and the later ones give operands
    LOOK_UP = 4
    EXPONENTIATE = 5


@dataclass(frozen=True)
class Instruction:
    """Results come by tile, then group of tokens, then channel. A band is a grain of channels.

    Operands are addressed by the grain, weights by a grain of each lane, and residuals by the value.
    """

    unit: Unit
    finish: Finish = Finish.KEEP
    tiles: int = 1
    groups: int = 1
    bands: int = 1  # in a tile
    beats: int = 1  # grains in a sum
    period: int = 1  # cycles from one sum, or one value of a norm, to the next

    source: int = 0
    source_stride: int = 0  # from one group to the next
    paired: bool = False  # the first half of a sum's operands are the token's before
    weights: int = 0
    streamed: bool = False
    transposed: bool = False  # of a restacking: tokens become terms, and not rows

    scaling: Scaling = Scaling.CHANNEL
    parameters: int = 0  # the first of its scaling records, or of a norm's gains
    table: int = 0
    target: int = 0
    target_stride: int = 0
    residual: int = 0
