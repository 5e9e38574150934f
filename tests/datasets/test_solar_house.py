from itertools import islice, pairwise

import numpy as np

from nilm_fpga.datasets.simulated.solar_house import LOADS, SolarHouse


def test_each_load_goes_on_and_off_in_turn_every_10_to_30_seconds():
    switchings = list(islice(SolarHouse().switchings(), 200))
    assert all(9.9 < later.time_s - earlier.time_s < 30.1 for earlier, later in pairwise(switchings))
    for load in LOADS:
        own = [each.on for each in switchings if each.load is load]
        assert len(own) > 10 and own == [n % 2 == 0 for n in range(len(own))]


def test_a_seed_fixes_the_house():
    first, again, other = (next(SolarHouse(seed).pieces()) for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)
