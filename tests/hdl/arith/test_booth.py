import random

import pytest
from amaranth import signed
from streams import evaluate

from nilm_fpga.golden.plan.products import LUT_ROWS
from nilm_fpga.hdl.arith.booth import booth_dot
from nilm_fpga.hdl.stream.pipeline import Pipeline
from nilm_fpga.hdl.stream.values import array


@pytest.mark.parametrize(("terms", "bits"), [(1, 8), (2, 3), (3, 9), (6, 8)])
def test_every_weight_and_the_largest_sums_of_either_sign(terms, bits):
    rng, low, high = random.Random(0), -(2 ** (bits - 1)), 2 ** (bits - 1) - 1
    cases = [([w] * terms, [x] * terms) for w in (-128, -127, -86, 85, 127) for x in (low, -1, 0, high)]
    cases += [
        ([weight, *rng.choices(range(-128, 128), k=terms - 1)], rng.choices(range(low, high + 1), k=terms))
        for weight in range(-128, 128, terms)
    ]

    def build(m, *rows):
        pipeline = Pipeline(m)
        skewed = (
            [pipeline.register(x, "x", cycles=n // LUT_ROWS) for n, x in enumerate(row)] for row in rows
        )
        return booth_dot(pipeline, *skewed)

    inputs = {"weights": array(signed(8), terms), "operands": array(signed(bits), terms)}
    got = evaluate(build, cases, latency=(terms - 1) // LUT_ROWS + 3, **inputs)
    assert got == [sum(w * x for w, x in zip(*case, strict=True)) for case in cases]
