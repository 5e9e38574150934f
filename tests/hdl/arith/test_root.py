import random
from math import isqrt

import pytest
from streams import gaps, run

from nilm_fpga.hdl.arith.root import SerialRoot, square_root
from nilm_fpga.hdl.stream.compose import Map


@gaps
@pytest.mark.parametrize("serial", [False, True])
def test_roots_round_down(serial, pace):
    roots = [1, 2, 2**9 - 1, *random.Random(0).sample(range(1, 2**9), 12)]
    values = [2**18 - 1, *(root * root + step for root in roots for step in (-1, 0))]
    pipe = SerialRoot(root_bits=9) if serial else Map(18, 9, square_root, cycles=9)
    spacing = pipe.latency if serial else 1
    seen = run(pipe, values, len(values), pace, before_reset=[5], spacing=spacing, stays=0, linger=20)
    assert [root for _, root in seen] == [isqrt(value) for value in values]
    assert pace != (1, 1) or seen[0][0] == pipe.latency
