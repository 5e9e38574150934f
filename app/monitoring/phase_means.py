"""Each phase's energy and mean voltage over a run."""

import numpy as np

from .summary import PhaseSummary
from .ticks import Tick
from .totals import JOULES_PER_KWH


class PhaseMeans:
    def __init__(self) -> None:
        self._start(0)

    def add(self, tick: Tick, seconds: float) -> None:
        """`seconds` is how much of the tick belongs to the run."""
        if len(tick.phase_j) != len(self._joules):
            self._start(len(tick.phase_j))
        self._joules += tick.phase_j
        if tick.end_s > tick.start_s:  # else it is what a board counted before this run
            self._timed_joules, self._seconds = self._timed_joules + tick.phase_j, self._seconds + seconds
        if tick.result.house:
            self._volt_seconds += seconds * np.array(tick.phase_volts)
            self._mains_seconds += seconds

    def summaries(self) -> tuple[PhaseSummary, ...]:
        watts, volts = (
            self._timed_joules / (self._seconds or 1),
            self._volt_seconds / (self._mains_seconds or 1),
        )
        rows = np.transpose([watts, volts, self._joules / JOULES_PER_KWH]).tolist()
        return tuple(PhaseSummary(phase, *row) for phase, row in enumerate(rows, 1))

    def _start(self, phases: int) -> None:
        self._joules, self._timed_joules, self._volt_seconds = np.zeros((3, phases))
        self._seconds = self._mains_seconds = 0.0
