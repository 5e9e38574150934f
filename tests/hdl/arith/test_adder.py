from itertools import product

import pytest
from amaranth import signed
from streams import evaluate

from nilm_fpga.hdl.arith.adder import add_to


@pytest.mark.parametrize("width", [2, 5])
def test_every_small_sum_with_and_without_a_carry(width):
    cases, inputs = list(product(range(-4, 4), range(4), range(2))), {"a": signed(3), "b": 2, "carry": 1}
    got = evaluate(lambda m, a, b, carry: add_to(a, b, width=width, carry=carry), cases, **inputs)
    assert got == [sum(case) % 2**width for case in cases]
    got = evaluate(lambda m, a, b, carry: add_to(b, a, width=width), cases, **inputs)
    assert got == [(a + b) % 2**width for a, b, _ in cases]
