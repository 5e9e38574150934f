"""The result of `disaggregate`, and its energy totals."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...datasets.logs.log import Log
from ...golden.transformer.appliances import READING_SECONDS
from ...golden.transformer.estimate import Estimate, kwh


class EnergySummary(NamedTuple):
    """Energy counts only what was drawn from the grid, and nothing for a gap."""

    kwh: dict[str, float]
    hours_on: dict[str, float]
    mains_kwh: float
    unassigned_kwh: float
    readings: int
    gap_readings: int
    interval_s: float  # of the source


@dataclass(frozen=True, eq=False)
class Disaggregated:
    log: Log
    appliances: list[str]
    estimate: Estimate

    def summary(self) -> EnergySummary:
        _, on, known = self.estimate
        mains, energies = kwh(self.log.mains[self.log.mains > 0]), self.estimate.kwh
        hours = (on.sum(axis=1) * READING_SECONDS / 3600).tolist()
        by_name = (dict(zip(self.appliances, values, strict=True)) for values in (energies, hours))
        skipped = sum(length for _, length in self.log.skips)
        return EnergySummary(
            next(by_name),
            next(by_name),
            mains,
            mains - sum(energies),
            len(known) + skipped,
            int(np.sum(~known)) + skipped,
            self.log.interval,
        )
