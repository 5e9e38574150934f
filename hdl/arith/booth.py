"""Dot products in LUTs, for when a plan has run out of DSPs."""

from collections.abc import Sequence

from amaranth import Cat, Const, Mux, Value, signed

from ...golden.arith.requantise import WEIGHT
from ...golden.plan.products import LUT_ROWS
from ..stream.pipeline import Pipeline
from .adder import add_to

_DIGITS = WEIGHT.bits // 2


def booth_dot(pipeline: Pipeline, weights: Sequence[Value], operands: Sequence[Value]) -> Value:
    """Signed values come `LUT_ROWS` terms a cycle. The sum follows the last of them by 3 cycles.

    Each of a weight's four radix-4 digits selects 0, ±1 or ±2 times its operand. A bit of that row, and its
    addition, fit one 6-input LUT. The rows are summed digit by digit, so that the adders stay narrow.
    """
    # Rows are offset to be unsigned, which spares the LUTs of a sign extension.
    offset = 1 << len(operands[0])
    planes = []
    for digit in range(_DIGITS):
        total: Value = Const(0)
        for count, (weight, operand) in enumerate(zip(weights, operands, strict=True), 1):
            row, negated = _row(Cat(0, weight)[2 * digit : 2 * digit + 3], operand)
            total = add_to(total, row, carry=negated, width=(2 * offset * count).bit_length())
            if count % LUT_ROWS == 0 or count == len(weights):
                total = pipeline.register(total, "plane")
        planes.append(total)
    low, high = (pipeline.register(_shifted_sum(planes[at], planes[at + 1], 2), "planes") for at in (0, 2))
    excess = len(weights) * offset * sum(4**digit for digit in range(_DIGITS))
    shape = signed((len(weights) * offset << WEIGHT.bits - 2).bit_length() + 1)
    return pipeline.register(_shifted_sum(low, high, 4) - excess, "booth", shape=shape)


def _row(digit: Value, operand: Value) -> tuple[Value, Value]:
    """The offset row, and whether it is inverted and so lacks a 1."""
    below, low, negative = digit
    row = Mux(below ^ low, Cat(operand, operand[-1]), Mux(negative ^ low, Cat(0, operand), 0))
    row ^= negative.replicate(len(row))
    return Cat(row[:-1], ~row[-1]), negative


def _shifted_sum(low: Value, high: Value, places: int) -> Value:
    return Cat(low[:places], low[places:] + high)
