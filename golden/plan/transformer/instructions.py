"""The instruction set of the `disaggregator` core."""

from dataclasses import dataclass
from enum import IntEnum


class Unit(IntEnum):
    """The unit that an instruction starts."""

    EMBED = 0  # turns the readings into tokens, in the residual RAM
    NORM = 1  # the only one that runs in the background
    MULTIPLY = 2
    EMIT = 3


class Scaling(IntEnum):
    """Which factor scales a matrix product's sums."""

    CHANNEL = 0  # a record for each output channel, in a dense layer
    HEAD = 1  # one record for all of a head's scores
    RECIPROCAL = 2  # 1 / the sum of the token's softmax terms


class Finish(IntEnum):
    """What is done with each 18-bit result. A LayerNorm has `NARROW`, and also writes its results back."""

    KEEP = 0  # stored in the residual RAM
    ADD = 1  # added to what is in the residual RAM
    NARROW = 2  # rounded to a byte; this and the next two go to an operand RAM
    LOOK_UP = 3  # GELU or tanh
    EXPONENTIATE = 4  # softmax
    AS_KEYS = 5  # rounded, and stored in the weight RAM with a row for each token
    AS_VALUES = 6  # likewise, with a column for each token


TO_RESIDUALS = (Finish.KEEP, Finish.ADD)
TO_OPERANDS = (Finish.NARROW, Finish.LOOK_UP, Finish.EXPONENTIATE)
TO_WEIGHTS = (Finish.AS_KEYS, Finish.AS_VALUES)


@dataclass(frozen=True)
class Instruction:
    """One step of the program. A matrix product runs these loops, from the outermost:

        panel, group of tokens, band, `lanes` channels at once, beat of the sum

    A band is `tile_size` output channels. A panel is the weights that serve every group before the next panel
    is used. It normally has one band. Attention scores have one panel of many bands instead, so that a
    token's whole row comes at once. No instruction has several of both.

    Operand addresses count words of `tile_size` bytes, weight addresses count tiles, and residual addresses
    count values.
    """

    unit: Unit
    waits_for_norm: bool = False  # it does not start until the running LayerNorm has ended
    finish: Finish = Finish.KEEP
    panels: int = 1
    groups: int = 1
    bands: int = 1  # in a panel
    beats: int = 1  # the terms of a sum, divided by the tile size
    period: int = 1  # cycles from one sum to the next

    source: int = 0  # the address of the first operand, or of a LayerNorm's first residual
    source_stride: int = 0  # from one group to the next
    from_scratch: bool = False  # the operands are in the scratch RAM, and not in the normalised RAM
    paired: bool = False  # the first half of a sum's operands are the previous token's, for the decoder
    pad_first: bool = False  # the first group has token 0, whose previous token is zeros
    pad_last: bool = False  # the last group lies beyond the window, so its own tokens are zeros

    weights: int = 0  # the first tile
    weight_stride: int = 1  # from one beat to the next
    streamed: bool = False  # the weights are in the ring buffer, and each panel must be claimed

    scaling: Scaling = Scaling.CHANNEL
    parameters: int = 0  # the index of the first scaling record, reciprocal, or LayerNorm gain
    table: int = 0  # which activation table
    target: int = 0  # the address of the first result; for keys and values, the first token
    target_stride: int = 0  # from one group to the next
