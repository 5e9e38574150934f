"""A load's signature: its watts, vars and harmonics, with their phase."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...golden.errors import InputError

Floats = NDArray[np.float64]

# The second harmonic comes last, since its sign depends on which way round a plug is.
ORDERS = (1, 3, 5, 7, 2)
COMPONENTS = 2 * len(ORDERS)
FEATURES = COMPONENTS - 1

LEAST_WATTS = 10.0  # less is no load

_LEAST_SIZE = 1e-3  # VA; it keeps the logarithm finite


@dataclass(frozen=True, eq=False)
class Signature:
    """Of one load, of a step, or of a whole house.

    `powers` holds watts, vars, and then the in-phase and quadrature parts of the other ORDERS in VA. The
    powers of loads on one mains add up. A resistor has only watts, however distorted the mains is.
    """

    volts: float  # rms
    powers: Floats

    @staticmethod
    def of(voltage: ArrayLike, current: ArrayLike, *, negative: bool = False) -> "Signature":
        """From one mean period in volts and amperes, which may begin at any phase.

        The current may run either way. The watts come out positive, or else `negative`, which is for a step
        down and for a house that exports.
        """
        waves = np.array([voltage, current], np.float64)
        voltage_phasors, current_phasors = waves @ _fourier(waves.shape[1])
        square, watts = (waves @ (waves[0] - waves[0].mean()) / waves.shape[1]).tolist()
        if not (square > 0 and math.isfinite(square + watts)):
            raise InputError("a signature needs one period of mains, in finite numbers")
        volts = math.sqrt(square)
        non_active = current_phasors - voltage_phasors * watts / square
        turned = volts * non_active * np.exp(-1j * np.angle(voltage_phasors[0]) * np.array(ORDERS))
        powers = turned.conj().view(np.float64)  # a lagging current has positive vars
        powers[0] = watts
        return Signature(volts, powers if (watts < 0) == negative else -powers)

    @staticmethod
    def signed(voltage: Floats, current: Floats) -> "Signature":
        """As `of`, for a current whose direction is known: the watts have the sign that it gives."""
        return Signature.of(voltage, current, negative=bool(voltage @ current < 0))

    @staticmethod
    def of_resistor(volts: float, watts: float) -> "Signature":
        return Signature(volts, np.append(watts, np.zeros(COMPONENTS - 1)))

    @property
    def watts(self) -> float:
        return float(self.powers[0])

    @property
    def size(self) -> float:
        return size_of(self.powers)

    def __neg__(self) -> "Signature":
        return Signature(self.volts, -self.powers)

    def features(self) -> Floats:
        return features_of(self.powers)


def size_of(powers: Floats) -> float:
    """Nearly the apparent power, in VA."""
    return max(math.sqrt(powers @ powers), _LEAST_SIZE)


def features_of(powers: Floats) -> Floats:
    """What signatures are compared by: the logarithm of the size, and then the shape.

    The shape is the vars and each harmonic as a share of the size. Of the second harmonic, only the magnitude
    counts.
    """
    size = size_of(powers)
    features = powers[:FEATURES] / size
    features[0], features[-1] = math.log(size), math.hypot(powers[-2], powers[-1]) / size
    return features


@cache
def _fourier(points: int) -> NDArray[np.complex128]:
    """Takes a period to the rms phasors of ORDERS."""
    waves = np.exp(-2j * np.pi * np.outer(np.arange(points), ORDERS) / points)
    return np.asarray(waves * math.sqrt(2) / points, np.complex128)
