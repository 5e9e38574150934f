"""Whole-house monitoring, one window at a time: events, energy, and the mean power of every 6 s."""

from dataclasses import replace

import numpy as np

from ..flags import Flags
from ..frontend.routes import LANES
from ..frontend.settings import LEVEL, POINTS, TIME_BITS, Registers
from ..frontend.windows import MainsWindow, polarised
from ..integers import Integers
from .figures import HouseFigures
from .settings import (
    CONDUCTANCE,
    CONDUCTANCE_FRACTION,
    ELAPSED,
    ENERGY,
    ENERGY_SHIFT,
    POWER_SHIFT,
    READING_COUNT,
)
from .steps import Load, Reference, StepDecision, StepFinder


class EnergyCounter:
    """Counts imported and exported energy, and averages the power over each 6 s into a reading.

    A reading ends with the window that completes its 6 s. The excess time counts towards the next, so that
    the readings do not drift.
    """

    def __init__(self) -> None:
        self.imported = self.exported = self.reading = self.readings = 0
        self._energy = self._duration = self._elapsed = 0  # of the reading under way

    def add(self, power: int, duration: int, reading_samples: int) -> None:
        energy = abs(power) * duration >> ENERGY_SHIFT
        self.imported = (self.imported + energy * (power >= 0)) & ENERGY.max
        self.exported = (self.exported + energy * (power < 0)) & ENERGY.max
        self._energy += power * duration
        self._duration += duration
        self._elapsed = (self._elapsed + duration) & ELAPSED.max
        if self._elapsed >= reading_samples << TIME_BITS:
            self.reading = abs(self._energy) // self._duration * (-1 if self._energy < 0 else 1)
            self.readings = (self.readings + 1) & READING_COUNT.max
            self._elapsed -= reading_samples << TIME_BITS
            self._energy = self._duration = 0


class Watcher:
    """Call it with each window. Its state lasts from the core's reset, through any number of recordings."""

    def __init__(self) -> None:
        self._finder, self._counter = StepFinder(), EnergyCounter()
        self._histories = [_History() for _ in range(LANES)]

    def __call__(self, window: MainsWindow, registers: Registers) -> tuple[MainsWindow, HouseFigures]:
        """As `lanes`, for the whole house alone."""
        return self.lanes(window, registers)[0]

    def lanes(
        self, window: MainsWindow, registers: Registers, earlier_samples: int = 0
    ) -> list[tuple[MainsWindow, HouseFigures]]:
        """For each lane, gives the window to classify and the house's figures.

        At an event, the window's current is the difference from before the step. Events are found and energy
        is counted on lane 0, so the lanes' figures differ only in their `power`. `earlier_samples` is the
        number of samples in the recordings before this one.
        """
        power, square = _power(window, registers), int(window.voltage @ window.voltage) >> POWER_SHIFT
        conductance = (
            min((abs(power) << CONDUCTANCE_FRACTION) // square, CONDUCTANCE.max)
            if square
            else CONDUCTANCE.max
        )
        decision, counter = self._finder(Load(power, conductance), registers.least_step), self._counter
        counter.add(power, window.duration, registers.reading_samples)
        figures = HouseFigures(
            (earlier_samples + window.last_sample) % 2**32,
            registers.reading_samples,
            registers.log_scale,
            power,
            decision.step,
            counter.reading,
            counter.readings,
            decision.onset,
            counter.imported,
            counter.exported,
        )
        return [
            (history.isolate(lane, decision, registers), figures._replace(power=_power(lane, registers)))
            for lane, history in zip((window, *window.clamps), self._histories, strict=False)
        ]


class _History:
    """One lane's current in the reference window and in the previous one."""

    def __init__(self) -> None:
        self._reference = self._previous = np.zeros(POINTS, np.int64)

    def isolate(self, window: MainsWindow, decision: StepDecision, registers: Registers) -> MainsWindow:
        """Remembers the window. At an event, gives it with only the current that changed."""
        voltage, current = window.voltage, _as_measured(window)
        # After a break in the mains, periods may begin half a period later than they did. The history is
        # therefore rotated to begin in the voltage's positive half.
        rotation = len(voltage) // 2 * (voltage[0] < 0)
        if decision.onset:
            # The range is symmetric, so that the negated step fits a level too.
            step = np.clip(current - np.roll(self._reference, rotation), -LEVEL.max, LEVEL.max)
            _, change, flags = polarised(voltage, step, registers)
            window = replace(window, current=change, flags=window.flags & ~Flags.NO_LOAD | flags)
        this = np.roll(current, rotation)
        choices = {Reference.SAME: self._reference, Reference.PREVIOUS: self._previous, Reference.THIS: this}
        self._reference, self._previous = choices[decision.reference], this
        return window


def _as_measured(window: MainsWindow) -> Integers:
    return -window.current if window.negated else window.current


def _power(window: MainsWindow, registers: Registers) -> int:
    return registers.polarity * (int(window.voltage @ _as_measured(window)) >> POWER_SHIFT)
