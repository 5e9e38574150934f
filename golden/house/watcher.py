"""A whole house, window by window: its events, its energy, and a reading every 6 s."""

from dataclasses import replace

import numpy as np

from ..frontend.settings import LEVEL, POINTS, TIME_BITS, Registers
from ..frontend.windows import MainsWindow, polarised
from ..packets import Flags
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
from .steps import Load, Reference, StepFinder


class EnergyCounter:
    """Import and export apart. A reading ends with the window that fills its 6 s; the rest is carried."""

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
    """It lasts from the core's reset, through any number of recordings."""

    def __init__(self) -> None:
        self._finder, self._counter = StepFinder(), EnergyCounter()
        self._reference = self._previous = np.zeros(POINTS, np.int64)

    def __call__(
        self, window: MainsWindow, registers: Registers, earlier_samples: int = 0
    ) -> tuple[MainsWindow, HouseFigures]:
        """The window to classify, whose current for an event is only the step's, and the house's figures."""
        voltage, current = window.voltage, -window.current if window.turned else window.current
        power, square = (int(voltage @ each) >> POWER_SHIFT for each in (current, voltage))
        power = -power if registers.reversed else power
        conductance = (
            min((abs(power) << CONDUCTANCE_FRACTION) // square, CONDUCTANCE.max)
            if square
            else CONDUCTANCE.max
        )
        verdict = self._finder(Load(power, conductance), registers.least_step)
        self._counter.add(power, window.duration, registers.reading_samples)

        # After a break in the mains, periods may begin half a period later than they did.
        turn = POINTS // 2 * (voltage[0] < 0)
        if verdict.onset:
            change, flags = polarised(
                voltage, LEVEL.saturate(current - np.roll(self._reference, turn)), registers
            )[1:]
            window = replace(window, current=change, flags=window.flags & ~Flags.NO_LOAD | flags)
        this = np.roll(current, turn)
        choices = {Reference.SAME: self._reference, Reference.PREVIOUS: self._previous, Reference.THIS: this}
        self._reference, self._previous = choices[verdict.reference], this

        counter = self._counter
        return window, HouseFigures(
            (earlier_samples + window.last_sample) % 2**32,
            registers.reading_samples,
            registers.log_scale,
            power,
            verdict.step,
            counter.reading,
            counter.readings,
            verdict.onset,
            counter.imported,
            counter.exported,
        )
