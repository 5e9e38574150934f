from types import SimpleNamespace

import numpy as np
import torch

from nilm_fpga.datasets.houses.library import library
from nilm_fpga.datasets.logs.log import Log
from nilm_fpga.golden.transformer.appliances import Appliance
from nilm_fpga.train.transformer.thresholds import set_thresholds

PHASE = np.arange(600) % 50
PUMP, URN = np.float32(600) * (PHASE < 10), np.float32(1600) * (PHASE >= 40)


def thresholds(logs, offsets):
    """The biases of the logits and the run margins, for a network whose logit is the kW plus an offset."""
    appliances = [Appliance(name, 2000, 100) for name in logs[0].appliances]

    def answers(_, windows):
        logits = np.where(windows > 1, windows / 1000, -9)
        return np.stack([np.stack([windows, 256 * (logits + each)], -1) for each in offsets], -2).astype(int)

    output = SimpleNamespace(bias=torch.zeros(2 * len(offsets)))
    model = SimpleNamespace(
        network=SimpleNamespace(shape=SimpleNamespace(window=20), output=output), answers=answers
    )
    run_margins = set_thresholds(model, appliances, library(logs, (), appliances, 20).backgrounds)
    assert not output.bias[::2].any()
    return output.bias[1::2].tolist(), run_margins


def test_each_bias_moves_just_far_enough_to_tell_the_appliance_from_its_neighbour():
    log = Log(PUMP + URN + 1, {"urn": URN, "both": PUMP + URN})
    assert thresholds([log], (0, -1)) == ([-0.75, 0.5], (None, None))


def test_a_house_in_which_the_appliance_never_runs_counts_too():
    alone, without = Log(URN + 1, {"urn": URN}), Log(PUMP + 1, {"urn": 0 * URN})
    assert thresholds([alone], (0,)) == ([0], (None,))
    assert thresholds([alone, without], (0,)) == ([-0.75], (None,))


def test_a_load_that_resembles_part_of_a_run_is_told_by_the_runs_mean():
    washer = np.float32(600) * (PHASE >= 30) + np.float32(1300) * (PHASE >= 40)
    log = Log(PUMP * (PHASE > 3) + washer + 1, {"washer": washer})
    assert thresholds([log], (0,)) == ([-0.25], (128,))
