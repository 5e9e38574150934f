import numpy as np
import pytest
import streams
from numpy.lib.stride_tricks import sliding_window_view

from nilm_fpga.golden.plan.cnn.geometry import Sweep
from nilm_fpga.hdl.cnn.scan import Scan


@streams.gaps
@pytest.mark.parametrize(("size", "kernel", "stride", "repeats"), [(4, 3, 1, 2), (6, 2, 3, 1), (1, 1, 1, 3)])
def test_a_scan_gives_each_window_over_and_over(pace, size, kernel, stride, repeats):
    maps = np.arange(3 * size**2).reshape(3, size, size)
    windows = sliding_window_view(maps, (kernel, kernel), axis=(1, 2))[:, ::stride, ::stride]
    expected = np.repeat(windows.reshape(-1, kernel**2), repeats, axis=0).repeat(2).tolist()
    scan, spacing = (
        Scan(Sweep(size, kernel, stride, 1), pixel=8, repeats=repeats, hold=2),
        len(expected) // 3 + 2,
    )
    results = streams.run(
        scan, maps.ravel().tolist(), len(expected), pace, spacing=spacing, before_reset=[9] * 3, patience=400
    )
    assert [pixel for _, pixel in results] == expected
    assert pace != (1, 1) or results[0][0] == (kernel - 1) * (size + 1) * spacing + scan.latency
