from dataclasses import replace

import numpy as np
import pytest
from berts import STREAMABLE, TINY, at_the_limits, extreme_readings, random_readings, random_transformer

from nilm_fpga.datasets.simulated.mains import example_mains
from nilm_fpga.golden.transformer.graph import ANSWERS, CLIP, ROOT
from nilm_fpga.golden.transformer.model import load_disaggregator


def assert_as_traced(network, windows):
    assert np.array_equal(network(windows), [network.trace(window)[ANSWERS] for window in windows])


@pytest.mark.parametrize("shape", [TINY, STREAMABLE, replace(TINY, width=6, heads=3, depth=2, hidden=1030)])
def test_random_and_extreme_networks_give_the_bits_of_the_specification(shape):
    rng = np.random.default_rng(0)
    for encoding in (CLIP, ROOT) * 3:
        network = random_transformer(rng, shape, encoding)
        windows = np.concatenate([random_readings(rng, shape, 2), extreme_readings(shape)[-2:]])
        assert_as_traced(network, windows)
        assert_as_traced(at_the_limits(rng, network), windows)


def test_scores_that_saturate_give_them_too():
    rng = np.random.default_rng(1)
    network = random_transformer(rng, STREAMABLE)
    steep = {"block1_scores.multiplier": np.array([60_000]), "block1_scores.shift": np.array([8])}
    assert_as_traced(replace(network, tensors=network.tensors | steep), random_readings(rng, STREAMABLE, 4))


def test_the_shipped_model_gives_them_too():
    mains = example_mains(960, np.random.default_rng(0))
    assert_as_traced(load_disaggregator().network, mains.astype(np.int64).reshape(2, -1))
