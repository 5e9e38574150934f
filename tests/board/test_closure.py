"""Which clocks are tried. `tests/app/test_building.py` has what is left in the folder."""

import numpy as np
import pytest

from nilm_fpga.board.closure import Attempt, next_clock
from nilm_fpga.board.vivado.project import CLOCKS
from nilm_fpga.board.vivado.reports import Reports


def attempts_for(request, slack_at):
    attempts, clock = [], CLOCKS.first(request)
    while clock:
        reports = Reports(0, 0, 0, 0, slack_at(1000 / clock), 0.02, 1, 0)
        attempts.append(Attempt(clock, reports.met, CLOCKS.within(reports.allowed_mhz(clock))))
        clock = next_clock(CLOCKS, request, attempts)
    return attempts


@pytest.mark.parametrize(("overstated", "most_runs"), [(1, 3), (1.3, 5)])
def test_a_search_finds_the_fastest_clock_in_few_runs(overstated, most_runs):
    """A tool leaves little slack where it can close, and may miss by more than it must where it cannot."""
    for path in np.arange(3.1, 12, 0.2):
        attempts = attempts_for("max", lambda period, path=path: min(0.1, (period - path) * overstated))
        assert max(each.clock_mhz for each in attempts if each.met) == CLOCKS.within(1000 / path)
        assert len(attempts) <= most_runs


def test_a_slack_of_minus_zero_lowers_the_clock_and_a_hopeless_one_ends_the_build():
    assert [each.clock_mhz for each in attempts_for(None, lambda period: -0.0 if period < 10.5 else 1)] == [
        100,
        90.909,
    ]
    assert attempts_for(None, lambda _: -90) == [Attempt(100, False, None)]


@pytest.mark.parametrize(
    ("asked", "clock", "said"),
    [
        (166, 166.667, False),
        (166.67, 166.667, False),
        (180, 166.667, True),
        (20, 20, False),
        (250, 250, False),
    ],
)
def test_a_clock_that_the_board_cannot_make_is_rounded_down_aloud(caplog, asked, clock, said):
    assert CLOCKS.first(asked) == clock
    assert ("cannot make 180 MHz, so the clock is 166.667; the next is 200" in caplog.text) == said
