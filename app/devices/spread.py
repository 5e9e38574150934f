"""How far two signatures of one load may differ before anything is learnt of it, and how a fit is judged."""

import math
from typing import NamedTuple

import numpy as np

from .signature import FEATURES, Floats


def _per_feature(size: float, reactive: float, harmonic: float, second: float | None = None) -> Floats:
    return np.array([size, reactive, *[harmonic] * (FEATURES - 3), harmonic if second is None else second])


# Standard deviations. A heating element repeats itself closely; motors and electronics do not.
_OF_ELEMENT, _OF_OTHERS = _per_feature(0.02, 0.008, 0.005), _per_feature(0.085, 0.03, 0.016, 0.04)
_OF_DISTORTION = _per_feature(0, 0, 0.06)  # more, for each unit of harmonics
_SENSOR_NOISE = _per_feature(0.7, 0.5, 0.4)  # VA
# Of the steps of a load that keeps changing its level, such as a washer's drum, only the shape repeats.
_SIZE_OF_CHANGES, _SECOND_OF_CHANGES = 0.5, 0.2
INRUSH_VARIANCES = _per_feature(0.2, 0.05, 0.01) ** 2

# A load is taken for an element if it is large, and if a sensor's errors explain its vars and harmonics.
_ELEMENT_VA, _ELEMENT_IMPURITY, _SENSOR_PHASE = 400.0, 0.1, 0.12

GATE = 16.0  # the greatest squared distance, in variances, of a signature that fits
_DEGREES_OF_FREEDOM = 4  # of Student's t, whose heavy tails forgive one spoilt step


class Fit(NamedTuple):
    """Of one signature to each of several expectations."""

    distance: Floats  # squared, in variances
    log_density: Floats  # up to a constant

    @property
    def scores(self) -> Floats:
        """The log densities, and -inf where the signature is too far off to fit at all."""
        return np.where(self.distance <= GATE, self.log_density, -np.inf)


def fit(differences: Floats, variances: Floats) -> Fit:
    """The features are the last axis."""
    distance = (differences**2 / variances).sum(axis=-1)
    tails = (_DEGREES_OF_FREEDOM + FEATURES) * np.log1p(distance / _DEGREES_OF_FREEDOM)
    return Fit(distance, -0.5 * (tails + np.log(variances).sum(axis=-1)))


def distance(differences: Floats, variances: Floats) -> float:
    """Squared, in variances."""
    return float(differences @ (differences / variances))


def looseness(features: Floats) -> float:
    """Near 0 for a large heating element, and 1 for a motor, electronics or any small load."""
    smallness = 1 / (1 + (math.exp(features[0]) / _ELEMENT_VA) ** 2)
    return min(max(_impurity(features) / _ELEMENT_IMPURITY, smallness), 1.0)


def is_element(features: Floats) -> bool:
    """Whether it is a large heating element. These all have one shape, and differ only in size."""
    return looseness(features) < 0.5


def prior_variances(features: Floats) -> Floats:
    """Between the runs of one load, at one voltage."""
    return _variances(_OF_ELEMENT + looseness(features) * (_OF_OTHERS - _OF_ELEMENT), features)


def change_variances(features: Floats) -> Floats:
    """Between the steps of one load that runs at many levels."""
    variances = _variances(_OF_OTHERS, features)
    variances[0], variances[-1] = _SIZE_OF_CHANGES**2, _SECOND_OF_CHANGES**2
    return variances


def is_distinctive(features: Floats) -> bool:
    """Whether its shape is clearly not a resistor's, and so says something of whose it is."""
    return _impurity(features) > _ELEMENT_IMPURITY / 2


def prior_slopes(features: Floats, *, taught: bool = False) -> tuple[Floats, Floats]:
    """The mean and variance of each feature's change with the logarithm of the voltage.

    An element's power goes with the square of the voltage, and a regulated supply's does not change. A motor
    lies between them, and draws a larger share of vars on a higher voltage.
    """
    loose = looseness(features)
    return (
        _per_feature(2 - loose - 0.3 * taught * (1 - loose), 0, 0),
        _per_feature(max(0.12 + 0.68 * loose, 0.55 * taught), 0.05 + 0.6 * loose, 0.02 + 0.2 * loose) ** 2,
    )


def _variances(spread: Floats, features: Floats) -> Floats:
    return (spread + _OF_DISTORTION * _distortion(features)) ** 2 + (
        _SENSOR_NOISE / math.exp(features[0])
    ) ** 2


def _impurity(features: Floats) -> float:
    return math.hypot(max(abs(features[1]) - _SENSOR_PHASE, 0), _distortion(features))


def _distortion(features: Floats) -> float:
    return math.sqrt(features[2:] @ features[2:])
