"""What the sequencer tells the units."""

from dataclasses import dataclass
from enum import IntEnum


class Unit(IntEnum):
    """The one that an instruction starts."""

    EMBED = 0  # readings to residuals
    NORM = 1  # the only one that runs beside later instructions
    MULTIPLY = 2
    EMIT = 3


class Scaling(IntEnum):
    """Where a sum's multiplier comes from."""

    CHANNEL = 0
    HEAD = 1
    SHARE = 2  # of the token's softmax


class Finish(IntEnum):
    """What becomes of each wide result. A LayerNorm narrows its results, and keeps them too."""

    KEEP = 0  # as a residual
    ADD = 1  # to a residual
    NARROW = 2  # this and the next two give operands
    LOOK_UP = 3
    EXPONENTIATE = 4
    AS_KEYS = 5  # narrowed, to become weights with a row for each token
    AS_VALUES = 6  # narrowed, to become weights with a term for each token


TO_RESIDUALS = (Finish.KEEP, Finish.ADD)
TO_OPERANDS = (Finish.NARROW, Finish.LOOK_UP, Finish.EXPONENTIATE)
TO_WEIGHTS = (Finish.AS_KEYS, Finish.AS_VALUES)


@dataclass(frozen=True)
class Instruction:
    """Results come by tile, then group of tokens, then band, then channel. A band is a grain of channels.

    An instruction has several tiles or several bands, never both. Operands are addressed by the grain,
    weights by the square of a grain's side, and residuals by the value.
    """

    unit: Unit
    waits: bool = False  # until the LayerNorm that is under way has ended
    finish: Finish = Finish.KEEP
    tiles: int = 1
    groups: int = 1
    bands: int = 1  # in a tile
    beats: int = 1  # grains in a sum
    period: int = 1  # cycles from one sum to the next

    source: int = 0  # the first operands, or a LayerNorm's first residual
    source_stride: int = 0  # from one group to the next
    from_scratch: bool = False  # otherwise the operands are LayerNorm's results
    paired: bool = False  # the first half of a sum's operands belong to the token before
    opens: bool = False  # the first group has the window's first token, whose pair begins with zeros
    closes: bool = False  # the last group lies beyond the window, and its pairs end with zeros

    weights: int = 0
    weight_stride: int = 1  # from one beat to the next
    streamed: bool = False

    scaling: Scaling = Scaling.CHANNEL
    parameters: int = 0  # the first scaling record, the first group's share, or a LayerNorm's first gain
    table: int = 0
    target: int = 0  # the first result's address; for keys and values, its token
    target_stride: int = 0  # from one group to the next
