from types import SimpleNamespace

import numpy as np
import torch

from nilm_fpga.datasets.houses.library import library
from nilm_fpga.datasets.logs.log import Log
from nilm_fpga.golden.transformer.appliances import Appliance
from nilm_fpga.train.transformer.thresholds import set_thresholds


def test_each_bias_moves_just_far_enough_to_tell_the_appliance_from_its_neighbour():
    """The logits are 0.6 and −0.4 while the pump runs, and 1.6 and 0.6 while the urn does."""
    phase = np.arange(600) % 50
    pump, urn = np.float32(600) * (phase < 10), np.float32(1600) * (phase >= 40)
    appliances = [Appliance("urn", 2000, 100), Appliance("both", 2000, 100)]
    houses = library([Log(pump + urn + 1, {"urn": urn, "both": pump + urn})], (), appliances, 20).backgrounds

    def answers(_, windows):
        logits = np.where(windows > 1, windows / 1000, -9)
        return np.stack([np.stack([windows, 256 * each], -1) for each in (logits, logits - 1)], -2).astype(
            int
        )

    network = SimpleNamespace(shape=SimpleNamespace(window=20), output=SimpleNamespace(bias=torch.zeros(4)))
    assert set_thresholds(SimpleNamespace(network=network, answers=answers), appliances, houses) == [
        0.75,
        -0.5,
    ]
    assert network.output.bias.tolist() == [0, -0.75, 0, 0.5]
