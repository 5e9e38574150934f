# amaranth: UnusedElaboratable=no
import pytest
import streams

from nilm_fpga.hdl.bus.backlog import Backlog
from nilm_fpga.hdl.stream.fifo import DeepBuffer

WINDOW = 6  # words: two lanes of three


def window(number):
    """Only the first word of each lane is a header, though the others look like one of lane 0."""
    return [number << 8 | (lane << 4) * (place == 0) | place for lane in range(2) for place in range(3)]


def store(windows, reading, *, spare=0, resets=()):
    """The bytes come without a pause. Gives the words that were read, the windows dropped, and `waiting`."""
    data = b"".join(word.to_bytes(4, "little") for number in range(windows) for word in window(number))
    driven = {"i.payload": list(data), "i.valid": [1] * len(data), "o.ready": reading}
    driven["in_header"] = lambda cycle: cycle % 12 < 4
    backlog = Backlog(depth=2 * WINDOW + DeepBuffer.latency + spare, window_words=WINDOW)
    watched = ["o.valid", "o.payload", "waiting", "dropped"]
    valid, words, waiting, dropped = streams.trace(backlog, driven, watched, len(data) + 60, resets=resets)
    assert [bool(each) for each in waiting] == [bool(each) for each in valid]
    return [words[cycle] for cycle in streams.high(valid) if reading(cycle)], dropped[-1], waiting


def test_a_reader_that_keeps_up_gets_every_word():
    assert store(5, lambda cycle: cycle % 3 == 0)[:2] == ([word for n in range(5) for word in window(n)], 0)


def test_whole_windows_are_dropped_and_counted_until_there_is_room():
    words, dropped, waiting = store(6, lambda cycle: cycle >= 3 * 4 * WINDOW + 8)
    assert (words, dropped) == (window(0) + window(1) + window(4) + window(5), 2)
    assert (max(waiting), waiting[-1]) == (2 * WINDOW, 0)


@pytest.mark.parametrize("spare", range(WINDOW + 1))
def test_no_depth_overflows(spare):
    words, dropped, _ = store(5, lambda cycle: cycle > 130, spare=spare)
    assert words == [word for number in range(5 - dropped) for word in window(number)]


def test_a_reset_empties_it():
    assert store(2, lambda cycle: cycle > 60, resets=[4 * WINDOW - 1])[0] == window(1)


def test_it_must_hold_a_window():
    with pytest.raises(ValueError, match="do not hold"):
        Backlog(depth=WINDOW, window_words=WINDOW)
