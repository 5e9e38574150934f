"""Composed houses: measured appliances, looped on one simulated mains and switched at random."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...golden.frontend import framing
from ...golden.frontend.alignment import align
from ...golden.frontend.settings import SAMPLE_BITS, TIME_BITS, Settings
from ..waveforms.recording import Recording
from ..waveforms.stretch import Stretch

VOLTS, HERTZ, PERIOD_SAMPLES = 230.0, 50, 200
RATE = float(HERTZ * PERIOD_SAMPLES)
MOST_LOADS, MOST_WATTS = 5, 3000
_GAP_SECONDS = (3.0, 5.0)  # between events
_NOISE_VOLTS, _NOISE_AMPERES = 0.2, 0.005
_WAVE = VOLTS * np.sqrt(2) * np.cos(2 * np.pi * np.arange(PERIOD_SAMPLES) / PERIOD_SAMPLES)

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class LoopedCurrent:
    """Consecutive periods of one appliance's current, in step with the simulated mains."""

    current: Floats

    @staticmethod
    def of(stretch: Stretch, settings: Settings) -> "LoopedCurrent":
        """It keeps its power, and its lag behind the fundamental of its own mains."""
        aligned = align(stretch.codes.voltage, stretch.codes.current, stretch.registers)
        found = list(framing.periods(aligned.voltage, stretch.registers))[: stretch.registers.periods]
        parts = np.arange(PERIOD_SAMPLES) / PERIOD_SAMPLES
        times = np.concatenate([start + (end - start) * parts for start, end in found]) / 2**TIME_BITS
        voltage, current = (
            np.interp(times, np.arange(len(codes)), codes) * unit / 2**SAMPLE_BITS
            for codes, unit in zip(
                (aligned.voltage, aligned.current),
                (settings.volts_per_code, settings.amperes_per_code),
                strict=True,
            )
        )
        lead = np.angle(np.fft.rfft(voltage)[len(found)]) / (2 * np.pi)
        current = np.roll(current - current.mean(), round(lead * PERIOD_SAMPLES)) * voltage.std() / VOLTS
        return LoopedCurrent(current if current @ np.tile(_WAVE, len(found)) > 0 else -current)

    @property
    def watts(self) -> float:
        return float(np.mean(self.current.reshape(-1, PERIOD_SAMPLES) * _WAVE))

    def alone(self, periods: int) -> Recording:
        return Recording(np.tile(_WAVE, periods), np.resize(self.current, periods * PERIOD_SAMPLES), RATE)


class Switching(NamedTuple):
    sample: int
    loop: LoopedCurrent
    on: bool


@dataclass(frozen=True, eq=False)
class ComposedHouse:
    switchings: list[Switching]
    export_watts: float  # of panels that run throughout
    seed: int

    @staticmethod
    def of(
        loops: Sequence[LoopedCurrent], events: int, *, export_watts: float = 0, seed: int = 0
    ) -> "ComposedHouse":
        """Every loop takes its turn before any has another."""
        random, running, waiting = np.random.default_rng(seed), list[LoopedCurrent](), list[LoopedCurrent]()
        switchings = []
        for sample in np.cumsum(random.uniform(*_GAP_SECONDS, events) * RATE).astype(int).tolist():
            waiting = waiting or [loops[at] for at in random.permutation(len(loops))]
            room = MOST_WATTS - sum(each.watts for each in running) if len(running) < MOST_LOADS else 0
            fits = waiting[-1].watts <= room and waiting[-1] not in running
            on = not running or (fits and random.random() < 0.65)
            loop = waiting.pop() if on else running.pop(random.integers(len(running)))
            running += [loop] * on
            switchings.append(Switching(sample, loop, on))
        return ComposedHouse(switchings, export_watts, seed)

    def pieces(self) -> Iterator[Recording]:
        """From one switching to the next, with a sensor's noise."""
        random, running, first = np.random.default_rng(self.seed), list[LoopedCurrent](), 0
        end = Switching(
            self.switchings[-1].sample + int(_GAP_SECONDS[0] * RATE), self.switchings[-1].loop, True
        )
        for stop, loop, on in [*self.switchings, end]:
            at = np.arange(first, stop)
            voltage = _WAVE.take(at % PERIOD_SAMPLES)
            current = sum(
                (each.current[at % len(each.current)] for each in running),
                -voltage * self.export_watts / VOLTS**2,
            )
            yield Recording(
                random.normal(voltage, _NOISE_VOLTS), random.normal(current, _NOISE_AMPERES), RATE
            )
            running, first = [each for each in running if each is not loop] + [loop] * on, stop


def drifting_heater(*, seconds: int, rate: int, drift_seconds: float = 300) -> Iterator[Recording]:
    """3 kW, in pieces. The mains swings by ±3 % in `drift_seconds`, and by ±0.2 Hz a little faster."""
    random, swing = np.random.default_rng(0), 2 * np.pi / drift_seconds
    for first in range(0, seconds, 10):
        times = np.arange(first * rate, min(first + 10, seconds) * rate) / rate
        angle = 2 * np.pi * (HERTZ * times + 0.2 / (1.7 * swing) * np.sin(1.7 * swing * times))
        voltage = VOLTS * np.sqrt(2) * (1 + 0.03 * np.sin(swing * times)) * np.cos(angle)
        current = voltage * MOST_WATTS / VOLTS**2
        yield Recording(random.normal(voltage, _NOISE_VOLTS), random.normal(current, _NOISE_AMPERES), rate)
