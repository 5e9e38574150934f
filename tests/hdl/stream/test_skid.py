import streams

from nilm_fpga.hdl.stream.skid import SkidBuffer


@streams.paces
def test_every_beat_comes_once_and_in_order(pace):
    got = streams.payloads(SkidBuffer(8), range(60), 60, pace, before_reset=[99] * 3, stays=0, linger=20)
    assert got == list(range(60))


def test_it_passes_a_beat_a_cycle_after_its_latency():
    assert streams.run(SkidBuffer(8), range(5), 5, linger=5) == [
        (n + SkidBuffer.latency, n) for n in range(5)
    ]


def test_a_stall_reaches_the_source_a_cycle_late_and_a_reset_empties_both_registers():
    driven = {"i.valid": [1] * 4, "i.payload": [7, 8, 9, 9]}
    ready, valid = streams.trace(SkidBuffer(8), driven, ["i.ready", "o.valid"], 6, resets=[3])
    assert (ready, valid) == ([1, 1, 0, 0, 1, 1], [0, 1, 1, 1, 0, 0])
