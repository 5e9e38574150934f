import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

from nilm_fpga.datasets.logs.read import read_log
from nilm_fpga.golden.errors import InputError

START = 1_700_000_001


def rows(readings):
    return ["time,power_w", *(f"{START + seconds},{watts}" for seconds, watts in readings)]


def test_a_bin_is_its_mean_and_an_empty_one_holds_the_last_reading(read):
    log = read(rows([(0, 100), (2, 200), (4, 600), (18, 50), (20, 70), (24, 10)]))
    assert_array_equal(log.mains, [300, 600, 600, 60, 10])
    assert log.start == pd.Timestamp(START, unit="s", tz="UTC")
    assert log.mains.dtype == np.float32


@pytest.mark.parametrize(("silence", "between"), [(180, [200] * 29), (186, [nan] * 30)])
def test_a_silence_over_three_minutes_is_a_gap(read, silence, between):
    log = read(rows([(0, 100), (6, 200), (6 + silence, 300), (12 + silence, 400)]))
    assert_array_equal(log.mains, [100, 200, *between, 300, 400])


def test_a_coarse_reading_holds_for_its_interval_before_a_gap_and_at_the_end(read):
    log = read(rows([(0, 100), (30, 200), (60, 300), (360, 400), (390, 500)]))
    assert_array_equal(log.mains, np.repeat([100, 200, 300, *[nan] * 9, 400, 500], 5))
    assert log.interval == 30


@pytest.mark.parametrize(("count", "becomes"), [(30, 0), (31, nan)])
def test_a_mains_of_exactly_zero_for_long_is_a_gap(read, count, becomes):
    log = read(["power", "100", *["0"] * count, "100"], interval=6)
    assert_array_equal(log.mains, [100, *[becomes] * count, 100])


def test_order_repeats_and_chunks_do_not_matter(read, any_chunks):
    rng = np.random.default_rng(0)
    seconds = np.cumsum(rng.integers(1, 6, 900))
    watts = rng.integers(-900, 3000, 900)
    expected = pd.Series(watts).groupby((seconds - seconds[0]) // 6).mean()
    readings = list(zip(seconds, watts, strict=True))
    for order in (readings, readings[::-1], rng.permutation(readings), readings + readings):
        log = read(rows(order))
        assert_allclose(log.mains, expected, rtol=1e-6)
        assert log.solar


def test_rows_without_times_keep_their_places(read, any_chunks):
    log = read(["aggregate,kettle", ",", "100,1", ",2", "300,", *["400,4"] * 200, ","], interval=6)
    assert_array_equal(log.mains, [nan, 100, 100, 300, *[400] * 201])
    assert_array_equal(log.appliances["kettle"][:5], [nan, 1, 2, 2, 4])
    assert log.start is None
    assert_array_equal(read(["power", "100", "", "300", "", ""], interval=6).mains, [100, 100, 300])
    assert_array_equal(read("power\r\r\n100\r\r\n200\r\r\n300\r\r\n", interval=6).mains, [100, 200, 300])


@pytest.mark.parametrize("above", ["", "\n\n", "My meter\n\n", "2024-05-20\n", "12345\n\n", "Saved 10:00\n"])
@pytest.mark.parametrize("below", ["\n \n\t\n", '""\n,\n', "\nend\n"])
def test_only_the_rows_of_a_single_column_are_steps(read, above, below):
    log = read(f"{above}power\n100\nerror\n\n# moved\n200\n300\nunavailable\n{below}", interval=6)
    assert_array_equal(log.mains, [100, 100, 100, 200, 300, 300])


@pytest.mark.parametrize(
    ("interval", "expected"),
    [(30, np.repeat([100, 200, 300, 500], 5)), (3, [150, 400]), (10, [100, 200, 200, 300, 300, 500, 500])],
)
def test_interval(read, interval, expected):
    assert_array_equal(read(["100", "200", "300", "500"], interval=interval).mains, expected)


def test_stray_times_are_left_out(read):
    log = read(rows([(-START, 5), (0, 100), (6, 200), (10**9, 7), (12, 300)]))
    assert_array_equal(log.mains, [100, 200, 300])
    assert "left out 2 readings" in log.notes[0]
    unset = [(6 * n - START, 5) for n in range(50)]
    assert_array_equal(read(rows([*unset, (0, 100), (6, 200)])).mains, [100, 200])


@pytest.mark.parametrize("interval", [33, 60, 61])
def test_readings_up_to_a_minute_apart_keep_their_energy(read, interval):
    log = read(rows((interval * n, 100 + 900 * (n % 7 == 3)) for n in range(70)))
    assert log.interval == interval
    assert 6 * log.mains.sum() == pytest.approx(interval * (70 * 100 + 10 * 900), rel=0.02)


@pytest.mark.parametrize(
    ("lines", "hints", "message"),
    [
        (rows((62 * n, 100) for n in range(9)), {}, "62 s apart.* 60 s or less"),
        (rows((150 * (n // 2) + n % 2, 100) for n in range(99)), {}, "(74|75) s apart"),
        (rows((60 * (n // 10), n) for n in range(99)), {}, "dropped the seconds"),
        (rows((33 * n // 60 * 60, n) for n in range(99)), {}, "dropped the seconds"),
        (rows((6 * n, 0) for n in range(40)), {}, "0 W or missing throughout"),
        (rows([(0, "unavailable"), (6, "")]), {}, "no readings"),
        (["power", "100", "200"], {}, "--interval"),
        (["power", "100", "200"], {"interval": 62}, "62 s apart"),
        (["power", "100", "200"], {"interval": nan}, "--interval must"),
    ],
)
def test_refusals(read, lines, hints, message):
    with pytest.raises(InputError, match=rf"log\d+\.csv: .*{message}"):
        read(lines, **hints)


def test_progress_rises_to_one(write, any_chunks):
    seen = []
    read_log(write(rows((6 * n, 100) for n in range(500))), progress=seen.append)
    assert len(seen) > 1
    assert seen == sorted(seen)
    assert seen[-1] == 1
