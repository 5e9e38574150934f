from dataclasses import replace

import pytest
from houses import WINDOW_S, line_bytes, packets

from nilm_fpga.app.monitoring.ticks import Mark, line_ticks
from nilm_fpga.board.standalone.reader import read_serial

STEADY = packets([1000] * 12)
SIZE = len(line_bytes(STEADY[:1]))


def counted(results, last=None):
    """Seconds, and joules in and out."""
    ticks = list(line_ticks(results, last))
    return ticks[-1].end_s, sum(tick.imported_j for tick in ticks), sum(tick.exported_j for tick in ticks)


def windows(count):
    return pytest.approx((count * WINDOW_S, count * WINDOW_S * 1000, 0))


def test_counting_starts_with_the_first_packet():
    assert counted(STEADY[4:]) == windows(7)


def test_lost_packets_lose_no_energy():
    assert counted([*STEADY[:3], STEADY[5], STEADY[7], *STEADY[10:]]) == windows(11)


def test_the_clock_may_wrap():
    assert counted(packets([1000] * 12, clock=2**32 - 20_000)) == windows(11)


def test_after_a_reset_all_that_the_board_has_counted_is_new():
    assert counted([*STEADY, *STEADY[3:]]) == windows(11 + 12)


def test_a_later_run_goes_on_from_the_mark():
    assert counted(STEADY[8:], Mark(3, STEADY[3].house))[1] == pytest.approx(8 * 400)


def test_a_spoilt_packet_never_changes_the_totals():
    line = line_bytes(STEADY)
    for at in range(5 * SIZE, 6 * SIZE):
        flipped = [
            line[:at] + bytes([line[at] ^ bit]) + line[at + 1 :] for bit in (1, 2, 4, 8, 16, 32, 64, 128)
        ]
        for spoilt in (line[:at] + line[at + 1 :], line[:at] + line[at + 5 :], *flipped):
            _, imported, exported = counted(read_serial([spoilt], classes=3))
            assert (imported, exported) == pytest.approx((4400, 0), abs=10), at


@pytest.mark.parametrize("bit", range(32))
def test_a_spoilt_sequence_number_is_no_reset(bit):
    results = packets([1000] * 49)
    results[45] = replace(results[45], sequence=45 ^ 1 << bit)
    assert counted(results) == windows(48)


def test_a_spoilt_first_packet_is_not_the_start():
    first = replace(STEADY[5], house=STEADY[5].house._replace(imported=0))
    assert counted([first, *STEADY[6:]]) == windows(5)
