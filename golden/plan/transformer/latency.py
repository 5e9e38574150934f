"""The latency in cycles of each component of the `disaggregator` core.

A component builds its chain of `valid` flags from its name here or, where its structure fixes the number, is
tested against it. The timing model adds up the same names.
Unless a note says otherwise, a latency runs from the beat that completes a result to that result.
"""

from ...transformer.formats import INVERSE, LEVEL, MEAN_FRACTION, ROOT_BITS, SHARE, WIDE, length_bits
from ...transformer.graph import ROOT
from ...transformer.shape import TAPS
from ..latency import BIAS, BUFFER, GATHER, MULTIPLY, RAM, REGISTER, SERIALISE, SHIFT_AND_SATURATE, divide
from ..products import Products

# The sequencer
HANDOVER = 3  # from an instruction's end, or from a LayerNorm's start, to the next instruction's start
RESUME = 2  # from a LayerNorm's end to the start of an instruction that waits for it
BEGIN = 1  # from an instruction's start to its unit's first step

# Parts of several units
MERGE = 1  # where flows meet
FOLD = 1  # a row's sum or extreme
REPLAY_ROW = REGISTER + RAM  # from a row's statistic to its first value again
SATURATED_SUM = 2
CLAMP = 2  # a comparison with constants, and then the choice
REGISTERED_READ = RAM + REGISTER  # of a memory, and the register behind its multiplexer
RESIDUAL_READ = MERGE + REGISTERED_READ
OPERAND_WRITE = 1

# The embedding
TAKE_READING = 1
NEIGHBOURS = 1
CONVOLVE = BEGIN + RAM + Products(LEVEL, 0, TAPS).delay  # to the first channel
POOL = MULTIPLY + REGISTER + WIDE.bits  # the squares, their sum, and a cycle for each bit of the root
POSITION = RAM + Products(LEVEL, 0, 1).delay
PLACE = POSITION + SATURATED_SUM

# A multiplication
LEAST_PERIOD = 2  # between two sums, so that nested loops can work out their ends in a register
CLAIM = 1  # before each tile of streamed weights
ADDRESS = 2  # from a step to its addresses
UNLOAD = 1  # from the MAC's sums to the first of them
RECORD = REGISTER + REGISTERED_READ  # from a sum to its scaling record
SCALE = RECORD + BIAS + MULTIPLY + SHIFT_AND_SATURATE
NARROW = CLAMP
LOOK_UP = REGISTER + RAM
LARGEST_SCORE = REGISTER + FOLD  # the largest score of a beat, and then of the row
FINE_TERMS = (
    2 * REGISTER + RAM + REGISTER
)  # the distance from the peak and its clamping, the table, and the sums within a beat
TERMS = FINE_TERMS + 2 * REGISTER  # and then the running sum, and its differences
EXPONENTIATE = LARGEST_SCORE + REPLAY_ROW + TERMS  # from a row's last score to its first term
SHARE_SPACING = divide(SHARE.bits)  # between two rows of a softmax
SHARES = REGISTER + FOLD + divide(SHARE.bits)  # the sum of a beat, that of the row, and the division
TOKEN_ADDRESS = 2
TRANSPOSE = GATHER + SERIALISE + TOKEN_ADDRESS  # to the first vector's write
ADD_RESIDUAL = REGISTER + RESIDUAL_READ + SATURATED_SUM

# LayerNorm
AFFINE = REGISTERED_READ + MULTIPLY + SATURATED_SUM

# The packet
OUTPUT_ADDRESS = 2
ANSWER = OUTPUT_ADDRESS + RESIDUAL_READ + REGISTER + CLAMP  # the vector is chosen before the value is clamped
SEND = MERGE + BUFFER


def encode(encoding: str) -> int:
    """From a reading, beside the window's lowest, to its level."""
    return REGISTER + ROOT_BITS if encoding == ROOT else CLAMP


def encoder(encoding: str) -> int:
    """From a window's last reading to its first level."""
    return TAKE_READING + FOLD + REPLAY_ROW + encode(encoding)


def serial_root(root_bits: int) -> int:
    return root_bits + 1


def mean(width: int) -> int:
    """From a row's sum. Dividing by a power of two takes no time."""
    return MEAN_FRACTION + 1 if width & width - 1 else 0


def row_mean(width: int) -> int:
    return FOLD + mean(width)


def inverse_length(width: int) -> int:
    """The squares, their sum, its root, that root's lower bound, and the division."""
    return MULTIPLY + FOLD + serial_root(length_bits(width)) + CLAMP + divide(INVERSE.bits)


def normaliser(width: int) -> int:
    """From a row's last value to its first result. The row is replayed once for each statistic."""
    last_centred = row_mean(width) + REPLAY_ROW + SATURATED_SUM + width - 1
    return last_centred + inverse_length(width) + REPLAY_ROW + MULTIPLY


def row_spacing(width: int) -> int:
    """Between two rows of a LayerNorm. A short row must leave time for the steps that take a bit a cycle."""
    return max(width, mean(width), serial_root(length_bits(width)), divide(INVERSE.bits))
