"""Simulated runs of loads that busy houses have and data sets seldom meter, in watts every 6 s.

The disaggregator is trained to leave them unnamed. Their sizes and timings are those of common nameplates.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from ...golden.transformer.appliances import READING_SECONDS

Run = NDArray[np.float64]


def car(random: Generator) -> Run:
    """A charger holds one of a few currents, and may taper off or follow the sun."""
    watts = random.choice([1400, 2300, 2900, 3700, 7200, 11000]) * random.uniform(0.9, 1.05)
    left = np.arange(_minutes(random, 25, 150))[::-1]
    if random.random() < 0.2:
        return watts * _levels(random, len(left), 1, 10, 0.4)
    return watts * np.minimum(1, 0.2 + left / _minutes(random, 0.1, 25))


def oven(random: Generator) -> Run:
    """It heats up, and then its thermostat switches. A fan and a lamp run throughout."""
    cycles = _cycling(random, _minutes(random, 15, 80), _between(random, 1, 8), random.uniform(0.2, 0.55))
    heating = np.concatenate([np.ones(_minutes(random, 6, 18)), cycles])
    return _between(random, 1500, 4200) * heating + random.uniform(0, 70)


def hob(random: Generator) -> Run:
    """A ring's regulator switches about twice a minute, for a share that the cook changes."""
    parts = [
        _cycling(random, _minutes(random, 3, 15), period, duty)
        for period in [_between(random, 0.25, 1.2)]
        for duty in (random.uniform(0.6, 1.3), *random.uniform(0.1, 0.7, 2))
    ]
    return _between(random, 800, 2600) * np.concatenate(parts)


def heat_pump(random: Generator) -> Run:
    """Or an air conditioner. Its compressor either follows an inverter, or starts and stops."""
    watts, length = _between(random, 450, 4000), _minutes(random, 40, 150)
    if random.random() < 0.5:
        return watts * uniform_filter1d(_levels(random, length, 3, 25, 0.25), _minutes(random, 0.3, 6))
    running = _cycling(random, length, _between(random, 12, 50), random.uniform(0.3, 0.7))
    pressure = np.convolve(running, np.exp(-np.arange(100) / 20) / 20)[:length]
    inrush = (np.diff(running, prepend=0) > 0) * random.uniform(0, 1) ** 3
    return watts * (running * (0.8 + 0.2 * pressure) + inrush)


def water_heater(random: Generator) -> Run:
    return np.full(_minutes(random, 8, 70), _between(random, 1200, 4800))


def shower(random: Generator) -> Run:
    return np.full(_minutes(random, 2, 14), random.uniform(6500, 10500))


def room_heater(random: Generator) -> Run:
    cycles = _cycling(random, _minutes(random, 40, 150), _between(random, 2, 25), random.uniform(0.3, 0.8))
    return _between(random, 400, 2200) * cycles


def pump(random: Generator) -> Run:
    """Or a furnace's blower: a motor that starts with a surge."""
    run = np.full(_minutes(random, 1, 40), _between(random, 300, 1100))
    run[0] *= random.uniform(1, 2)
    return run


def lights(random: Generator) -> Run:
    return _between(random, 30, 500) * _levels(random, _minutes(random, 10, 120), 1, 60, 0.05)


def electronics(random: Generator) -> Run:
    """A television or a computer, whose draw follows its picture or its work."""
    length = _minutes(random, 20, 150)
    return _between(random, 40, 400) * _levels(random, length, 0.1, 2, random.uniform(0.5, 0.95))


LOADS = (car, oven, hob, heat_pump, water_heater, shower, room_heater, pump, lights, electronics)


def simulated_runs(load: Callable[[Generator], Run], random: Generator, count: int, pause: int) -> Run:
    """Each is of another device, and has `pause` readings of 0 W after it."""
    runs = [load(random) for _ in range(count)]
    noisy = [run * random.normal(1, _between(random, 0.001, 0.015), len(run)) for run in runs]
    return np.concatenate([np.pad(run, (0, pause)) for run in noisy])


def _between(random: Generator, low: float, high: float) -> float:
    """Evenly on a logarithmic scale."""
    return low * (high / low) ** random.random()


def _minutes(random: Generator, low: float, high: float) -> int:
    """A duration, as a number of readings."""
    return max(1, round(_between(random, low, high) * 60 / READING_SECONDS))


def _cycling(random: Generator, length: int, period_minutes: float, duty: float) -> Run:
    """1 for the share `duty` of each period, and else 0. The period wanders."""
    phase = np.cumsum(_levels(random, length, 1, 10, 0.7)) * READING_SECONDS / (60 * period_minutes)
    return (phase % 1 > 1 - duty).astype(np.float64)


def _levels(random: Generator, length: int, shortest: float, longest: float, least: float) -> Run:
    """Steps between `least` and 1, each held for `shortest` to `longest` minutes."""
    holds = np.ceil(shortest * (longest / shortest) ** random.random(length) * 60 / READING_SECONDS)
    return random.uniform(least, 1, length)[np.searchsorted(holds.cumsum(), np.arange(length), "right")]
