"""Gathers the evidence on each clamp's wiring, and leaves out what solar panels could explain."""

import cmath
import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from ...golden.house.supply import SOLAR, Supply
from ..devices.phases import solar_shares
from ..devices.signature import Signature
from .wiring import LEAST_VA, ClampFault, clamp_fault

_JUDGED_WINDOWS = 1500  # ten minutes; the verdicts rest on that many of the latest
_KEPT_STEPS = 50
_SUN_SHARE = 0.2  # of a phase's level; with more from the panels, that level says nothing of its loads
_IMPORT_WATTS, _IMPORT_DEGREES, _IMPORT_WINDOWS = 20.0, 60, 3  # these show that a phase does import
_EXPORT_DEGREES = (-30, 15)  # from 180°, where panels export, together with the loads' vars
_IDLE_WATTS = 600.0  # a phase's loads rest below this


class WiringWatch:
    def __init__(self, supply: Supply) -> None:
        self.supply, self._grid = supply, [f"current{phase}" for phase in supply.phases]
        clamps = [*self._grid, *[SOLAR] * bool(supply.solar)]
        self._levels = {each: deque[complex](maxlen=_JUDGED_WINDOWS) for each in clamps}
        self._steps = {each: deque[complex](maxlen=_KEPT_STEPS) for each in clamps}
        self._imports = dict.fromkeys(clamps, 0)  # the windows in which each plainly did
        self._faults: dict[str, ClampFault] = {}
        self._windows = 0

    @property
    def is_due(self) -> bool:
        """Whether the latest levels have just replaced all that the last verdicts rested on."""
        return self._windows % _JUDGED_WINDOWS == 0

    def add_levels(self, clamps: Sequence[Signature]) -> None:
        """Each clamp's signature in a window without an event."""
        self._windows += 1
        shares = solar_shares(self.supply, [each.volts for each in clamps[: len(self._grid)]])
        for name, clamp, share in zip(self._levels, clamps, [*shares, 0.0], strict=False):
            level = _phasor(clamp)
            if share * clamps[-1].size <= _SUN_SHARE * abs(level):
                self._levels[name].append(level)
            is_usual = abs(math.degrees(cmath.phase(level))) < _IMPORT_DEGREES
            self._imports[name] += level.real > _IMPORT_WATTS and is_usual

    def add_step(self, phases: Sequence[int], steps: Sequence[Signature]) -> None:
        """One load's `phases`, and every phase's step. A load between two phases is 30° off on both."""
        if len(phases) != 2 or self.supply.lags == (0, 180):
            for phase in phases:
                if abs(step := _phasor(steps[phase - 1])) >= LEAST_VA:
                    self._steps[self._grid[phase - 1]].append(step)

    def faults(self, *, finished: bool) -> list[ClampFault]:
        """Each clamp's latest, or its latest sure one.

        Early in a run that goes on, an export is no evidence yet.
        """
        is_early = not finished and self._windows < _JUDGED_WINDOWS
        for name, levels in self._levels.items():
            doubtful = is_early or self._may_have_panels(name)
            loads = [each for each in levels if each.real > 0 or not doubtful]
            fault, known = clamp_fault(self.supply, name, loads, self._steps[name]), self._faults.get(name)
            if fault and (fault.sure or not (known and known.sure)):
                self._faults[name] = fault
        return [self._faults[name] for name in self._levels if name in self._faults]

    def _may_have_panels(self, name: str) -> bool:
        """Whether panels that have no clamp would explain this phase's export."""
        if self.supply.solar or not (levels := np.array(self._levels[name])).size:
            return False
        if self._imports[name] >= _IMPORT_WINDOWS:
            return True
        if not _EXPORT_DEGREES[0] < np.median(np.degrees(np.angle(-levels))) < _EXPORT_DEGREES[1]:
            return False
        export = -np.real(levels)
        if not self._steps[name]:
            return export.max() - export.min() > LEAST_VA or not any(self._imports.values())
        # Behind a reversed clamp, loads raise the export from its resting level. Under panels they lower it.
        return min(export[0], np.median(export)) > min(_IDLE_WATTS, (export.min() + export.max()) / 2)


def _phasor(signature: Signature) -> complex:
    return complex(*signature.powers[:2])
