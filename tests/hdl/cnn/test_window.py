import numpy as np
import streams
from hypothesis import given, settings
from hypothesis import strategies as st

from nilm_fpga.golden.plan.cnn.geometry import Sweep
from nilm_fpga.hdl.cnn.window import LineBuffer


@settings(max_examples=60)
@given(st.integers(4, 9), st.integers(1, 4), st.integers(1, 3), st.integers(1, 5), st.sampled_from([1, 0.5]))
def test_every_window_of_two_maps(size, kernel, stride, pixels, pace):
    sweep = Sweep(size, kernel, stride, pixels)
    maps = np.random.default_rng(0).integers(0, 256, (2, size, sweep.row_steps * pixels))
    beats = maps.reshape(-1, pixels).tolist()
    corners = range(0, size - kernel + 1, stride)
    count = 2 * len(corners) * -(-len(corners) // sweep.windows)
    got = streams.payloads(LineBuffer(sweep, pixel=8), beats, count, (pace, 1), before_reset=beats[:7])
    windows = np.array([[[list(row) for row in window] for window in beat] for beat in got])
    expected = [[image[y : y + kernel, x : x + kernel] for x in corners] for image in maps for y in corners]
    assert np.array_equal(windows.reshape(len(expected), -1, kernel, kernel)[:, : len(corners)], expected)
