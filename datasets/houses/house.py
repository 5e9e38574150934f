"""The paper's preprocessing, and its rule for when an appliance was on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ...golden.transformer.appliances import NOISE_WATTS, Appliance
from ...golden.transformer.status import Flags, runs, steady
from ..logs.log import Log, Watts
from ..logs.names import appliance_key


@dataclass(frozen=True, eq=False)
class MeteredHouse:
    name: str
    data_set: str
    mains: Watts
    watts: Watts  # (appliance, reading), not yet clipped; NaN where the house cannot tell
    on: Flags

    @classmethod
    def labelled(cls, log: Log, appliances: Sequence[Appliance]) -> "MeteredHouse":
        unmetered = np.full_like(log.mains, np.nan)
        keys = [each.name if each.name in log.appliances else appliance_key(each.name) for each in appliances]
        watts = np.stack([log.appliances.get(key, unmetered) for key in keys])
        watts[watts < NOISE_WATTS] = 0
        on = np.stack(
            [steady(row >= each.threshold, each) for row, each in zip(watts, appliances, strict=True)]
        )
        watts[:, np.isnan(log.mains)] = np.nan
        return cls(log.name, log.data_set, log.mains, watts, on)

    def __getitem__(self, part: slice) -> "MeteredHouse":
        return replace(self, mains=self.mains[part], watts=self.watts[:, part], on=self.on[:, part])

    def starts(self, window: int, stride: int) -> NDArray[np.int64]:
        """Of the windows that span no gap, and in which some appliance is metered."""
        usable = runs(np.sum(~np.isnan(self.watts), axis=0) > 0)
        starts = [np.arange(first, stop - window + 1, stride) for first, stop in usable]
        return np.concatenate([np.empty(0, np.int64), *starts])
