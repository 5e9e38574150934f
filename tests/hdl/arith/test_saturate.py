import numpy as np
import pytest
from amaranth import signed
from streams import evaluate

from nilm_fpga.golden.integers import Format
from nilm_fpga.hdl.arith.saturate import saturated


@pytest.mark.parametrize("bits", [2, 4, 5, 6])
def test_every_value_of_six_bits(bits):
    values, result = range(-32, 32), Format(bits, signed=True)
    got = evaluate(lambda m, x: saturated(x, result), [(x,) for x in values], x=signed(6))
    assert got == result.saturate(np.array(values)).tolist()
