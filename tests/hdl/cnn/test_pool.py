import numpy as np
import pytest
import streams

from nilm_fpga.golden.cnn.layers import Layout, MaxPool
from nilm_fpga.golden.integers import Format
from nilm_fpga.golden.plan.cnn.geometry import Sweep
from nilm_fpga.hdl.cnn.pool import TilePool


@streams.paces
@pytest.mark.parametrize(("size", "kernel", "signed"), [(5, 2, True), (7, 3, False), (2, 1, True)])
def test_tiles_are_pooled_and_what_is_left_over_is_dropped(pace, size, kernel, signed):
    source = Layout(size, 2, Format(4, signed))
    maps = np.random.default_rng(0).integers(source.format.min, source.format.max + 1, (3, size, size, 2))
    expected = MaxPool("pool", kernel, kernel)(maps).reshape(-1, 2).tolist()
    pool, beats = TilePool(source, Sweep(size, kernel, kernel, 1)), maps.reshape(-1, 2).tolist()
    got = streams.payloads(pool, beats, len(expected), pace, before_reset=beats[:3])
    assert [list(pixel) for pixel in got] == expected
