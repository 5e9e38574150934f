import pytest
import streams
from buses import HollowCore

from nilm_fpga.golden.plan.latency import BUFFER
from nilm_fpga.hdl.bus.adc import AdcAdapter
from nilm_fpga.hdl.stream.fifo import DeepBuffer


def adapter(**options):
    adapted = AdcAdapter(core := HollowCore(), **options)
    adapted.core = core
    return adapted


def read(starts, reading, *, spacing=1, resets=(), **options):
    """The core sends a packet from each of `starts`, and each word is the number of its cycle.

    Returns the words that leave, the count of dropped packets, and the cycle of the first word.
    """
    cycles = [start + spacing * n for start in starts for n in range(3)]
    driven = {
        "core.o.valid": lambda cycle: cycle in cycles and not any(0 <= cycle - each < 3 for each in resets),
        "core.o.payload": lambda cycle: {"data": cycle, "last": cycle not in cycles[::3] + cycles[1::3]},
        "o.ready": reading,
    }
    watched = ["o.valid", "o.payload", "core.o.ready", "dropped", "overruns"]
    valid, words, ready, dropped, overruns = streams.trace(
        adapter(**options), driven, watched, 90, resets=resets
    )
    left = [(cycle, words[cycle]) for cycle in streams.high(valid) if reading(cycle)]
    assert all(ready) and not any(overruns)
    assert [word.last for _, word in left] == [0, 0, 1] * (len(left) // 3)
    return [word.data for _, word in left], dropped[-1], left[0][0]


def test_packets_pass_after_the_buffers_latency():
    assert read([1, 4, 20], lambda cycle: True) == ([1, 2, 3, 4, 5, 6, 20, 21, 22], 0, 1 + BUFFER)


@pytest.mark.parametrize(("words", "latency"), [(32, BUFFER), (33, DeepBuffer.latency)])
def test_long_packets_wait_in_block_ram(words, latency):
    assert read([1, 20], lambda cycle: True, words=words) == ([1, 2, 3, 20, 21, 22], 0, 1 + latency)


def test_a_blocked_reader_loses_whole_packets_which_are_counted_and_the_next_is_right():
    words, dropped, _ = read([0, 10, 20, 30, 50], lambda cycle: cycle > 28 and cycle % 3 > 0, spacing=3)
    assert (words, dropped) == ([0, 3, 6, 10, 13, 16, 50, 53, 56], 2)


def test_a_packets_room_is_free_from_the_cycle_after_its_last_word_has_left():
    assert read([0, 12], lambda cycle: cycle >= 10, packets=1)[:2] == ([0, 1, 2], 1)
    assert read([0, 13], lambda cycle: cycle >= 10, packets=1)[:2] == ([0, 1, 2, 13, 14, 15], 0)


def test_a_last_word_that_is_stalled_frees_no_room():
    assert read([0, 10], lambda cycle: not 4 <= cycle < 20, packets=1)[:2] == ([0, 1, 2], 1)


def test_a_reset_in_mid_packet_forgets_it():
    assert read([0, 10], lambda cycle: cycle > 5, resets=[1], packets=1)[:2] == ([10, 11, 12], 0)


def test_samples_that_the_core_refuses_are_counted():
    driven = {
        "i.valid": [1, 1, 0, 0, 1],
        "core.i.ready": [1, 0, 0, 1, 0],
        "i.payload": [{"voltage": -2, "current": 3}],
    }
    valid, payload, overruns = streams.trace(
        adapter(), driven, ["core.i.valid", "core.i.payload", "overruns"], 8
    )
    assert (streams.high(valid), payload[0]) == ([0, 1, 4], {"data": 0x0003_FFFE, "last": 0})
    assert overruns == [0, 0, 0, 1, 1, 1, 2, 2]


def test_the_registers_and_the_load_reach_the_core():
    driven = {"registers.box": 30, "load.data": 77, "core.load.full": 1}
    watched = ["core.registers.box", "core.load.data", "load.full"]
    assert streams.trace(adapter(), driven, watched, 1) == [[30], [77], [1]]
