"""A replayed house, as mean periods or as samples."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from ...golden.frontend.settings import POINTS
from ..waveforms.recording import Recording
from . import background
from .appliances import ReplayedAppliance, ReplayedStage
from .profile import Floats, PowerProfile
from .shapes import ORDERS, Phasors
from .traces import DAY_S

DROP_PER_WATT = 0.01 / 2000  # the share of the voltage that the supply's impedance takes
_NOISE_VOLTS, _NOISE_AMPERES = 0.3, 0.02  # in each sample
_AVERAGED_SAMPLES = 30  # behind each point of a mean period
_PIECE_S = 10


@dataclass(frozen=True, eq=False)
class ReplayedMains:
    volts: float  # nominal
    hertz: float
    level: PowerProfile  # the open-circuit voltage, as a share of the nominal
    distortion: Phasors  # of each order, as a share of the fundamental; it waxes and wanes in a day

    @staticmethod
    def of(days: int, volts: float, hertz: float, swing: float, rng: Generator) -> "ReplayedMains":
        """It swings by ±`swing` in a day, wanders, and jumps when a transformer changes its tap."""
        times = np.arange(0.0, days * DAY_S + 2, 2)
        level = 1 + swing * np.sin(2 * np.pi * (times / DAY_S + rng.random()))
        level += 0.006 * background.wandering(times, 900, rng) + 0.0015 * background.wandering(times, 10, rng)
        level += 0.012 * np.round(0.6 * background.wandering(times, 7200, rng))
        distortion = np.isin(ORDERS, (3, 5, 7)) * rng.uniform(0.005, 0.025, len(ORDERS))
        phases = np.exp(2j * np.pi * rng.random(len(ORDERS)))
        return ReplayedMains(
            volts, hertz, PowerProfile(times, level), np.asarray(distortion * phases, np.complex128)
        )

    def shape(self, times: Floats) -> Phasors:
        """With an rms of 1, as (time, order)."""
        shape = (ORDERS == 1) + (1 + 0.4 * np.sin(2 * np.pi * times / DAY_S))[:, None] * self.distortion
        return shape / np.linalg.norm(shape, axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class ReplayedHouse:
    """Times are seconds from its first midnight."""

    name: str
    days: int
    appliances: Sequence[ReplayedAppliance]  # with the background
    mains: ReplayedMains
    sensor_lead: float  # in radians of the mains
    lost_share: float  # of its packets
    seed: int

    @property
    def has_panels(self) -> bool:
        return any(each.kind == background.PANELS for each in self.appliances)

    def power(self, starts: Floats, ends: Floats) -> tuple[Floats, Floats]:
        """The rms voltage in each interval, and each appliance's mean watts as (appliance, interval)."""
        level, nominal = self._nominal(starts, ends)
        watts = iter(own * level**stage.circuit.watts_exponent for stage, own in nominal)
        return level * self.mains.volts, np.array(
            [sum(next(watts) for _ in each.stages) for each in self.appliances]
        )

    def watched_power(self, starts: Floats, ends: Floats) -> tuple[Floats, Floats]:
        """As `power`, but as the core's step detector sees it."""
        return self.power(starts, ends)

    def mean_periods(self, starts: Floats, ends: Floats, rng: Generator) -> Floats:
        """What the sensors show of each interval, as (interval, voltage or current, point)."""
        waves = np.exp(2j * np.pi * np.outer(ORDERS, np.arange(POINTS)) / POINTS) * np.sqrt(2)
        noise = np.array([[_NOISE_VOLTS], [_NOISE_AMPERES]]) / np.sqrt(_AVERAGED_SAMPLES)
        periods = (self._phasors(starts, ends) @ waves).real
        return periods + noise * rng.standard_normal(periods.shape, np.float32)

    def pieces(self, start_s: float, seconds: float, rate: float = 10_000) -> Iterator[Recording]:
        """That stretch as samples, a few seconds at a time. Each mains period has its own powers."""
        for voltage, current in self._sampled(start_s, seconds, rate, self._phasors):
            yield Recording(voltage, current, rate)

    def _sampled(
        self, start_s: float, seconds: float, rate: float, phasors_of: Callable[[Floats, Floats], Phasors]
    ) -> Iterator[NDArray[np.float64]]:
        """The phasors' waves with the sensors' noise, as (…, voltage or current, sample)."""
        rng, hertz, count = np.random.default_rng(self.seed), self.mains.hertz, round(seconds * rate)
        for first in range(0, count, round(_PIECE_S * rate)):
            cycles = np.arange(first, min(first + round(_PIECE_S * rate), count)) * hertz / rate
            periods, firsts = np.unique(cycles.astype(int), return_index=True)
            phasors = phasors_of(start_s + periods / hertz, start_s + (periods + 1) / hertz)
            # Each period begins at a rising zero of the voltage, where a change of current is least abrupt.
            waves = np.exp(2j * np.pi * np.outer(ORDERS, cycles - 0.25)) * np.sqrt(2)
            each_period = zip(phasors, np.split(waves, firsts[1:], axis=1), strict=True)
            clean = np.concatenate([(own @ wave).real for own, wave in each_period], axis=-1)
            yield rng.normal(clean, [[_NOISE_VOLTS], [_NOISE_AMPERES]])

    def _nominal(self, starts: Floats, ends: Floats) -> tuple[Floats, list[tuple[ReplayedStage, Floats]]]:
        """The voltage as a share of the nominal, and the watts that each stage would draw at the nominal."""
        nominal: list[tuple[ReplayedStage, Floats]] = [
            (stage, (stage.profile.joules(ends) - stage.profile.joules(starts)) / (ends - starts))
            for each in self.appliances
            for stage in each.stages
        ]
        drop = DROP_PER_WATT * sum(watts for _, watts in nominal)
        return self.mains.level.at((starts + ends) / 2) - drop, nominal

    def _phasors(self, starts: Floats, ends: Floats) -> Phasors:
        """In rms volts and amperes, as (interval, voltage or current, order)."""
        level, nominal = self._nominal(starts, ends)
        shape, volts = self.mains.shape(starts), self.mains.volts * level[:, None]
        current = drawn_powers(nominal, ends, level, shape) / volts * np.exp(1j * self.sensor_lead * ORDERS)
        return np.stack([volts * shape, current], axis=1)


def drawn_powers(
    nominal: Sequence[tuple[ReplayedStage, Floats]], ends: Floats, level: Floats, shape: Phasors
) -> Phasors:
    """The current of these stages times the rms voltage, on a mains of that level and shape."""
    total, non_active = np.zeros(len(level)), np.zeros_like(shape)
    for stage, watts in nominal:
        total += watts * level**stage.circuit.watts_exponent
        on = np.flatnonzero(np.abs(watts) > 1e-3)
        scale = level[on, None] ** stage.circuit.non_active_exponent
        non_active[on] += scale * stage.non_active(ends[on], watts[on])
    # On another mains than its own, a shape would carry a little power, which the trace does not have.
    total -= np.sum(non_active * shape.conj(), axis=1).real
    return total[:, None] * shape + non_active
