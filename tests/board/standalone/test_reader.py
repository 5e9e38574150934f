import pytest
from houses import line_bytes, packets

from nilm_fpga.board.standalone.reader import read_serial
from nilm_fpga.golden.packets import Flags, Result

# The second's sequence number looks like the start of a header.
RESULTS = [
    Result(7, Flags(0), 1, (100, 32_000, 668), tuple(1.5 * n + 0.25 for n in range(12))),
    Result(0x0038_0002, Flags.NO_MAINS, 0, (0, 0, 0), (0.0,) * 12),
    Result(9, Flags.UNSURE, 2, (10_000, 10_000, 12_766), (230.0,) * 12),
    Result(10, Flags.CLIPPED, 0, (32_768, 0, 0), (3.0,) * 12),
]
LINE = b"".join(result.words().astype("<u4").tobytes() for result in RESULTS)
SIZE = len(LINE) // len(RESULTS)


def test_a_reader_may_join_at_any_byte():
    for start in range(len(LINE)):
        assert list(read_serial([LINE[start:]], classes=3)) == RESULTS[-(-start // SIZE) :]


def test_each_result_comes_with_its_last_byte():
    taken = []

    def bytes_and_timeouts():
        for byte in LINE:
            yield b""
            taken.append(byte)
            yield bytes([byte])

    assert [len(taken) for _ in read_serial(bytes_and_timeouts(), classes=3)] == [64, 128, 192, 256]


@pytest.mark.parametrize("lost", [1, 2, 4, 7])
def test_a_packet_that_lost_bytes_is_skipped_and_the_next_is_read(lost):
    for start in range(2 * SIZE, 3 * SIZE - lost + 1):
        results = list(read_serial([LINE[:start], LINE[start + lost :]], classes=3))
        assert results == [*RESULTS[:2], RESULTS[3]]


def test_packets_of_another_type_are_skipped():
    other = Result(0, Flags(0), 0, (32_768, 0, 0)).words().astype("<u4").tobytes()
    assert list(read_serial([other, LINE], classes=3)) == RESULTS


def test_a_house_is_found_among_blanks_and_after_a_loss():
    first, second, third = packets([100, 200, 300])
    line, size = line_bytes([first, RESULTS[1], second, third]), len(line_bytes([first]))
    assert list(read_serial((bytes([byte]) for byte in line), classes=3)) == [
        first,
        RESULTS[1],
        second,
        third,
    ]
    for at in range(size):
        assert list(read_serial([line[:at], line[at + 1 :]], classes=3))[-3:] == [RESULTS[1], second, third]
