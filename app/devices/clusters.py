"""A cluster of like signatures, as a Bayesian regression of their features on the mains voltage."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property

import numpy as np

from .gaussians import IDENTITY, SECOND, VARS, WATTS, Gaussian, along
from .signature import FEATURES, Floats, Signature
from .spread import (
    INRUSH_VARIANCES,
    Fit,
    change_variances,
    fit,
    is_element,
    looseness,
    prior_slopes,
    prior_variances,
)
from .usage import StageUsage

MEMORY = 50  # signatures; older ones fade, so that a cluster follows an ageing device
_PRIOR_WEIGHT = 4  # the prior spread counts as this many signatures
_NEW_SIZE = 0.02  # by how much more the size of a stage may differ in a house, until that has been learnt
# Of a stage with no one level: the spread of its shape's proportions, and of how much of that shape it has.
_LEVELS_SHAPE, _LEVELS_SHARE = 0.011, 0.3
_ODD = 1 - (WATTS + SECOND).diagonal()  # picks the vars and the odd harmonics
_LOADING = 0.06  # by how much a motor's watts differ between runs, beyond what its size does


class Role(Enum):
    """What a cluster's signatures are to their device."""

    STAGE = "stage"  # a level at which it runs
    TAUGHT = "taught"  # the same, from a recording that the owner gave
    INRUSH = "inrush"  # what it draws for its first seconds
    CHANGES = "changes"  # the steps of a stage that has no one level, such as a washer's drum


@dataclass(frozen=True, eq=False)
class Cluster:
    """The moments of its signatures. In each array the logarithm of the voltage comes before the features."""

    count: float
    mean: Floats
    variance: Floats
    covariance: Floats  # with the logarithm of the voltage
    role: Role
    usage: StageUsage = field(default_factory=StageUsage)

    @staticmethod
    def of(signature: Signature, role: Role = Role.STAGE, usage: StageUsage | None = None) -> "Cluster":
        point = np.append(math.log(signature.volts), signature.features())
        return Cluster(1, point, np.zeros_like(point), np.zeros_like(point), role, usage or StageUsage())

    def joined(self, other: "Cluster") -> "Cluster":
        share, apart = other.count / (self.count + other.count), other.mean - self.mean
        return Cluster(
            min(self.count + other.count, MEMORY),
            self.mean + share * apart,
            (1 - share) * (self.variance + share * apart**2) + share * other.variance,
            (1 - share) * (self.covariance + share * apart * apart[0]) + share * other.covariance,
            self.role,
            self.usage.joined(other.usage),
        )

    def with_usage(self, **changes: float) -> "Cluster":
        return replace(self, usage=replace(self.usage, **changes))

    @property
    def features(self) -> Floats:
        return self.mean[1:]

    @property
    def spread(self) -> Floats:
        """The variances of its features at its usual voltage."""
        return self.posterior[2]

    @cached_property
    def looseness(self) -> float:
        return looseness(self.features)

    @property
    def is_element(self) -> bool:
        return is_element(self.features)

    @cached_property
    def centre(self) -> Signature:
        size, shape = math.exp(self.features[0]), self.features[1:]
        active = math.sqrt(max(1 - shape @ shape, 0))
        return Signature(math.exp(self.mean[0]), size * np.array([active, *shape, 0]))

    @cached_property
    def posterior(self) -> Floats:
        """Rows: the log voltage, the features there, their variances, their slopes, and those's variances."""
        prior = (change_variances if self.role is Role.CHANGES else prior_variances)(self.features)
        if self.role is Role.INRUSH:
            prior = prior + INRUSH_VARIANCES
        prior_slope, prior_slope_variance = prior_slopes(self.features, taught=self.role is Role.TAUGHT)
        count, spread, covariance = self.count, self.variance[0], self.covariance[1:]
        slope_variance = 1 / (1 / prior_slope_variance + count * spread / prior)
        slope = slope_variance * (prior_slope / prior_slope_variance + count * covariance / prior)
        residual = np.maximum(self.variance[1:] - 2 * slope * covariance + slope**2 * spread, 0)
        variance = (_PRIOR_WEIGHT * prior + count * residual) / (_PRIOR_WEIGHT + count - 1)
        # Too narrow a cluster would lose its device with the season, and too wide a one would swallow others.
        variance = np.clip(
            variance * (1 + 1 / count), prior / 4, prior * (2 if self.role is Role.CHANGES else 6)
        )
        return np.array([np.full(FEATURES, self.mean[0]), self.features, variance, slope, slope_variance])


class ClusterTable:
    """Several clusters, to hold a signature against all at once."""

    def __init__(self, clusters: Sequence[Cluster]) -> None:
        self._posteriors = np.array([each.posterior for each in clusters]).reshape(-1, 5, FEATURES)
        self._newness = np.array(
            [_NEW_SIZE**2 * _PRIOR_WEIGHT / (_PRIOR_WEIGHT + each.count) for each in clusters]
        )
        self.variable = np.array([each.role is Role.CHANGES for each in clusters], bool)
        self._looseness = np.array([each.looseness for each in clusters])

    def fit(self, signature: Signature) -> Fit:
        features, variances = self._at(signature.volts)
        return fit(signature.features() - features, variances)

    def powers(self, volts: float) -> Gaussian:
        """What each is expected to draw. The second harmonic may have any phase."""
        features, variances = self._at(volts)
        sizes, shapes = np.exp(features[:, :1]), features[:, 1:]
        active = np.sqrt(np.maximum(1 - (shapes**2).sum(axis=1, keepdims=True), 0.01))
        means = sizes * np.hstack([active, shapes[:, :-1], np.zeros((len(sizes), 2))])
        second = variances[:, -1:] + shapes[:, -1:] ** 2 / 2
        spreads = sizes**2 * np.hstack([0 * sizes, variances[:, 1:-1], second, second])
        loading = (_LOADING * self._looseness * means[:, 0]) ** 2
        covariances = (variances[:, 0] + self._newness)[:, None, None] * along(means) + spreads[
            :, None
        ] * IDENTITY
        covariances += loading[:, None, None] * WATTS
        own, size = means[self.variable] * _ODD, sizes[self.variable, :, None]
        shape = (_LEVELS_SHAPE * size) ** 2 * (IDENTITY + 3 * VARS) + (_LEVELS_SHARE**2) * along(own)
        covariances[self.variable] = (
            variances[self.variable, :1, None] * along(means[self.variable])
            + shape
            + (size**2 * second[self.variable, None]) * SECOND
        )
        return Gaussian(means, covariances)

    def _at(self, volts: float) -> tuple[Floats, Floats]:
        log_volts, features, variances, slopes, slope_variances = self._posteriors.transpose(1, 0, 2)
        shift = math.log(volts) - log_volts
        return features + slopes * shift, variances + slope_variances * shift**2
