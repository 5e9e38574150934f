import random
from itertools import product

import pytest
from amaranth import signed, unsigned
from streams import evaluate

from nilm_fpga.golden.plan.latency import MULTIPLY
from nilm_fpga.hdl.arith.multiply import full_width, multiply, negated_if
from nilm_fpga.hdl.stream.pipeline import Pipeline


def samples(shape):
    low = -(2 ** (shape.width - 1)) * shape.signed
    return [
        low,
        low + 2**shape.width - 1,
        0,
        1,
        *(low + random.Random(n).getrandbits(shape.width) for n in (1, 2)),
    ]


@pytest.mark.parametrize(
    ("wide", "narrow", "dsps"),
    [
        (signed(25), signed(18), 1),
        (unsigned(24), unsigned(17), 1),
        (unsigned(24), signed(18), 1),
        (signed(26), signed(18), 2),
        (unsigned(25), unsigned(17), 2),
        (unsigned(25), signed(5), 2),
        (signed(20), unsigned(18), 2),
        (signed(42), unsigned(16), 2),
    ],
    ids=str,
)
def test_products_at_the_limits_take_a_second_dsp_only_if_they_must(wide, narrow, dsps):
    cases, multipliers = list(product(samples(wide), samples(narrow))), []

    class Watching(Pipeline):
        def register(self, value, *arguments, **options):
            if getattr(value, "operator", None) == "*":
                multipliers.append(value)
            return super().register(value, *arguments, **options)

    got = evaluate(lambda m, a, b: multiply(Watching(m), a, b), cases, latency=MULTIPLY, a=wide, b=narrow)
    assert got == [a * b for a, b in cases]
    assert len(multipliers) == dsps
    if dsps == 2:  # the low half fills the narrow port, but for a sign bit
        assert multipliers[0].operands[0].shape() == unsigned(17)


@pytest.mark.parametrize(("shape", "values"), [(signed(3), range(-4, 4)), (unsigned(3), range(8))])
def test_a_guarded_factor_has_its_top_bit_inverted_unless_it_is_valid(shape, values):
    cases = [(x, valid) for valid in (1, 0) for x in values]
    got = evaluate(lambda m, x, valid: full_width(x, valid), cases, x=shape, valid=1)
    assert got == [*values, *values[4:], *values[:4]]


def test_negation_wraps_at_the_most_negative_value():
    cases = list(product(range(2), range(-4, 4)))
    got = evaluate(lambda m, negate, x: negated_if(negate, x), cases, negate=1, x=signed(3))
    assert got == [(-x if negate else x) % 8 for negate, x in cases]
