"""Days of single appliances' measured power, in two halves that share no appliance."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ...golden.transformer.appliances import READING_SECONDS
from .profile import Floats

DAY_S = 86_400
DAY_READINGS = DAY_S // READING_SECONDS
PLUGS = "more/power/plugs"

# REDD house 1 and UK-DALE house 2 are the disaggregator's test houses, and must not be here.
_SUBMETERS = {
    "power/redd/house_2.csv.gz": ("fridge", "dishwasher", "microwave"),
    "power/redd/house_3.csv.gz": ("fridge", "dishwasher", "microwave"),
    "more/power/ukdale_6s/house_1_2015-02-23_36_days.csv.gz": ("fridge", "kettle", "washing_machine"),
}
_LEAST_COVERAGE = 0.8  # of a day
_MOST_STANDBY_WATTS = 25  # with more, the appliance never stopped on that day


@dataclass(frozen=True)
class PowerTrace:
    kind: str  # such as `fridge`
    path: Path

    @property
    def name(self) -> str:
        stem = self.path.name.split(".")[0]
        return stem if self.kind in stem else f"{self.path.parent.name} {stem[:7]} {self.kind}"

    def days(self) -> list[tuple[Floats, float]]:
        """The readings of each usable day less its standby power, and that power. Short gaps are held."""
        table = pd.read_csv(self.path, usecols=lambda name: name in ("time", self.kind)).dropna()
        watts = table[self.kind].to_numpy(float)
        slots = table["time"].to_numpy(int) // READING_SECONDS if "time" in table else np.arange(len(watts))
        days = []
        for own in np.split(np.arange(len(slots)), np.flatnonzero(np.diff(slots // DAY_READINGS)) + 1):
            standby = float(np.percentile(watts[own], 5))
            if len(own) >= _LEAST_COVERAGE * DAY_READINGS and standby <= _MOST_STANDBY_WATTS:
                latest = np.searchsorted(slots[own] % DAY_READINGS, np.arange(DAY_READINGS), side="right") - 1
                days.append((np.maximum(watts[own][np.maximum(latest, 0)] - standby, 0), standby))
        return days


def power_traces(data: Path, *, held_out: bool) -> list[PowerTrace]:
    """The traces of each kind go to the two halves in turn."""
    manifest = pd.read_csv(data / PLUGS / "manifest.csv").sort_values("device")
    traces = [
        PowerTrace(kind, data / PLUGS / file)
        for kind, file in zip(manifest["appliance"], manifest["file"], strict=True)
    ]
    traces += [PowerTrace(kind, data / file) for file, kinds in _SUBMETERS.items() for kind in kinds]
    by_kind = {
        kind: [each for each in traces if each.kind == kind] for kind in sorted({t.kind for t in traces})
    }
    return [each for own in by_kind.values() for each in own[held_out::2]]
