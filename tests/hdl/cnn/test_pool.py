import numpy as np
import pytest
import streams

from nilm_fpga.golden.cnn.layers import MapShape, MaxPool
from nilm_fpga.golden.integers import Format
from nilm_fpga.golden.plan.cnn.geometry import Sweep
from nilm_fpga.hdl.cnn.pool import TilePool


@streams.gaps
@pytest.mark.parametrize(
    ("size", "kernel", "signed"), [(5, 2, True), (7, 3, False), (4, 2, False), (4, 1, True)]
)
def test_tiles_are_pooled_and_what_is_left_over_is_dropped(pace, size, kernel, signed):
    source = MapShape(size, 2, Format(4, signed))
    maps = np.random.default_rng(0).integers(source.format.min, source.format.max + 1, (3, size, size, 2))
    expected = MaxPool("pool", kernel, kernel)(maps).reshape(-1, 2).tolist()
    pool, beats = TilePool(source, Sweep(size, kernel, kernel, 1)), maps.reshape(-1, 2).tolist()
    cycles, got = zip(*streams.run(pool, beats, len(expected), pace, before_reset=beats[:3]), strict=True)
    assert pace != (1, 1) or cycles[0] == (kernel - 1) * (size + 1) + pool.latency
    assert [list(pixel) for pixel in got] == expected
