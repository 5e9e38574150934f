import numpy as np
import pytest

from nilm_fpga.app.monitoring.overlap import OverlapSearch, uncovered

ROWS = 200_000
TIMES = np.arange(ROWS) / 5000
PERIODIC = np.tile(np.sin(2 * np.pi * np.arange(100) / 100), ROWS // 100)
NOISY = np.rint(100 * PERIODIC + np.random.default_rng(0).normal(size=ROWS))


def offset(first, second, wave, *, timed=False, later=None):
    """Of the `second` range of rows against the `first`."""
    others = []
    for (start, stop), current in ((first, wave), (second, wave if later is None else later)):
        search = OverlapSearch(others)
        for rows in np.array_split(np.arange(start, stop), 1 + start % 7):
            search.take(PERIODIC[rows], current[rows], TIMES[rows] if timed else None)
        others = [search.fingerprint]
    return next(search.offsets())


@pytest.mark.parametrize(("wave", "timed"), [(NOISY, False), (NOISY, True), (PERIODIC, True)])
def test_any_two_parts_of_a_recording_are_placed_to_the_row(wave, timed):
    rng = np.random.default_rng(1)
    for _ in range(40):
        first, second = (sorted(rng.choice(40, 2, replace=False) * 4999) for _ in range(2))
        shared = min(first[1], second[1]) > max(first[0], second[0])
        assert offset(first, second, wave, timed=timed) == (second[0] - first[0] if shared else None)


def test_a_wave_that_repeats_is_no_sign_of_an_overlap():
    assert offset((0, 9000), (9030, 30_000), PERIODIC) is None


def test_clocks_that_put_two_parts_apart_are_believed():
    looped = np.tile(NOISY[:20_000], 10)
    assert offset((0, 12_000), (12_000, 25_000), looped) == -8000
    assert offset((0, 12_000), (12_000, 25_000), looped, timed=True) is None


def test_recordings_that_only_begin_alike_do_not_overlap():
    assert offset((0, 30_000), (0, 20_000), NOISY, later=np.where(TIMES < 3, NOISY, 2 * NOISY)) is None


def test_what_is_left_uncovered():
    assert uncovered(100, [(120, 130), (-5, 10), (30, 60), (40, 50), (-9, -7)]) == [(10, 30), (60, 100)]
