"""The current sensor's phase error, which the heating elements show, since they have no vars of their own.

It matters for motors: four degrees put the watts of a compressor out by a tenth.
"""

from collections.abc import Iterable

import numpy as np

from .clusters import Role
from .device import LearntDevice

_LEAST_USES, _LEAST_WATTS = 2, 600.0
_AGREEMENT = 0.012  # radians


def phase_error(devices: Iterable[LearntDevice]) -> float:
    """The vars that the sensor shows for each watt of a resistor. It is 0 until two elements agree on it."""
    errors = np.array(
        [
            each.features[1]
            for device in devices
            for each in device.stages
            # A taught one may have been recorded with another sensor.
            if each.role is Role.STAGE and each.is_element and each.count >= _LEAST_USES
            if each.centre.watts > _LEAST_WATTS
        ]
    )
    if len(errors) < 2:
        return 0.0
    middle = float(np.median(errors))
    return middle if np.sum(np.abs(errors - middle) < _AGREEMENT) > len(errors) / 2 else 0.0
