import numpy as np
import pytest
import streams

from nilm_fpga.golden.plan.cnn.geometry import SlidingWindow
from nilm_fpga.hdl.cnn.window import LineBuffer


@streams.gaps
@pytest.mark.parametrize(
    "window",
    [
        SlidingWindow(size=5, kernel=3, stride=1, pixels=1),
        SlidingWindow(size=4, kernel=1, stride=1, pixels=2),  # no rows are stored
        SlidingWindow(size=7, kernel=2, stride=3, pixels=1),  # gaps between the windows
        SlidingWindow(size=6, kernel=3, stride=1, pixels=2),
        SlidingWindow(size=4, kernel=2, stride=1, pixels=2),  # a row needs a step to flush it
        SlidingWindow(size=9, kernel=3, stride=2, pixels=3),
        SlidingWindow(size=8, kernel=2, stride=2, pixels=4),
        SlidingWindow(size=3, kernel=3, stride=3, pixels=3),  # a row is one beat, so no RAM is needed
        SlidingWindow(size=4, kernel=4, stride=4, pixels=2),  # the smallest RAM
    ],
    ids=str,
)
def test_every_window_of_two_maps_leaves_on_time(pace, window):
    size, kernel = window.size, window.kernel
    maps = np.random.default_rng(0).integers(0, 256, (2, size, window.row_steps * window.pixels))
    beats, corners = maps.reshape(-1, window.pixels).tolist(), range(0, size - kernel + 1, window.stride)
    rows = [(image, y) for image in range(2) for y in corners]
    due = [
        (image * size + y + kernel - 1) * window.row_steps + step
        for image, y in rows
        for step in window.emitting_steps
    ]
    buffer = LineBuffer(window, pixel=8)
    results = streams.run(buffer, beats, len(due), pace, before_reset=beats[:7], stays=0, linger=5)

    windows = np.array([[[list(row) for row in each] for each in beat] for _, beat in results])
    expected = [[maps[image, y : y + kernel, x : x + kernel] for x in corners] for image, y in rows]
    assert np.array_equal(windows.reshape(len(rows), -1, kernel, kernel)[:, : len(corners)], expected)
    assert pace != (1, 1) or [cycle - buffer.latency for cycle, _ in results] == due


def test_a_window_stays_until_the_next_beat():
    buffer = LineBuffer(SlidingWindow(size=2, kernel=2, stride=1, pixels=1), pixel=8)
    driven = {"i.valid": streams.at(0, 1, 2, 3), "i.payload": lambda cycle: [cycle + 1]}
    held = streams.trace(buffer, driven, "o.payload", 9)[3 + buffer.latency :]
    assert [[list(row) for row in beat[0]] for beat in held] == [[[1, 2], [3, 4]]] * 5
