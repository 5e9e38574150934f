import pytest
from amaranth import signed
from streams import evaluate

from nilm_fpga.hdl.arith.extreme import extreme


@pytest.mark.parametrize("sign", [1, -1])
def test_it_follows_the_valid_values_since_the_first(sign):
    steps = [(-3, 1, 1), (-4, 1, 0), (-2, 1, 0), (7, 0, 0), (-7, 0, 1), (7, 1, 0), (6, 1, 0), (-7, 1, 1)]

    def build(m, value, valid, first):
        return extreme(m, value, highest=sign > 0, valid=valid, first=first, name="best")

    cases = [(sign * value, valid, first) for value, valid, first in steps]
    got = evaluate(build, cases, latency=1, value=signed(4), valid=1, first=1)
    assert got == [sign * best for best in (-3, -3, -2, -2, -2, 7, 7, -7)]
