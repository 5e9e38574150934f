import numpy as np
import streams

from nilm_fpga.golden.plan.cnn.geometry import Pacing, Sweep
from nilm_fpga.hdl.cnn.pacer import Pacer


@streams.gaps
def test_beats_are_cut_into_steps_and_each_window_gets_its_cycles(pace):
    """Five pixels a row come in beats of three, so each row's last beat has a spare place."""
    pacer = Pacer(Pacing(Sweep(5, 2, 1, 1), parts=3, window_cycles=4), shape=8, depth=20)
    maps = np.arange(60).reshape(2, 5, 6)
    cycles, steps = zip(
        *streams.run(pacer, maps.reshape(-1, 3).tolist(), 50, pace, before_reset=[[9] * 3] * 7), strict=True
    )
    assert list(steps) == maps[..., :5].ravel().tolist()
    least = np.ones((2, 5, 5), int)
    least[:, 1:, 1:] = 4
    assert (np.diff(cycles) >= least.ravel()[:-1]).all()
    if pace == (1, 1):
        assert list(cycles) == (pacer.latency + np.cumsum(least) - least.ravel()).tolist()


def test_a_row_gets_extra_steps_to_push_its_last_windows_out():
    sweep = Sweep(4, 2, 1, 2)
    assert (sweep.row_beats, sweep.row_steps) == (2, 3)
    steps = streams.payloads(Pacer(Pacing(sweep, 1, 1), shape=8, depth=8), [[n] for n in range(8)], 12)
    assert np.reshape(steps, (4, 3))[:, :2].ravel().tolist() == list(range(8))
