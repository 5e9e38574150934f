"""The transformer's number formats. docs/formats.md gives the reasons."""

from ..integers import Format

READING = Format(16, signed=True)  # watts
LEVEL = Format(16, signed=True)  # a reading as the embedding takes it
ROOT_FRACTION = 7
ROOT_BITS = READING.bits // 2 + ROOT_FRACTION

WIDE = Format(18, signed=True)  # every scaled sum, and the residual path: a block RAM's and a DSP's width
OPERAND = Format(8, signed=True)  # of a matrix product
OPERAND_SHIFT = 6  # bits of a wide value below an operand's lowest

INDEX = Format(10, signed=True)  # into the table of GELU or tanh
NORM_FRACTION = 16  # of a centred value over its row's length
INVERSE = Format(24, signed=False)  # 2^32 over that length
INVERSE_FRACTION = 32
LEAST_LENGTH = 257  # whose inverse fits. It does the work of LayerNorm's ε
MEAN_FRACTION = 24  # of 1 / width

SCORE_FRACTION = 5
TERM_COUNT = 512  # scores further below their row's peak have no weight
TERM_FRACTION = 8  # below an operand's lowest bit
FINE_TERM_BITS = OPERAND.bits - 1 + TERM_FRACTION
SHARE = Format(16, signed=False)  # 2^22 over the sum of a row's terms
SHARE_FRACTION = 22
POSITION_SHIFT = 8

ANSWER = Format(16, signed=True)  # an appliance's watts, or its margin
MARGIN_FRACTION = 8  # of the logit that an appliance is on


def length_bits(width: int) -> int:
    """Of the length of a row of wide values."""
    return ((width * WIDE.magnitude**2).bit_length() + 1) // 2
