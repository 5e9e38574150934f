"""Sets how sure each appliance must be, to count as on.

Remixed windows have appliances running far more often than houses do, so a logit of 0 is not the best place
to switch. The best is found on the training houses as they were measured, for the status and for the energy.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray

from ...datasets.houses.library import Background
from ...datasets.houses.scores import power_scores
from ...golden.integers import Integers
from ...golden.progress import counted
from ...golden.transformer.appliances import READING_SECONDS, Appliance
from ...golden.transformer.estimate import as_readings
from ...golden.transformer.formats import MARGIN_FRACTION
from ...golden.transformer.status import runs, steady
from ...golden.transformer.windows import blended
from .floating import FloatModel

_LOGITS = np.array(sorted(np.arange(-2, 2.6, 0.25), key=abs))  # a tie goes to the smaller shift
_READINGS = 14 * 86_400 // READING_SECONDS  # of each house
_FULL_RUNS = 10  # a house with fewer counts for less
_ENERGY_WEIGHT = 0.5  # of the relative error in kWh, against F1


@torch.no_grad()
def set_thresholds(
    model: FloatModel, appliances: Sequence[Appliance], houses: Sequence[Background]
) -> list[float]:
    """Takes the best logits off the network's biases, and gives them."""
    window, merits = model.network.shape.window, np.zeros((len(appliances), len(_LOGITS)))
    for house in counted(houses, "setting thresholds"):
        readings, engine = as_readings(house.mains[:_READINGS]), partial(model.answers, appliances)
        answers = np.concatenate(list(blended(readings, window, window // 2, engine)))
        for row, appliance in enumerate(appliances):
            merits[row] += _merits(answers[:, row], house, row, appliance)
    best = _LOGITS[merits.argmax(axis=1)]
    model.network.output.bias[1::2] -= torch.tensor(best)
    return best.tolist()


def _merits(answers: Integers, house: Background, row: int, appliance: Appliance) -> NDArray[np.float64]:
    """Of each logit, weighted by how often the appliance runs in that house."""
    (watts, margins), merits = answers.T, np.zeros(len(_LOGITS))
    known = ~np.isnan(house.watts[row, : len(watts)])
    true_on = house.on[row, : len(watts)][known]
    true_watts = house.watts[row, : len(watts)][known].clip(max=appliance.limit) * true_on
    if not true_watts.any():
        return merits
    for at, logit in enumerate(_LOGITS):
        likely = margins >= logit * 2**MARGIN_FRACTION
        on = steady(likely, appliance)
        found = (watts * (on & likely))[known].astype(np.float32)
        energy_error = abs(found.sum() / true_watts.sum() - 1)
        merits[at] = power_scores(found, on[known], true_watts, true_on).f1 - _ENERGY_WEIGHT * min(
            energy_error, 1
        )
    return merits * min(len(runs(true_on)), _FULL_RUNS)
