"""A disaggregator's scores, for each appliance and each house."""

from dataclasses import astuple, dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...datasets.houses.scores import PowerScores
from ...datasets.logs.log import Watts

# The fields of ApplianceScores that score an answer, with their names in tables.
ANSWERS = {"fixed": "fixed point", "floating": "float", "published": "the paper", "always_off": "always off"}


@dataclass(frozen=True)
class ApplianceScores:
    fixed: PowerScores
    floating: PowerScores | None  # None without torch
    always_off: PowerScores
    published: PowerScores | None  # by the paper, for its own copy of this house
    kwh: float
    true_kwh: float


@dataclass(frozen=True)
class HouseScores:
    house: str
    interval_s: float
    trained_on: bool
    appliances: dict[str, ApplianceScores]

    @property
    def mean(self) -> ApplianceScores:
        """The energies are summed."""

        def over(part: str) -> PowerScores | None:
            scores = [getattr(each, part) for each in self.appliances.values()]
            return (
                PowerScores(*np.mean([astuple(each) for each in scores], axis=0).tolist())
                if all(scores)
                else None
            )

        fixed, always_off, members = over("fixed"), over("always_off"), self.appliances.values()
        assert fixed and always_off
        energies = sum(each.kwh for each in members), sum(each.true_kwh for each in members)
        return ApplianceScores(fixed, over("floating"), always_off, over("published"), *energies)


class ScoredAppliance(NamedTuple):
    scores: ApplianceScores
    watts: NDArray[np.int16]  # in fixed point
    true_watts: Watts  # NaN where it is not scored
