"""The latency in cycles of each component of the `disaggregator` core.

A component either builds its `valid` pipeline from its constant here, or is tested against it. The timing
model adds up the same constants. Unless a comment says otherwise, a latency runs from the last input beat
that a result needs to that result.
"""

from ...transformer.formats import INVERSE, LEVEL, MEAN_FRACTION, RECIPROCAL, ROOT_BITS, WIDE, length_bits
from ...transformer.graph import ROOT
from ...transformer.shape import TAPS
from ..latency import (
    BIAS,
    BUFFER,
    GATHER,
    MULTIPLY,
    RAM,
    REGISTER,
    SERIALISE,
    SHIFT_AND_SATURATE,
    divide,
    requantise,
)
from ..products import Products

# The sequencer
HANDOVER = 3  # from an instruction's end, or from a LayerNorm's start, to the next instruction's start
RESUME = 2  # from a LayerNorm's end to the start of an instruction that waits for it
BEGIN = 1  # from an instruction's start to its unit's first loop step

# Parts of several units
MERGE = 1  # the registered multiplexer where streams meet
FOLD = 1  # the accumulator of a row's sum, minimum or maximum
REPLAY_ROW = REGISTER + RAM  # from a row's statistic to its first value out of the FIFO
SATURATED_SUM = 2
CLAMP = 2  # the comparisons with the limits, and then the multiplexer
REGISTERED_READ = RAM + REGISTER  # a RAM, and the register behind its output multiplexer
RESIDUAL_READ = MERGE + REGISTERED_READ
OPERAND_WRITE = 1

# The embedding
FIRST_TOKEN_LEVELS = 2 + TAPS // 2  # the levels that must have come before the first token can begin
TAKE_READING = 1
NEIGHBOURS = 1
CONVOLVE = BEGIN + RAM + Products(LEVEL, 0, TAPS).delay  # to the first channel
POOL = MULTIPLY + REGISTER + WIDE.bits  # the squares, their sum, and a cycle for each bit of the root
POSITION = RAM + Products(LEVEL, 0, 1).delay
PLACE = POSITION + SATURATED_SUM

# A matrix product
MIN_PERIOD = 2  # between two sums, because nested loops register their end condition
CLAIM = 1  # before each panel of streamed weights
ADDRESS = 2  # from a loop step to its RAM addresses
UNLOAD = 1  # from the MAC's sums to the first of them on the output
RECORD = REGISTER + REGISTERED_READ  # from a sum to its scaling record
SCALE = RECORD + BIAS + MULTIPLY + SHIFT_AND_SATURATE
NARROW = CLAMP
LOOK_UP = REGISTER + RAM
LARGEST_SCORE = REGISTER + FOLD  # the largest score of a beat, and then of the row
FINE_TERMS = 2 * REGISTER + RAM + REGISTER  # subtracting the peak, clamping, the ROM, and a beat's sum
TERMS = FINE_TERMS + 2 * REGISTER  # and then the running sum, and its differences
EXPONENTIATE = LARGEST_SCORE + REPLAY_ROW + TERMS  # from a row's last score to its first term
SOFTMAX_ROW_SPACING = divide(RECIPROCAL.bits)  # between two rows, for the bit-serial division
SOFTMAX_RECIPROCAL = (  # a beat's sum, the row's, and the division
    REGISTER + FOLD + divide(RECIPROCAL.bits)
)  # the sum of a beat, that of the row, and the division
TOKEN_ADDRESS = 2
TRANSPOSE = GATHER + SERIALISE + TOKEN_ADDRESS  # to the first token's write
ADD_RESIDUAL = REGISTER + RESIDUAL_READ + SATURATED_SUM

# LayerNorm
AFFINE = REGISTERED_READ + MULTIPLY + SATURATED_SUM

# The packet
OUTPUT_ADDRESS = 2
ANSWER = OUTPUT_ADDRESS + RESIDUAL_READ + REGISTER + CLAMP  # the register follows the choice of bank
SEND = MERGE + BUFFER


def encode(encoding: str) -> int:
    """Of the input function alone, once the window's minimum is known."""
    return REGISTER + ROOT_BITS if encoding == ROOT else CLAMP


def encoder(encoding: str) -> int:
    """From a window's last reading to its first level."""
    return TAKE_READING + FOLD + REPLAY_ROW + encode(encoding)


def embedding(encoding: str, width: int) -> int:
    """From a window's last reading to its first token's first value. Levels come `width` / 2 cycles apart."""
    last_level = encoder(encoding) + width // 2 * (FIRST_TOKEN_LEVELS - 1)
    return last_level + NEIGHBOURS + CONVOLVE + requantise(width) + POOL + PLACE


def serial_root(root_bits: int) -> int:
    return root_bits + 1


def mean(width: int) -> int:
    """From a row's sum to its mean. Dividing by a power of two takes no time."""
    return MEAN_FRACTION + 1 if width & width - 1 else 0


def row_mean(width: int) -> int:
    return FOLD + mean(width)


def inverse_length(width: int) -> int:
    """The squares, their sum, its square root, the clamp to the least length, and the division."""
    return MULTIPLY + FOLD + serial_root(length_bits(width)) + CLAMP + divide(INVERSE.bits)


def normaliser(width: int) -> int:
    """From a row's last value to its first result. The row waits for its mean, and again for its length."""
    last_centred = row_mean(width) + REPLAY_ROW + SATURATED_SUM + width - 1
    return last_centred + inverse_length(width) + REPLAY_ROW + MULTIPLY


def row_spacing(width: int) -> int:
    """Between the starts of two rows of a LayerNorm. A short row must wait for the bit-serial units."""
    return max(width, mean(width), serial_root(length_bits(width)), divide(INVERSE.bits))
