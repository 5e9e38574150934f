"""How much a house's powers move when nothing switches."""

import math

import numpy as np

from .base_load import BaseLoad
from .explanations import Sky
from .gaussians import IDENTITY, along
from .signature import Floats, Signature

_NOISE_VA, _NOISE_SHARE = 0.7, 0.002  # of one window's powers, and more for each VA of the house
_FLICKER = 0.006  # of the always-on load, from one window to another
_RESTLESS_S = 60.0  # over which the movement between two readings is averaged
_LONGEST_READING_S = 10.0  # a later reading counts for no more in that
_SURPRISE = 30.0  # the squared distance, in variances, beyond which a reading is no drift
_CLOUD_WATTS, _CLOUD_RATE = 60.0, 1 / 200  # the least that clouds' edges are reckoned with, and how often
# The sun moves the base by these watts in a second. Its trends are no random walk, and would pull the loads
# along, so it is also granted this many times the square of each reading's movement.
_SUN_DRIFT, _SUN_TREND = 15.0, 4.0


class HouseNoise:
    """It is learnt from the last minute's readings, so it rises under clouds and falls again after them."""

    def __init__(self, base: BaseLoad) -> None:
        self._base = base
        self._restlessness = 0 * IDENTITY  # the covariance of the movement between two readings
        self._sun_trend = 0.0  # watts in a second

    def of_reading(self, house: Signature) -> Floats:
        return self._flicker + np.diag((_NOISE_SHARE * house.powers) ** 2)

    def of_step(self, readings: float) -> Floats:
        """For one that took as long as that many readings."""
        return self._flicker + readings * self._restlessness

    def of_sun(self, residual: Floats, seconds: float) -> Floats:
        sun = self._base.sun
        return (_SUN_DRIFT**2 * seconds + _SUN_TREND * float(sun @ residual) ** 2) * along(sun)

    @property
    def sky(self) -> Sky | None:
        if not self._base.sunny:
            return None
        sun = self._base.sun
        return Sky(sun * max(math.sqrt(sun @ self._restlessness @ sun), _CLOUD_WATTS), _CLOUD_RATE)

    def without_trend(self, step: Signature, seconds: float) -> Signature:
        """While a step is measured, the sun goes on as it did between the last two readings."""
        return Signature(step.volts, step.powers - self._sun_trend * seconds * self._base.sun)

    def learn(self, residual: Floats, expected: Floats, seconds: float) -> bool:
        """Gives whether a reading's residual is a surprise. `expected` is its covariance in a calm house."""
        base, spread = self._base, expected + 2 * self._restlessness
        if base.sunny:
            spread += along(seconds * base.sun)  # even a clear sky's rises by a watt in a second
        distance = float(residual @ np.linalg.solve(spread, residual))
        # One large jump is a missed event and not restlessness, so each reading counts for only so much.
        movement = along(residual) * _SURPRISE / max(distance, _SURPRISE)
        weight = -math.expm1(-min(seconds, _LONGEST_READING_S) / _RESTLESS_S)
        self._restlessness += (movement - self._restlessness) * weight
        trending = base.sunny and distance <= _SURPRISE and seconds > 0
        self._sun_trend = float(base.sun @ residual) / seconds if trending else 0.0
        return distance > _SURPRISE

    @property
    def _flicker(self) -> Floats:
        always_on = self._base.always_on
        return _NOISE_VA**2 * IDENTITY + (0 if always_on is None else along(_FLICKER * always_on))
