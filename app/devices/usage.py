"""How a stage is used, which tells it from another with the same signature."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from .signature import Floats

_MEMORY = 50  # uses
# Uses that every stage counts for: like any load's, and like its own but that many times further off.
_PRIOR_USES, _FAR_USES, _FAR = 0.05, 0.5, 2.5
_RUSHING, _RUSHING_USES = 0.25, 0.3  # the share of all loads that start with an inrush, and its weight


class Scale:
    """Bins of equal width in the logarithm of a quantity."""

    def __init__(self, least: float, width: float, blur: float, prior: Floats) -> None:
        """Its logarithm differs by about `blur` between uses. `prior` is each bin's share of all loads."""
        self.least, self.width, self.prior = least, width, prior
        bins = np.arange(len(prior), dtype=np.float64) * width / blur
        self._near, self._far = (np.array([_bell((bins - each) / by) for each in bins]) for by in (1, _FAR))

    def bin(self, value: float) -> int:
        return min(round(math.log(max(value / self.least, 1)) / self.width), len(self.prior) - 1)

    def counts(self, value: float) -> Floats:
        """One use, spread over the bins in which the next may fall."""
        return self._near[self.bin(value)]

    def shares(self, counts: Floats) -> Floats:
        """The probability of each bin for a stage's next use. The fewer it has had, the wider they spread."""
        uses = float(counts.sum())
        weights = counts + _FAR_USES / max(uses, 1) * counts @ self._far + _PRIOR_USES * self.prior
        return weights / weights.sum()

    def odds(self, counts: Floats, value: float, *, at_least: bool = False) -> float:
        """How much likelier the value is for a stage with these counts than for any load."""
        chosen = slice(self.bin(value), None if at_least else self.bin(value) + 1)
        return sum(self.shares(counts)[chosen].tolist()) / sum(self.prior[chosen].tolist())

    def likeness(self, first: Floats, second: Floats) -> float:
        """Of two stages' counts: 1 if they are in proportion, and 0 if they share no bin."""
        return float(np.sqrt(self.shares(first) * self.shares(second)).sum())

    def quantile(self, counts: Floats, share: float) -> float:
        return self.least * math.exp(self.width * int(np.searchsorted(self.shares(counts).cumsum(), share)))


def _bell(deviations: Floats) -> Floats:
    shares = np.exp(-(deviations**2) / 2)
    return shares / shares.sum()


LENGTHS = Scale(4.0, 0.4, 0.35, _bell((np.arange(23) - 10) / 5.5))  # seconds at one level, up to 7 hours
PULSES = Scale(1.0, 0.8, 0.5, np.array([0.5, 0.2, 0.12, 0.08, 0.05, 0.05]))  # steps up in one use
PAUSES = Scale(300.0, 0.3, 0.25, _bell((np.arange(18) - 9) / 6))  # seconds since the last use


@dataclass(frozen=True, eq=False)
class StageUsage:
    """Counts of a stage's uses, in which the older ones have faded."""

    lengths: Floats = field(default_factory=lambda: np.zeros_like(LENGTHS.prior))
    pulses: Floats = field(default_factory=lambda: np.zeros_like(PULSES.prior))
    pauses: Floats = field(default_factory=lambda: np.zeros_like(PAUSES.prior))
    recent: float = 0.0  # uses, which fade with time and not with their number
    rejoins: float = 0.0  # uses that began while its own device was at work
    rushes: float = 0.0  # uses that began with an inrush
    sag: float = 0.0  # the mean share of its watts that it loses in a run

    @cached_property
    def usual_s(self) -> float:
        return LENGTHS.quantile(self.lengths, 0.5)

    @cached_property
    def uses(self) -> float:
        return float(self.lengths.sum())

    def joined(self, other: "StageUsage") -> "StageUsage":
        kept = _MEMORY / max(self.uses + other.uses, _MEMORY)
        return StageUsage(
            _remembered(self.lengths + other.lengths),
            _remembered(self.pulses + other.pulses),
            _remembered(self.pauses + other.pauses),
            self.recent + other.recent,
            (self.rejoins + other.rejoins) * kept,
            (self.rushes + other.rushes) * kept,
            (self.sag * self.uses + other.sag * other.uses) / max(self.uses + other.uses, 1),
        )

    def odds_of_rush(self, *, rushed: bool) -> float:
        """How much likelier a start with an inrush, or without, is for this stage than for any load."""
        share = (self.rushes + _RUSHING * _RUSHING_USES) / (self.uses + _RUSHING_USES)
        return share / _RUSHING if rushed else max(1 - share, 0.005) / (1 - _RUSHING)

    def likeness(self, other: "StageUsage") -> float:
        return LENGTHS.likeness(self.lengths, other.lengths) * PULSES.likeness(self.pulses, other.pulses)


def _remembered(counts: Floats) -> Floats:
    return counts * _MEMORY / max(counts.sum(), _MEMORY)
