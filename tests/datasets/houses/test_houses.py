from dataclasses import astuple

import numpy as np
import pytest

from nilm_fpga.datasets.houses.appliances import learnable, metered, rule_for
from nilm_fpga.datasets.houses.house import MeteredHouse
from nilm_fpga.datasets.houses.mix import Mix
from nilm_fpga.datasets.houses.remix import Remixer
from nilm_fpga.datasets.houses.scores import power_scores
from nilm_fpga.datasets.logs.log import Log
from nilm_fpga.golden.errors import InputError
from nilm_fpga.golden.transformer.appliances import RULES

NAN = np.nan
FRIDGE, KETTLE = BOTH = [RULES["fridge"], RULES["kettle"]]


def pulses(watts, on, period, length=2000):
    return np.float32(watts) * (np.arange(length) % period < on)


def test_the_four_metrics():
    watts, truth = np.float32([0, 100, 50, 0]), np.float32([0, 80, 0, 200])
    assert astuple(power_scores(watts, watts > 0, truth, truth > 0)) == pytest.approx((0.5, 0.5, 0.55, 67.5))
    assert power_scores(watts * 0, watts < 0, truth * 0, truth < 0).f1 == 0


def test_labels_drop_noise_and_are_unknown_without_a_channel_or_a_mains():
    log = Log(np.float32([90, NAN, 90, 90, 90]), {"kettle": np.float32([4, 0, 600, 600, NAN])})
    house = MeteredHouse.labelled(log, BOTH)
    assert np.array_equal(house.watts, [[NAN] * 5, [0, NAN, 600, 600, NAN]], equal_nan=True)
    assert house.on.tolist() == [[False] * 5, [False, False, True, True, False]]
    assert house.starts(2, 1).tolist() == [2]


def test_remixed_appliances_are_in_the_mains_and_a_missing_channel_stays_unknown():
    fridge, kettle = pulses(100, 40, 100), pulses(2000, 10, 300)
    logs = [
        Log(fridge + kettle + 50, {"fridge": fridge, "kettle": kettle}),
        Log(fridge + 20_000, {"fridge": fridge}),
    ]
    remixer = Remixer(
        [MeteredHouse.labelled(log, BOTH) for log in logs], BOTH, 64, Mix(crowded=0, apparent=1)
    )
    mains, watts, on = remixer.batch(np.random.default_rng(0), 200)
    unmetered = mains.min(axis=1) > 10_000
    assert 50 < unmetered.sum() < 150 and remixer.brief == [False, True]
    assert np.isnan(watts[unmetered, 1]).all() and not np.isnan(watts[~unmetered]).any()
    assert np.ptp(mains - watts.sum(axis=1), axis=1)[~unmetered].max() < 0.01
    assert watts[~unmetered, 1][on[~unmetered, 1]].min() > 500
    assert len(np.unique(watts[~unmetered, 1].max(axis=1))) > 30


def test_a_second_background_brings_its_own_unknowns():
    fridge, kettle = pulses(100, 40, 100), pulses(2000, 10, 300)
    hidden = pulses(20_000, 1, 2)
    logs = [
        Log(fridge + kettle, {"fridge": fridge, "kettle": kettle}),
        Log(fridge + hidden, {"fridge": fridge}),
    ]
    remixer = Remixer([MeteredHouse.labelled(log, BOTH) for log in logs], BOTH, 64, Mix(crowded=1, coarse=0))
    mains, watts, _ = remixer.batch(np.random.default_rng(0), 100)
    assert np.isnan(watts[:, 1]).all(axis=1).tolist() == (mains.max(axis=1) > 10_000).tolist()


def test_a_users_appliances_get_rules_that_suit_them():
    logs = [
        Log(
            np.zeros(2000),
            {"pump": pulses(1000, 5, 50) + 30, "fridge": pulses(700, 15, 40), "idle": np.ones(2000)},
        )
    ]
    assert metered(logs) == ["fridge", "pump", "idle"]
    assert metered(logs, ["Refrigerator"]) == ["fridge"]
    assert (rule_for("pump", logs).limit, rule_for("pump", logs).threshold) == (1031, 130)
    assert (rule_for("fridge", logs).limit, rule_for("fridge", logs).threshold) == (701, 50)
    assert [each.name for each in learnable(logs)] == ["fridge", "pump"]
    with pytest.raises(InputError, match="idle never draws 10 W more than its standby"):
        learnable(logs, ["idle"])
    with pytest.raises(InputError, match="washer never draws 20 W for 1800 s"):
        learnable([Log(np.zeros(2000), {"washer": pulses(500, 100, 1000)})], ["washer"])
    with pytest.raises(InputError, match="no house meters kettle; they meter pump, fridge, idle"):
        metered(logs, ["kettle"])
