"""One house's power on the 6 s grid."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...golden.transformer.appliances import READING_SECONDS

Watts = NDArray[np.float32]  # NaN where nothing is known


@dataclass(frozen=True, eq=False)
class Log:
    mains: Watts
    appliances: dict[str, Watts] = field(default_factory=dict)  # each as long as `mains`
    start: pd.Timestamp | None = None  # of the first reading; None if the source has no times
    interval: float = READING_SECONDS  # the usual seconds between the source's own readings
    data_set: str = ""  # redd, ukdale or refit; empty for a user's own
    house: str = ""  # a public house's number, else the file's name, or its path among namesakes
    solar: bool = False  # whether panels offset the mains, so that appliances may draw more than it shows
    setbacks: tuple[int, ...] = ()  # the readings at which a clock of no known zone went back an hour
    notes: tuple[str, ...] = ()  # what was inferred or left out, for the user to see
    skips: tuple[tuple[int, int], ...] = ()  # where a long gap is shortened, and by how many readings

    @property
    def name(self) -> str:
        return f"{self.data_set}/{self.house}" if self.data_set else self.house

    def times(self, begin: int = 0, end: int | None = None) -> pd.DatetimeIndex:
        """The times of `mains[begin:end]`, as the source's clock showed them."""
        if self.start is None:
            raise ValueError(f"{self.name} has no times")
        readings = np.arange(*slice(begin, end).indices(len(self.mains)))
        places, lengths = np.array([(0, 0), *self.skips]).T
        skipped = np.cumsum(lengths)[np.searchsorted(places, readings, side="right") - 1]
        hours = np.searchsorted(self.setbacks, readings, side="right")
        return self.start + pd.to_timedelta((readings + skipped) * READING_SECONDS - 3600 * hours, unit="s")
