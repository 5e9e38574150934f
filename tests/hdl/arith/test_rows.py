import pytest
import streams
from amaranth import signed

from nilm_fpga.hdl.arith.rows import RowExtreme, RowSum, WithStatistic, _Fold, is_less

ROWS = [[-8, -8, -8], [7, 7, 7], [-8, 7, 0], [7, -8, 6], [1, 2, 3], [3, 2, 1], [-1, 0, -1], [0, -1, 0]]
VALUES = [value for row in ROWS for value in row]
BENCH = {"before_reset": [5] * 4, "stays": 0, "linger": 20}


class FirstOfRow(_Fold):
    def _take(self, m, folded, first):
        with m.If(first):
            m.d.sync += folded.eq(self.i.payload)


@streams.gaps
@pytest.mark.parametrize(
    ("make", "reduce"),
    [
        (lambda: RowSum(signed(4), signed(6), row=3), sum),
        (lambda: RowExtreme(signed(4), row=3, largest=True), max),
        (lambda: RowExtreme(signed(4), row=3, largest=False), min),
        (lambda: FirstOfRow(signed(4), signed(4), row=3), lambda row: row[0]),
    ],
    ids=["sum", "max", "min", "first"],
)
def test_each_row_is_reduced_to_one_value(make, reduce, pace):
    got = streams.run(pipe := make(), VALUES, len(ROWS), pace, **BENCH)
    assert [value for _, value in got] == [reduce(row) for row in ROWS]
    assert pace != (1, 1) or got[0][0] == 2 + pipe.latency


def test_less_than_at_equality_and_across_the_whole_range():
    cases = [(a, b) for a in range(-4, 4) for b in range(-4, 4)]
    got = streams.evaluate(lambda m, a, b: is_less(a, b), cases, a=signed(3), b=signed(3))
    assert got == [a < b for a, b in cases]


@streams.gaps
def test_rows_that_follow_each_other_at_once_each_get_their_own_statistic(pace):
    pipe = WithStatistic(RowSum(signed(4), signed(6), row=3), row=3)
    got = streams.run(pipe, VALUES, len(VALUES), pace, **BENCH)
    assert [(each.value, each.statistic) for _, each in got] == [(x, sum(row)) for row in ROWS for x in row]
    assert pace != (1, 1) or [cycle for cycle, _ in got] == [2 + pipe.latency + n for n in range(len(VALUES))]


@pytest.mark.parametrize(("pace", "depth"), [(1, 3 + 2), (4, 3)])
def test_a_row_leaves_at_its_pace_from_a_fifo_that_is_just_deep_enough(pace, depth):
    def make():
        return WithStatistic(RowSum(signed(4), signed(6), row=3), row=3, pace=pace)

    got = streams.run(pipe := make(), [1, -5, 7], 3, **BENCH)
    assert [(cycle, each.value, each.statistic) for cycle, each in got] == [
        (2 + pipe.latency + n * pace, value, 3) for n, value in enumerate([1, -5, 7])
    ]
    assert [each.depth for each in streams.memories(make())] == [depth]
