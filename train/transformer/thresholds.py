"""Sets how sure each appliance must be, to count as on.

Remixed windows have appliances running far more often than houses do, so a logit of 0 is not the best place
to switch. The best is found on the training houses as they were measured, for the status and for the energy.
Houses that lack an appliance count too, or it would be found in every house.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray

from ...datasets.houses.library import Background, Habit, Library
from ...datasets.houses.scores import power_scores
from ...datasets.logs.log import Watts
from ...golden.integers import Integers
from ...golden.progress import counted
from ...golden.transformer.appliances import READING_SECONDS, Appliance
from ...golden.transformer.estimate import as_readings
from ...golden.transformer.formats import MARGIN_FRACTION
from ...golden.transformer.status import Flags, runs, steady
from ...golden.transformer.windows import blended
from .floating import FloatModel

_LOGITS = np.array(sorted(np.arange(-2, 2.6, 0.25), key=abs))  # a tie goes to the smaller shift
_READINGS = 14 * 86_400 // READING_SECONDS  # of each house
_FULL_RUNS = 10  # a house with fewer counts for less
_ENERGY_WEIGHT = 0.5  # of the relative error in kWh, against F1


@torch.no_grad()
def set_thresholds(
    model: FloatModel, appliances: Sequence[Appliance], library: Library, unmetered: float
) -> list[float]:
    """Takes the best logits off the network's biases, and gives them.

    `unmetered` is the weight of a house that does not meter an appliance, and so may or may not have one.
    """
    window, merits = model.network.shape.window, np.zeros((len(appliances), len(_LOGITS)))
    usual = [_usual_watts(library.backgrounds, row) for row in range(len(appliances))]
    for house in counted(library.backgrounds, "setting thresholds"):
        readings, engine = as_readings(house.mains[:_READINGS]), partial(model.answers, appliances)
        answers = np.concatenate(list(blended(readings, window, window // 2, engine)))
        for row, appliance in enumerate(appliances):
            trials = _trials(answers[:, row], appliance)
            if house.on[row, :_READINGS].any():
                merits[row] += _merits(trials, house, row, appliance)
            elif usual[row] and library.habits[row] != Habit.MOSTLY_ON:  # every house has a fridge
                trust = unmetered if np.isnan(house.watts[row]).all() else 1
                errors = np.minimum([watts.mean() / usual[row] for watts, _ in trials], 1)
                merits[row] -= _ENERGY_WEIGHT * errors * trust * _FULL_RUNS * len(readings) / _READINGS
    best = _LOGITS[merits.argmax(axis=1)]
    model.network.output.bias[1::2] -= torch.tensor(best)
    return best.tolist()


def _usual_watts(houses: Sequence[Background], row: int) -> float:
    """The appliance's mean power over the houses in which it runs."""
    owned = [house.watts[row, :_READINGS] for house in houses if house.on[row, :_READINGS].any()]
    return float(np.nanmean(np.concatenate(owned))) if owned else 0


def _trials(answers: Integers, appliance: Appliance) -> Iterator[tuple[Watts, Flags]]:
    """The watts and the status that each logit would give."""
    watts, margins = answers.T
    for logit in _LOGITS:
        likely = margins >= logit * 2**MARGIN_FRACTION
        on = steady(likely, appliance)
        yield (watts * (on & likely)).astype(np.float32), on


def _merits(
    trials: Iterator[tuple[Watts, Flags]], house: Background, row: int, appliance: Appliance
) -> NDArray[np.float64]:
    """Of each logit, weighted by how often the appliance runs in that house."""
    known = ~np.isnan(house.watts[row, :_READINGS])
    true_on = house.on[row, :_READINGS][known]
    true_watts = house.watts[row, :_READINGS][known].clip(max=appliance.limit) * true_on
    merits = [
        power_scores(watts[known], on[known], true_watts, true_on).f1
        - _ENERGY_WEIGHT * min(abs(watts[known].sum() / max(true_watts.sum(), 1) - 1), 1)
        for watts, on in trials
    ]
    return np.array(merits) * min(len(runs(true_on)), _FULL_RUNS)
