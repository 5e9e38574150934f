import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from nilm_fpga.golden.errors import InputError

WATTS = np.random.default_rng(0).integers(100, 3000, 2400)


def rows(cells, header="time,power"):
    return [header, *(f"{cell},{watts}" for cell, watts in zip(cells, WATTS, strict=False))]


def six_seconds(start, count=20, zone=None):
    return pd.date_range(start, periods=count, freq="6s", tz=zone)


@pytest.mark.parametrize(
    ("spelling", "zone"),
    [
        ("%Y-%m-%d %H:%M:%S", None),
        ("%Y-%m-%dT%H:%M:%S.%fZ", "UTC"),
        ("%Y-%m-%d %H:%M:%S UTC", "UTC"),
        ("%Y-%m-%d %H:%M:%S+05:30", "Asia/Kolkata"),
        ("%Y/%m/%d %H:%M:%S", None),
        ("%d.%m.%Y %H:%M:%S", None),
        ("%d/%m/%y %H:%M:%S", None),
        ("%d/%m/%Y %H:%M:%S +0530", "Asia/Kolkata"),
        ("%m/%d/%Y %I:%M:%S %p", None),
        ('"%m/%d/%Y, %I:%M:%S %p"', None),
        ("%d-%b-%Y %H:%M:%S", None),
        ('"%b %d, %Y %H:%M:%S"', None),
        ("%d/%m/%Y,%H:%M:%S", None),
        ("%Y-%m-%d,%H:%M:%S", None),
    ],
)
def test_spellings(read, spelling, zone):
    times = six_seconds("2024-03-04 23:59:00")
    log = read(rows(times.strftime(spelling), "date,time,power" if ",%H" in spelling else "time,power"))
    assert_array_equal(log.mains, WATTS[:20])
    assert log.start == times[0].tz_localize(zone)


@pytest.mark.parametrize("per_second", [1, 10**3, 10**6, 10**9])
def test_unix_times(read, per_second):
    log = read(rows((1_700_000_000 + 6 * n) * per_second for n in range(20)), timezone="europe/berlin")
    assert_array_equal(log.mains, WATTS[:20])
    assert str(log.start) == "2023-11-14 23:13:20+01:00"


def test_a_time_that_never_changes_is_passed_over(read):
    cells = [f"2024-01-01T00:00:00Z,{time}" for time in six_seconds("2024-01-02")]
    assert read(rows(cells, "_start,_time,power")).start == pd.Timestamp("2024-01-02")


def test_other_counted_times(read):
    assert read(rows(45000.5 + n / 14400 for n in range(20))).start == pd.Timestamp("2023-03-15 12:00")
    log = read(rows(range(0, 120_000, 6000), "time (ms),power"))
    assert_array_equal(log.mains, WATTS[:20])
    assert log.start is None


def test_one_day_that_may_be_either_way_round_needs_an_option(read):
    lines = rows(six_seconds("2024-02-01").strftime("%d/%m/%Y %H:%M:%S"))
    with pytest.raises(InputError, match=r"01/02/2024.*--day-first or --month-first"):
        read(lines)
    assert read(lines, day_first=True).start == pd.Timestamp("2024-02-01")
    assert read(lines, day_first=False).start == pd.Timestamp("2024-01-02")


@pytest.mark.parametrize("start", ["2024-10-27 01:00", "2024-03-31 01:00"])
def test_offsets_across_a_clock_change(read, start):
    times = six_seconds(start, 2400, "Europe/Berlin")
    log = read(rows(time.isoformat() for time in times))
    assert_array_equal(log.mains, WATTS)
    assert (log.times() == times).all()


@pytest.mark.parametrize("step", [1, -1], ids=["oldest first", "newest first"])
@pytest.mark.parametrize(
    ("day", "zone"), [("2024-10-27", "Europe/Berlin"), ("2024-11-03", "America/Chicago")]
)
def test_both_autumn_hours_are_kept(read, any_chunks, day, zone, step):
    times = six_seconds(f"{day} 00:30", 2400, zone)
    header, *lines = rows(times.tz_localize(None))
    zoned, bare = (read([header, *lines[::step]], timezone=given) for given in (zone, None))
    assert_array_equal(zoned.mains, WATTS)
    assert_array_equal(bare.mains, WATTS)
    assert (zoned.times() == times).all()
    assert (bare.times() == times.tz_localize(None)).all()
    assert (bare.times(1400, 1600) == times.tz_localize(None)[1400:1600]).all()


@pytest.mark.parametrize("zone", ["Europe/Berlin", None])
def test_autumn_hours_sorted_into_each_other_are_refused(read, zone):
    header, *lines = rows(six_seconds("2024-10-27 01:00", 2400, "Europe/Berlin").tz_localize(None))
    with pytest.raises(InputError, match=r"2024-10-27 02:59.*mixed"):
        read([header, *sorted(lines)], timezone=zone)


def test_the_skipped_hour(read):
    lines = rows(six_seconds("2024-03-31 01:59", 20, "Europe/Berlin").tz_localize(None))
    assert_array_equal(read(lines, timezone="Europe/Berlin").mains, WATTS[:20])
    assert_array_equal(read(lines).mains, [*WATTS[:10], *[np.nan] * 600, *WATTS[10:20]])
    with pytest.raises(InputError, match="02:00:00 never was in Europe/Berlin"):
        read(rows(six_seconds("2024-03-31 01:59")), timezone="Europe/Berlin")


def test_a_garbled_time_is_reported_and_many_are_refused(read):
    cells = list(map(str, six_seconds("2024-01-01")))
    log = read(rows([*cells[:19], "2024-01-0x"]))
    assert len(log.mains) == 19
    assert "2024-01-0x" in log.notes[0]
    with pytest.raises(InputError, match="cannot read 5 times"):
        read(rows([*cells[:15], *["1 past 12:00"] * 5]))
    with pytest.raises(InputError, match="some times give their zone"):
        read(rows([*cells[:15], *(f"{cell}+02:00" for cell in cells[15:])]))
    with pytest.raises(InputError, match="--timezone 'Mars' is not known"):
        read(rows(cells), timezone="Mars")
