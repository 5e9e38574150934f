"""Sets how sure each appliance must be, to count as on.

Remixed windows have appliances running far more often than houses do, so a logit of 0 is not the best place
to switch. The best is found on the training houses as they were measured. A house in which an appliance never
runs counts too, since it shows best what else is taken for that appliance.
"""

import logging
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray

from ...datasets.houses.library import Background
from ...golden.integers import Integers
from ...golden.progress import counted
from ...golden.transformer.appliances import READING_SECONDS, Appliance
from ...golden.transformer.estimate import as_readings
from ...golden.transformer.formats import MARGIN_FRACTION
from ...golden.transformer.status import status
from ...golden.transformer.windows import blended
from .floating import FloatModel

_LOGIT = 2**MARGIN_FRACTION  # as a margin
# Each trial is a margin from which a reading is on, and the least mean of a run above that, if there is one.
# A tie goes to the earlier.
_TRIALS = [
    (threshold, run_margin)
    for run_margin in (None, *range(_LOGIT // 2, 3 * _LOGIT, _LOGIT // 2))
    for threshold in sorted(range(-2 * _LOGIT, 5 * _LOGIT // 2 + 1, _LOGIT // 4), key=abs)
]
_READINGS = 14 * 86_400 // READING_SECONDS  # of each house
_ENERGY_WEIGHT, _POWER_WEIGHT = 0.5, 0.25  # of the errors in kWh and in watts, against F1
# What is added up over the houses. The first two count readings, and the others add watts.
_BOTH_ON, _EACH_ON, _POWER_ERROR, _ENERGY_ERROR, _TRUE_ENERGY = _SUMS = range(5)

log = logging.getLogger(__name__)


@torch.no_grad()
def set_thresholds(
    model: FloatModel, appliances: Sequence[Appliance], houses: Sequence[Background]
) -> tuple[int | None, ...]:
    """Takes the best thresholds off the network's biases, and gives the least mean margins of runs."""
    window, sums = model.network.shape.window, np.zeros((len(appliances), len(_TRIALS), len(_SUMS)))
    for house in counted(houses, "setting thresholds"):
        readings, engine = as_readings(house.mains[:_READINGS]), partial(model.answers, appliances)
        answers = np.concatenate(list(blended(readings, window, window // 2, engine)))
        for row, appliance in enumerate(appliances):
            sums[row] += house_sums(answers[:, row], house, row, appliance)
    thresholds, run_margins = zip(*map(best_trial, sums), strict=True)
    log.info("on from the margins %s, in runs whose means are %s more", thresholds, run_margins)
    model.network.output.bias[1::2] -= torch.tensor(thresholds) / _LOGIT
    return run_margins


def house_sums(answers: Integers, house: Background, row: int, appliance: Appliance) -> NDArray[np.float64]:
    """A row for each trial. `answers` has the watts and the margin of each reading."""
    (watts, margins), sums = answers.T.astype(np.int32, order="C"), np.zeros((len(_TRIALS), len(_SUMS)))
    known = ~np.isnan(house.watts[row, : len(watts)])
    if not known.any():
        return sums
    true_on = house.on[row, : len(watts)] & known
    true_watts = np.where(true_on, house.watts[row, : len(watts)].clip(max=appliance.limit), 0)
    watts = np.minimum(watts, house.mains[: len(watts)].clip(min=0), dtype=np.float32) * known
    for trial, (threshold, run_margin) in zip(sums, _TRIALS, strict=True):
        on = status(margins - threshold, appliance, run_margin) & known
        errors = watts * (on & (margins >= threshold)) - true_watts
        trial[_BOTH_ON] = np.count_nonzero(on & true_on)
        trial[_EACH_ON] = np.count_nonzero(on) + np.count_nonzero(true_on)
        trial[_POWER_ERROR], trial[_ENERGY_ERROR] = np.abs(errors).sum(), abs(errors.sum())
    sums[:, _TRUE_ENERGY] = true_watts.sum()
    return sums


def best_trial(sums: NDArray[np.float64]) -> tuple[int, int | None]:
    """An appliance that ran in no house keeps the network's own threshold."""
    if not sums[:, _TRUE_ENERGY].any():
        return _TRIALS[0]
    errors = _ENERGY_WEIGHT * sums[:, _ENERGY_ERROR] + _POWER_WEIGHT * sums[:, _POWER_ERROR]
    merits = 2 * sums[:, _BOTH_ON] / sums[:, _EACH_ON] - errors / sums[:, _TRUE_ENERGY]
    return _TRIALS[merits.argmax()]
