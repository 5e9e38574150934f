"""The transformer's number formats. docs/formats.md gives the reasons."""

from ..integers import Format

READING = Format(16, signed=True)  # watts
LEVEL = Format(16, signed=True)  # an encoded reading, the convolution's input
ROOT_FRACTION = 7
ROOT_BITS = READING.bits // 2 + ROOT_FRACTION

WIDE = Format(18, signed=True)  # every scaled sum, and the residual path: a block RAM's and a DSP's width
OPERAND = Format(8, signed=True)  # an activation that goes into a matrix product
OPERAND_SHIFT = 6  # the low bits that an 18-bit value loses as it becomes an operand

INDEX = Format(10, signed=True)  # into the table of GELU or tanh
NORM_FRACTION = 16  # fraction bits of a centred value divided by its row's Euclidean length
INVERSE = Format(24, signed=False)  # 2^32 / that length
INVERSE_FRACTION = 32
LEAST_LENGTH = 257  # the shortest whose inverse fits; clamping to it replaces LayerNorm's ε
MEAN_FRACTION = 24  # fraction bits of 1 / width

SCORE_FRACTION = 5
TERM_COUNT = 512  # entries of softmax's table; scores further below their row's maximum count as 0
TERM_FRACTION = 8  # fraction bits of those entries
FINE_TERM_BITS = OPERAND.bits - 1 + TERM_FRACTION
RECIPROCAL = Format(16, signed=False)  # 2^22 / the sum of a row's softmax terms
RECIPROCAL_FRACTION = 22
POSITION_SHIFT = 8

ANSWER = Format(16, signed=True)  # an appliance's watts, or its on/off margin
MARGIN_FRACTION = 8  # fraction bits of the logit that an appliance is on


def length_bits(width: int) -> int:
    """The bits that hold the Euclidean length of a row of `width` 18-bit values."""
    return ((width * WIDE.magnitude**2).bit_length() + 1) // 2
