from dataclasses import replace

import pytest
from houses import WINDOW_S, frames

from nilm_fpga.app.monitoring.ticks import line_ticks
from nilm_fpga.golden.flags import Flags

STEADY = frames([1000] * 12)


def counted(heard, last=None):
    """Seconds, and joules in and out."""
    ticks = list(line_ticks(heard, last))
    return ticks[-1].end_s, sum(tick.imported_j for tick in ticks), sum(tick.exported_j for tick in ticks)


def windows(count):
    return pytest.approx((count * WINDOW_S, count * WINDOW_S * 1000, 0))


def mark(frame):
    return next(line_ticks([frame])).mark


def blank(frame):
    return frame._replace(result=replace(frame.result, flags=Flags.NO_MAINS, house=None))


def test_counting_starts_with_the_first_packet():
    assert counted(STEADY[4:]) == windows(7)


def test_lost_packets_lose_no_energy():
    assert counted([*STEADY[:3], STEADY[5], STEADY[7], *STEADY[10:]]) == windows(11)


def test_after_a_reset_all_that_the_board_has_counted_is_new():
    assert counted([*STEADY, *STEADY[3:]]) == windows(11 + 12)


def test_a_later_run_goes_on_from_the_mark():
    assert counted(STEADY[8:], mark(STEADY[3]))[1] == pytest.approx(8 * 400)


def test_another_boards_mark_adds_nothing():
    assert counted(STEADY[8:], mark(frames([5], board=8)[0])) == windows(3)


def test_import_and_export_stay_apart_while_nobody_listens():
    heard = frames([0, 1000, 1000, -300, 0])
    assert counted([heard[0], heard[-1]])[1:] == pytest.approx((800, 120))


def test_energy_is_counted_where_no_window_ever_ends():
    assert counted(map(blank, frames([1000] * 31))) == windows(30)


def test_the_tally_may_wrap_while_nobody_listens():
    first, last = STEADY[0], STEADY[-1]
    house = last.result.house._replace(imported=last.result.house.imported + 3 * 2**52)
    late = last._replace(result=replace(last.result, house=house))
    assert counted([first, late])[1] == pytest.approx(house.joules(3 * 2**52) + 11 * 400, abs=1)
