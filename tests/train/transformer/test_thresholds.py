from types import SimpleNamespace

import numpy as np
import pytest
import torch

from nilm_fpga.datasets.houses.library import library
from nilm_fpga.datasets.logs.log import Log
from nilm_fpga.golden.transformer.appliances import Appliance
from nilm_fpga.train.transformer.thresholds import set_thresholds

PHASE = np.arange(600) % 50
PUMP, URN = np.float32(600) * (PHASE < 10), np.float32(1600) * (PHASE >= 46)


def thresholds(logs, offsets, unmetered=0.25):
    """For a network whose logit for each appliance is the kW plus that appliance's offset."""
    appliances = [Appliance(name, 2000, 100) for name in offsets]

    def answers(_, windows):
        logits = [np.where(windows > 1, windows / 1000, -9) + each for each in offsets.values()]
        return np.stack([np.stack([windows, 256 * each], -1) for each in logits], -2).astype(int)

    output = SimpleNamespace(bias=torch.zeros(2 * len(offsets)))
    network = SimpleNamespace(shape=SimpleNamespace(window=20), output=output)
    sources = library(logs, (), appliances, 20)
    best = set_thresholds(SimpleNamespace(network=network, answers=answers), appliances, sources, unmetered)
    assert output.bias.tolist() == [each for logit in best for each in (0, -logit)]
    return best


def test_each_bias_moves_just_far_enough_to_tell_the_appliance_from_its_neighbour():
    log = Log(PUMP + URN + 1, {"urn": URN, "both": PUMP + URN})
    assert thresholds([log], {"urn": 0, "both": -1}) == [0.75, -0.5]


@pytest.mark.parametrize(
    ("channels", "unmetered", "logit"), [({"urn": 0 * URN}, 0, 0.75), ({}, 0.25, 0.75), ({}, 0, 0)]
)
def test_a_house_without_the_appliance_raises_its_threshold(channels, unmetered, logit):
    logs = [Log(URN + 1, {"urn": URN}), Log(PUMP + 1, {"pump": PUMP, **channels})]
    assert thresholds(logs, {"urn": 0, "pump": 0}, unmetered) == [logit, 0]
