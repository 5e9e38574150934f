import pytest
import streams

from nilm_fpga.hdl.stream.fifo import Elastic


@streams.paces
@pytest.mark.parametrize("depth", [None, 1, 3, 8])
def test_an_elastic_pipe_loses_nothing_however_small_its_buffer(pace, depth):
    stage = Elastic(streams.Delay(width=8, cycles=4), depth=depth)
    assert streams.payloads(stage, range(50), 50, pace, before_reset=[99] * 5, linger=20) == list(range(50))


@pytest.mark.parametrize(("fewer", "keeps_up"), [(0, True), (1, False)])
def test_the_default_depth_is_the_least_that_sustains_a_beat_a_cycle(fewer, keeps_up):
    stage = Elastic(streams.Delay(width=8, cycles=4), depth=6 if fewer else None)
    cycles = [cycle - stage.latency for cycle, _ in streams.run(stage, range(20), 20, linger=20)]
    assert (cycles == list(range(20))) == keeps_up
