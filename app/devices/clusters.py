"""A cluster of like signatures, as a Bayesian regression of their features on the mains voltage."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property

import numpy as np

from .signature import FEATURES, Floats, Signature
from .spread import INRUSH_VARIANCES, Fit, change_variances, fit, looseness, prior_slopes, prior_variances

MEMORY = 50  # signatures; older ones fade, so that a cluster follows an ageing device
_PRIOR_WEIGHT = 4  # the prior spread counts as this many signatures


class Role(Enum):
    """What a cluster's signatures are to their device."""

    STAGE = "stage"  # a level at which it runs
    TAUGHT = "taught"  # the same, from a recording that the owner gave
    DEPENDENT = "dependent"  # a stage that only starts while the device is at work, as a washer's heater does
    INRUSH = "inrush"  # what it draws for its first seconds
    CHANGES = "changes"  # the steps that it takes while it runs, which differ widely


@dataclass(frozen=True, eq=False)
class Cluster:
    """The moments of its signatures. In each array the logarithm of the voltage comes before the features."""

    count: float
    mean: Floats
    variance: Floats
    covariance: Floats  # with the logarithm of the voltage
    role: Role

    @staticmethod
    def of(signature: Signature, role: Role = Role.STAGE) -> "Cluster":
        point = np.append(math.log(signature.volts), signature.features())
        return Cluster(1, point, np.zeros_like(point), np.zeros_like(point), role)

    def joined(self, other: "Cluster") -> "Cluster":
        share, apart = other.count / (self.count + other.count), other.mean - self.mean
        return Cluster(
            min(self.count + other.count, MEMORY),
            self.mean + share * apart,
            (1 - share) * (self.variance + share * apart**2) + share * other.variance,
            (1 - share) * (self.covariance + share * apart * apart[0]) + share * other.covariance,
            self.role,
        )

    @property
    def features(self) -> Floats:
        return self.mean[1:]

    @property
    def spread(self) -> Floats:
        """The variances of its features at its usual voltage."""
        return self.posterior[2]

    def distance(self, signature: Signature) -> float:
        return float(ClusterTable([self]).fit(signature).distance[0])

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
        variance = np.clip(variance * (1 + 1 / count), prior / 3, prior * (1.5 + looseness(self.features)))
        return np.array([np.full(FEATURES, self.mean[0]), self.features, variance, slope, slope_variance])


class ClusterTable:
    """Several clusters, to hold a signature against all at once."""

    def __init__(self, clusters: Sequence[Cluster]) -> None:
        self._posteriors = np.array([each.posterior for each in clusters]).reshape(-1, 5, FEATURES)

    def fit(self, signature: Signature, noise: Floats | float = 0.0) -> Fit:
        """`noise` is the variance of the signature's own features."""
        log_volts, features, variances, slopes, slope_variances = self._posteriors.transpose(1, 0, 2)
        shift = math.log(signature.volts) - log_volts
        return fit(
            signature.features() - features - slopes * shift, variances + slope_variances * shift**2 + noise
        )
