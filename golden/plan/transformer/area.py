"""What a program costs on the 7 series, worked out without synthesis.

DSPs and block RAM are counted. The LUTs are fitted to two syntheses, both with three vectors.
"""

from ...arith.requantise import SCALING_BYTES, biased
from ...integers import Format
from ...transformer.formats import LEVEL, OPERAND, READING, SHARE, WIDE
from ...transformer.parameters import WIDE_BYTES, parameters
from ...transformer.shape import TAPS
from ..area import Area, Cost, block_area, lut_area, memory_area, store_area, total
from ..products import WIDE_BITS
from .program import Program
from .timing import Schedule

_BYTE_LANE_BITS = 9  # of a block RAM that is written by the byte
_STATISTIC_CYCLES = 56  # that a row waits for its inverse length
_FIXED_LUTS, _VECTOR_LUTS, _PRODUCT_LUTS, _WORD_BYTE_LUTS, _MASTER_LUTS = 3100, 1300, 8, 11, 300


def cost(program: Program) -> Cost:
    timing = Schedule(program)
    return Cost(timing.latency, timing.interval, _arithmetic(program) + _memories(program))


def packed_dsps(program: Program) -> int:
    """Those of the matrix engine, which hold two products each."""
    return program.plan.products(program.network.shape) // 2


def _arithmetic(program: Program) -> Area:
    shape, plan = program.network.shape, program.plan
    embedding = 2 * (_scaling_dsps(LEVEL, TAPS) + 1)  # each of a token's features is scaled, and squared
    mean = 2 if shape.width & shape.width - 1 else 0  # otherwise it is a shift
    norm = mean + 3  # the square, the inverse length and the gain
    vector = Area(_VECTOR_LUTS, norm + _scaling_dsps(OPERAND, program.longest_sum))
    engine = _PRODUCT_LUTS * plan.products(shape) + _WORD_BYTE_LUTS * program.word_bytes
    fixed = Area(_FIXED_LUTS + _MASTER_LUTS * plan.streamed, embedding)
    return fixed + vector * plan.vectors + Area(engine, packed_dsps(program))


def _scaling_dsps(operand: Format, terms: int) -> int:
    return 1 if biased(operand, terms).bits <= WIDE_BITS else 2


def _memories(program: Program) -> Area:
    shape, vectors, loaded = program.network.shape, program.plan.vectors, parameters(program.network)
    stores = (
        (loaded.taps, TAPS),
        (loaded.tap_scaling, SCALING_BYTES),
        (loaded.positions, 1),
        (loaded.position_multipliers, 2),
        (loaded.norms, 2 * WIDE_BYTES),
        (loaded.scaling, SCALING_BYTES),
        *[(loaded.tables, 1)] * vectors,
    )
    waiting_rows = (shape.tokens, shape.width, shape.width + _STATISTIC_CYCLES)
    vector = (
        block_area(_BYTE_LANE_BITS * program.grain, program.operand_words)
        + block_area(WIDE.bits, program.residual_words)
        + total(lut_area(WIDE.bits, row) for row in waiting_rows)
    )
    return (
        total(store_area(8 * word, len(content) // word) for content, word in stores)
        + block_area(_BYTE_LANE_BITS * program.word_bytes, program.weight_words)
        + lut_area(READING.bits, shape.window)
        + memory_area(SHARE.bits * vectors, program.groups)
        + vector * vectors
    )
