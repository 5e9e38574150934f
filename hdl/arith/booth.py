"""Dot products in LUTs by radix-4 Booth recoding, for when a plan has run out of DSPs."""

from collections.abc import Sequence

from amaranth import Cat, Const, Mux, Value, signed

from ...golden.arith.requantise import WEIGHT
from ...golden.plan.products import LUT_ROWS
from ..stream.pipeline import Pipeline
from .adder import add_to

_DIGITS = WEIGHT.bits // 2


def booth_dot(pipeline: Pipeline, weights: Sequence[Value], operands: Sequence[Value]) -> Value:
    """The dot product of signed 8-bit `weights` and signed `operands`.

    The inputs are skewed: term n must come n // `LUT_ROWS` cycles after the first. The sum follows the last
    term by 3 cycles, and a new dot product may start in every cycle.

    Each of a weight's four Booth digits selects 0, ±1 or ±2 times its operand. One bit of that partial
    product and its addition fit one 6-input LUT. Partial products of the same digit are summed first, so that
    the adders stay narrow.
    """
    # An offset makes each partial product unsigned, which saves the LUTs of a sign extension.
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
    """One partial product with its offset, and the carry that completes it if it is negated."""
    below, low, negative = digit
    row = Mux(below ^ low, Cat(operand, operand[-1]), Mux(negative ^ low, Cat(0, operand), 0))
    row ^= negative.replicate(len(row))
    return Cat(row[:-1], ~row[-1]), negative


def _shifted_sum(low: Value, high: Value, places: int) -> Value:
    return Cat(low[:places], low[places:] + high)
