from dataclasses import replace

import numpy as np
import pytest
from berts import TINY, as_model, random_transformer
from hypothesis import given
from hypothesis import strategies as st

from nilm_fpga.golden.transformer.appliances import Appliance
from nilm_fpga.golden.transformer.estimate import estimate, every_window, why_unanswered, window_count
from nilm_fpga.golden.transformer.status import steady

MODEL = as_model(random_transformer(np.random.default_rng(0)))
NAN = np.nan
logs = st.lists(st.just(NAN) | st.floats(-500, 50_000, width=32), min_size=1, max_size=90).map(np.float32)


def answering(function):
    """An engine that gives (watts, margin, watts, margin) from the windows."""
    return lambda windows: np.stack(np.broadcast_arrays(windows, *function(windows))[1:], -1).reshape(
        *windows.shape, 2, 2
    )


@pytest.mark.parametrize("paper", [False, True])
@given(st.lists(st.integers(1, 500), min_size=1, max_size=4))
def test_every_reading_gets_its_own_answer_and_no_window_spans_a_gap(paper, lengths):
    mains = np.concatenate(
        [[*(1000 * part + 1 + np.arange(length)), NAN] for part, length in enumerate(lengths)]
    )
    seen, model = [], replace(MODEL, paper=paper)
    result = estimate(mains, model, answering(lambda windows: seen.extend(windows) or (windows, 1, 0, -1)))
    assert np.array_equal(np.where(result.known, result.watts[0], NAN), mains, equal_nan=True)
    assert all(len(set(window // 1000)) == 1 for window in seen)
    assert len(seen) == window_count(mains, model)


@given(logs)
def test_appliances_never_add_up_to_more_than_the_mains(mains):
    watts, on, known = estimate(mains, MODEL)
    assert (watts >= 0).all() and not watts[~on].any()
    assert (watts.sum(axis=0) <= np.maximum(mains, 0))[known].all()
    assert known.tolist() == (~np.isnan(mains)).tolist() and not on[:, ~known].any()


def test_the_surer_appliance_is_served_first():
    result = estimate(np.float32([1000.9, 250, -40]), MODEL, answering(lambda _: (800, 5, 300, 90)))
    assert result.watts.tolist() == [[700, 0, 0], [300, 250, 0]]
    assert result.on.all()


def test_one_window_fades_into_the_next_unless_as_in_the_paper():
    mains, engine = (
        np.arange(18, dtype=np.float32) + 1000,
        answering(lambda w: (70 * (w[:, :1] > 1000), 1, 0, -1)),
    )
    assert estimate(mains, MODEL, engine).watts[0].tolist() == [0] * 6 + [10, 20, 30, 40, 50, 60] + [70] * 6
    longer = np.arange(24, dtype=np.float32) + 1000
    assert estimate(longer, replace(MODEL, paper=True), engine).watts[0].tolist() == [0] * 12 + [70] * 12


def test_a_short_run_is_dropped_and_a_pause_is_on_at_no_watts():
    first, second = MODEL.appliances
    model = replace(MODEL, appliances=(replace(first, min_on_s=18, min_off_s=6), second))
    mains, engine = (
        np.float32([0, 100, 0, 100, 0, 0, 100, 100, 0]) + 50,
        answering(lambda w: (40, w - 100, 0, -1)),
    )
    result = estimate(mains, model, engine)
    assert (result.watts[0].tolist(), result.on[0].sum()) == ([0, 40, 0, 40, 0, 0, 0, 0, 0], 3)
    assert estimate(mains, replace(model, paper=True), engine).on[0].sum() == 4


@pytest.mark.parametrize(
    ("before", "after"),
    [("11.1..11", "1111...."), ("1.1.....", "111....."), (".11..11.", "........"), ("........", "........")],
)
def test_pauses_are_bridged_before_runs_are_dropped(before, after):
    result = steady(
        np.array([mark == "1" for mark in before]), Appliance("a", 100, 10, min_on_s=18, min_off_s=6)
    )
    assert "".join(".1"[flag] for flag in result.tolist()) == after


def test_too_few_readings_are_continued_with_their_last():
    windows = every_window(np.float32([1, 2, 3, NAN, *range(13)]), TINY.window)
    assert windows.tolist() == [[1, 2] + [3] * 10, list(range(12)), list(range(1, 13))]


def test_a_run_that_a_gap_cuts_is_not_dropped_for_its_length():
    model = replace(MODEL, appliances=tuple(replace(each, min_on_s=1800) for each in MODEL.appliances))
    mains = np.float32([50, 150, 50, 150, 150, NAN, 150, 50])
    result = estimate(mains, model, answering(lambda w: (40, w - 100, 0, -1)))
    assert result.watts[0].tolist() == [0, 0, 0, 40, 40, 0, 40, 0]


@pytest.mark.parametrize("failed", [0, -9999])
def test_the_network_does_not_see_a_failed_poll_but_sees_export(failed):
    seen, mains = [], np.float32([failed, 300, 310, failed, failed, 320, -5, -80, 330, 340, 350, failed])
    result = estimate(mains, MODEL, answering(lambda windows: seen.extend(windows) or (40, 1, 0, -1)))
    assert seen[0].tolist() == [300, 300, 310, 310, 310, 320, -5, -80, 330, 340, 350, 350]
    assert result.watts[0].tolist() == (40 * (mains > 0)).tolist()


def test_a_stretch_under_the_models_least_gets_no_answer_and_a_reason():
    model, seen = replace(MODEL, least_readings=5), []
    mains = np.float32([*[100] * 4, NAN, *[200] * 5, NAN, 300])
    result = estimate(mains, model, answering(lambda windows: seen.extend(windows) or (40, 1, 0, -1)))
    assert result.known.tolist() == result.on[0].tolist() == (mains == 200).tolist()
    assert result.watts[0].sum() == 5 * 40 and len(seen) == window_count(mains, model) == 1
    assert "for 0.5 minutes of readings" in why_unanswered(mains, result.known, model)
    assert why_unanswered(mains[4:11], result.known[4:11], model) is None
