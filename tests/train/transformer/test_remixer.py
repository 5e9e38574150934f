from dataclasses import replace

import numpy as np
import torch

from nilm_fpga.datasets.houses.library import Habit, library
from nilm_fpga.datasets.houses.mix import Mix
from nilm_fpga.datasets.houses.plugs import PlugTrace
from nilm_fpga.datasets.logs.log import Log
from nilm_fpga.datasets.simulated.loads import LOADS, simulated_runs
from nilm_fpga.golden.transformer.appliances import RULES, Appliance
from nilm_fpga.golden.transformer.status import runs
from nilm_fpga.train.transformer.floating import levels
from nilm_fpga.train.transformer.remixed import root_levels
from nilm_fpga.train.transformer.remixer import Remixer

WINDOW = 64
BOTH = [RULES["fridge"], Appliance("urn", 3000, 500)]  # with a user's own, nothing is simulated
PLAIN = Mix(real=0, empty=0, crowded=0, unknown=0, coarse=0, short=0, apparent=1)


def pulses(watts, on, period):
    return np.float32(watts) * (np.arange(2000) % period < on)


FRIDGE, URN = pulses(100, 40, 100), pulses(2000, 10, 300)
HOUSE = Log(FRIDGE + URN + 50, {"fridge": FRIDGE, "urn": URN})


def remixed(logs, plugs=(), **changes):
    sources = library(logs, plugs, BOTH, WINDOW)
    remixer = Remixer(sources, BOTH, WINDOW, replace(PLAIN, **changes), torch.device("cpu"))
    return [part.numpy() for part in remixer.batch([0], 200)]


def test_the_appliances_are_in_the_mains_at_many_sizes():
    mains, watts, on, trust = remixed([HOUSE], crowded=0.3, empty=0.2, coarse=0.5)
    assert np.percentile((mains - watts.sum(axis=1)).std(axis=1), 90) < 8
    assert watts[:, 1][on[:, 1]].min() >= 500 and watts[:, 1][~on[:, 1]].max() < 500
    assert len(np.unique(watts[:, 1].max(axis=1))) > 50 and (trust == 1).all()


def test_an_unmetered_appliance_is_doubted_and_an_unmetered_fridge_is_not_learnt_from():
    logs = [HOUSE, Log(FRIDGE + 10_000, {"fridge": FRIDGE}), Log(URN + 30_000, {"urn": URN})]
    mains, _, _, trust = remixed(logs, scale=1, brief_scale=1)
    weights = {(house // 9000, *row) for house, row in zip(mains.min(axis=1), trust[..., 0], strict=True)}
    assert weights == {(0, 1, 1), (1, 1, 0.25), (3, 0, 1)}


def test_a_second_house_brings_its_own_doubts():
    mains, _, _, trust = remixed([HOUSE, Log(FRIDGE + 20_000, {"fridge": FRIDGE})], crowded=1)
    assert (trust[:, 1, 0] < 1).tolist() == (mains.min(axis=1) > 10_000).tolist()


def test_plugs_give_runs_and_unknown_loads():
    plugs = [PlugTrace("a", "urn", pulses(6000, 5, 90), 6), PlugTrace("b", "saw", pulses(20_000, 5, 90), 6)]
    mains, watts, _, _ = remixed([HOUSE], plugs, unknown=0.1, native=0, brief=0.05)
    assert 4900 < np.percentile(watts[:, 1].max(axis=1), 97) < 13_000
    assert 30 < np.sum((mains - watts.sum(axis=1)).max(axis=1) > 13_000) < 110


def test_slower_meters_log_means_or_samples_up_to_a_minute_apart():
    ramp = np.arange(2000, dtype=np.float32) * 2 + 1000
    mains, *_ = remixed([Log(ramp, {"fridge": FRIDGE * 0})], real=1, coarse=1)
    holds = [np.diff(np.flatnonzero(np.diff(window))) for window in mains]
    assert {1, 2, 5, 6, 10} <= set(np.concatenate(holds)) and max(map(max, holds)) == 10
    minutely = mains[[min(each) == 10 for each in holds], WINDOW // 2]
    assert 0.3 < np.mean(minutely % 2) < 0.7  # a sample of the ramp is even, and a mean of ten is odd


def test_a_short_stretch_is_continued_as_the_golden_model_does_and_not_learnt_from():
    mains, _, _, trust = remixed([HOUSE], short=1)
    lengths = trust[:, 0].sum(axis=1).astype(int)
    assert lengths.min() < 10 and lengths.max() > 55
    assert all(
        (window[length:] == window[length - 1]).all() for window, length in zip(mains, lengths, strict=True)
    )


def test_a_plug_that_lags_the_mains_is_aligned_and_habits_are_found():
    sources = library(
        [Log(HOUSE.mains, {"fridge": np.roll(FRIDGE, 2), "urn": np.roll(URN, 2)})], (), BOTH, WINDOW
    )
    assert np.array_equal(sources.backgrounds[0].watts, [FRIDGE, URN])
    assert sources.habits == [Habit.MOSTLY_ON, Habit.BRIEF, Habit.UNKNOWN] and not sources.donors[-1]


def test_simulated_loads_draw_a_houses_watts_and_pause_between_devices():
    for load in LOADS:
        watts = simulated_runs(load, np.random.default_rng(0), 5, 1000)
        assert watts.min() == 0 and 30 < watts.max() < 12_500
        assert np.sum(np.diff(runs(watts == 0)) >= 1000) == 5


def test_training_sees_the_golden_models_levels():
    readings = np.random.default_rng(0).integers(-(2**15), 2**15, (50, WINDOW))
    assert np.array_equal(root_levels(torch.tensor(readings, dtype=torch.float32)), levels("root", readings))
