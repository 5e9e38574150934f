import numpy as np
import pytest
import torch

from nilm_fpga.train.networks import paper_network
from nilm_fpga.train.quantise import quantise
from nilm_fpga.train.recipe import Recipe
from nilm_fpga.train.symmetry import tie


@pytest.mark.parametrize("tied", [False, True])
def test_only_tied_weights_give_a_turned_image_the_same_integer_logits(tied):
    torch.manual_seed(0)
    network, images = paper_network(3), np.random.default_rng(0).integers(0, 256, (8, 50, 50))
    if tied:
        tie(network.parameters())
    integers = quantise(network, images, Recipe(tuning_steps=5, batch=4)).network
    logits = integers(images).logits
    assert len(np.unique(logits)) > 20
    assert np.array_equal(logits, integers(images[:, ::-1, ::-1]).logits) == tied
