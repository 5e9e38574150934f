"""Predicts a program's area on the 7 series, without synthesis.

DSPs and block RAM are counted. The LUTs are fitted to three syntheses: the shipped model under `small` and
`fast`, and the paper's size.
"""

from collections.abc import Sequence
from dataclasses import astuple
from functools import reduce
from operator import or_

from ...arith.requantise import SCALING_BYTES, biased
from ...integers import Format
from ...transformer.formats import FINE_TERM_BITS, LEVEL, OPERAND, READING, RECIPROCAL, TERM_COUNT, WIDE
from ...transformer.parameters import NORM_RECORD_BITS, WIDE_BYTES, parameters
from ...transformer.shape import TAPS
from ..area import Area, Cost, block_area, lut_area, parameter_ram_area, total
from ..products import WIDE_BITS
from . import latency
from .program import Program
from .timing import TransformerSchedule

_NORM_DSPS = 3  # the square, the inverse length and the gain
_FIXED_LUTS, _VECTOR_LUTS, _SCORE_LUTS, _MASTER_LUTS = 3200, 700, 200, 300
_PRODUCT_LUTS, _WORD_BYTE_LUTS = 8, 6


def cost(program: Program) -> Cost:
    timing = TransformerSchedule(program)
    return Cost(timing.latency, timing.interval, _arithmetic(program) + _memories(program))


def packed_dsps(program: Program) -> int:
    """The matrix engine's DSPs, each of which makes two products a cycle."""
    return program.plan.products(program.network.shape) // 2


def varying_bits(words: Sequence[int]) -> list[int]:
    """The bit positions at which a ROM's words are not all alike. The ROM stores only those."""
    differences = reduce(or_, (word ^ words[0] for word in words))
    return [place for place in range(differences.bit_length()) if differences >> place & 1]


def _rom_area(rows: Sequence[Sequence[int]]) -> Area:
    """The area of a ROM. Each of `rows` holds the fields of one word."""
    return block_area(sum(len(varying_bits(field)) for field in zip(*rows, strict=True)), len(rows))


def _arithmetic(program: Program) -> Area:
    shape, plan = program.network.shape, program.plan
    embedding = 2 * (_scaling_dsps(LEVEL, TAPS) + 1)  # each of a token's features is scaled, and squared
    further_scores = Area(_SCORE_LUTS, 1) * (program.scores_per_beat - 1)
    vector = Area(_VECTOR_LUTS, _NORM_DSPS + _scaling_dsps(OPERAND, program.longest_sum)) + further_scores
    engine = _PRODUCT_LUTS * plan.products(shape) + _WORD_BYTE_LUTS * program.word_bytes
    fixed = Area(_FIXED_LUTS + _MASTER_LUTS * plan.streamed, embedding)
    return fixed + vector * plan.vectors + Area(engine, packed_dsps(program))


def _scaling_dsps(operand: Format, terms: int) -> int:
    return 1 if biased(operand, terms).bits <= WIDE_BITS else 2


def _memories(program: Program) -> Area:
    shape, plan, loaded = program.network.shape, program.plan, parameters(program.network)
    parameter_rams = (
        (loaded.taps, TAPS),
        (loaded.tap_scaling, SCALING_BYTES),
        (loaded.positions, 1),
        (loaded.position_multipliers, 2),
        *[(loaded.tables, 1)] * plan.vectors,
    )
    # Each FIFO holds a row, and what arrives of the next while its maximum, mean or length is computed.
    row_fifos = (
        lut_area(
            WIDE.bits * program.scores_per_beat,
            shape.tokens // program.scores_per_beat + latency.LARGEST_SCORE,
        )
        + lut_area(WIDE.bits, shape.width + latency.row_mean(shape.width))
        + lut_area(WIDE.bits, shape.width + latency.inverse_length(shape.width))
    )
    operands = (program.normalised_words, program.scratch_words)
    vector = (
        total(block_area(8 * program.tile_size, words, by_byte=True) for words in operands)
        + block_area(WIDE.bits, program.residual_words)
        + block_area(FINE_TERM_BITS, TERM_COUNT) * program.scores_per_beat
        + row_fifos
    )
    return (
        total(parameter_ram_area(8 * word, len(content) // word) for content, word in parameter_rams)
        + parameter_ram_area(NORM_RECORD_BITS, len(loaded.norms) // (2 * WIDE_BYTES))
        + parameter_ram_area(program.record_bits, len(loaded.scaling) // SCALING_BYTES)
        + block_area(8 * program.tile_size, program.weight_words, by_byte=True) * plan.lanes
        + lut_area(READING.bits, shape.window)
        + lut_area(RECIPROCAL.bits * plan.vectors, program.groups)
        + _rom_area([astuple(step.instruction) for step in program.steps])
        + (_rom_area(program.fetches) if plan.streamed else Area())
        + vector * plan.vectors
    )
