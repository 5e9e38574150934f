"""The paper's four metrics, reading by reading."""

from dataclasses import dataclass

import numpy as np

from ...golden.transformer.status import Flags
from ..logs.log import Watts


@dataclass(frozen=True)
class PowerScores:
    accuracy: float
    f1: float  # 0 if the appliance was never on, or never found
    mre: float
    mae: float  # watts


def power_scores(watts: Watts, on: Flags, true_watts: Watts, true_on: Flags) -> PowerScores:
    error = np.abs(watts - true_watts, dtype=np.float64)
    return PowerScores(
        accuracy=float(np.mean(on == true_on)),
        f1=float(2 * np.sum(on & true_on) / max(1, on.sum() + true_on.sum())),
        mre=float(np.mean(error / np.maximum(np.maximum(watts, true_watts), 1e-9))),
        mae=float(error.mean()),
    )
