"""Every stage of every device, to hold a step against all at once."""

import math
from collections.abc import Iterable

import numpy as np

from .clusters import ClusterTable, Role
from .device import LearntDevice
from .gaussians import Gaussian
from .signature import Floats

_VOLTS_STEP = 0.004
_LEAST_USES, _NAMED_USES = 1.0, 3.0  # that a stage counts for, however long ago they were


class StageTable(ClusterTable):
    """It holds until the devices change."""

    def __init__(self, devices: Iterable[LearntDevice]) -> None:
        self.entries = [(device, cluster) for device in devices for cluster in device.clusters]
        super().__init__([cluster for _, cluster in self.entries])
        self.ids = np.array([device.id for device, _ in self.entries], int)
        self.inrush = np.array([cluster.role is Role.INRUSH for _, cluster in self.entries], bool)
        self.rejoins = np.array([cluster.usage.rejoins for _, cluster in self.entries])
        self.uses: Floats = np.array(
            [
                max(each.usage.recent, _NAMED_USES if device.name else _LEAST_USES)
                for device, each in self.entries
            ]
        )
        self._powers: dict[int, Gaussian] = {}

    def powers(self, volts: float) -> Gaussian:
        level = round(math.log(volts) / _VOLTS_STEP)
        if level not in self._powers:
            self._powers[level] = super().powers(math.exp(level * _VOLTS_STEP))
        return self._powers[level]
