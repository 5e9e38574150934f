import numpy as np
import pytest
import streams
from numpy.lib.stride_tricks import sliding_window_view

from nilm_fpga.golden.plan.cnn.geometry import Sweep
from nilm_fpga.hdl.cnn.scan import Scan


@streams.paces
@pytest.mark.parametrize(("size", "kernel", "stride", "repeats"), [(5, 3, 1, 2), (6, 2, 3, 1), (1, 1, 1, 3)])
def test_a_scan_gives_each_window_over_and_over(pace, size, kernel, stride, repeats):
    maps = np.arange(3 * size**2).reshape(3, size, size)
    windows = sliding_window_view(maps, (kernel, kernel), axis=(1, 2))[:, ::stride, ::stride]
    expected = np.repeat(windows.reshape(-1, kernel**2), repeats, axis=0).ravel().tolist()
    scan = Scan(Sweep(size, kernel, stride, 1), width=8, repeats=repeats)
    assert (
        streams.payloads(scan, maps.ravel().tolist(), len(expected), pace, before_reset=[9] * 20) == expected
    )
