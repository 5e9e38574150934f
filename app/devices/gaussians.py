"""Holding a step's powers against many expectations at once."""

from typing import NamedTuple

import numpy as np

from .signature import COMPONENTS, Floats

IDENTITY = np.eye(COMPONENTS)
WATTS = np.outer(IDENTITY[0], IDENTITY[0])  # the covariance of a change in the watts alone
VARS = np.outer(IDENTITY[1], IDENTITY[1])
SECOND = np.diag([0.0] * (COMPONENTS - 2) + [1.0, 1.0])  # of the second harmonic

_DEGREES_OF_FREEDOM = 8  # of Student's t, whose heavy tails forgive one spoilt step


class Gaussian(NamedTuple):
    """Of powers. With a further axis in front, it is several."""

    mean: Floats
    covariance: Floats


def along(powers: Floats) -> Floats:
    """The covariance of a change in that direction, with that deviation."""
    return powers[..., :, None] * powers[..., None, :]


def distances(residuals: Floats, covariances: Floats) -> tuple[Floats, Floats]:
    """Each residual's squared distance in variances, and the logarithm of its covariance's volume."""
    # NumPy cannot solve a stack of triangles, but the last row of this matrix's factor is that solution.
    bordered = np.empty((len(residuals), COMPONENTS + 1, COMPONENTS + 1))
    bordered[:, :-1, :-1], bordered[:, -1, -1] = covariances, 1e30
    bordered[:, -1, :-1] = bordered[:, :-1, -1] = residuals
    factors = np.linalg.cholesky(bordered)
    volumes = np.log(factors.diagonal(axis1=1, axis2=2)[:, :-1]).sum(axis=1)
    return (factors[:, -1, :-1] ** 2).sum(axis=1), volumes


def log_density(distance: Floats | float, volume: Floats) -> Floats:
    """Up to a constant."""
    return -(_DEGREES_OF_FREEDOM + COMPONENTS) / 2 * np.log1p(distance / _DEGREES_OF_FREEDOM) - volume


def parts(total: Floats, expected: list[Gaussian], noise: Floats) -> list[Gaussian]:
    """What each of several things probably was, given only their noisy sum."""
    inverse = np.linalg.inv(sum((each.covariance for each in expected), noise))
    pull = inverse @ (total - sum(each.mean for each in expected))
    return [Gaussian(mean + own @ pull, own - own @ inverse @ own) for mean, own in expected]
