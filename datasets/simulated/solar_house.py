"""A simulated three-phase house with solar panels, which never ends. It needs no measured data."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from ...golden.frontend.routes import CHANNELS, CLAMPS
from ...golden.frontend.settings import Settings
from ...golden.house.supply import THREE_PHASE, Supply
from ...golden.integers import Integers
from . import circuits
from .appliances import draw_circuit
from .circuits import STEPS, Wave
from .sensor import mains

SUPPLY = Supply.named(THREE_PHASE, own_voltages=True, solar=(1, 2, 3))
HERTZ, RATE = 50, 6_400

_VOLTS = (231.0, 228.5, 233.0)
_DROP_PER_AMPERE = 0.2  # volts
_NOISE_VOLTS, _NOISE_AMPERES = 0.2, 0.005
_PIECE_PERIODS = 10
_FIRST_S, _GAP_S = 5.0, (10.0, 30.0)  # until the first switching, and between two
_MOST_RUNNING = 3
_SUN_WATTS, _CLOUD_SHARE, _CLOUDS_S = 2_400.0, 0.6, 240.0


class HouseLoad(NamedTuple):
    name: str
    appliance: str  # the class of its simulated circuit
    watts: float  # over all its phases
    phases: tuple[int, ...]
    shape: int  # the seed of its circuit


LOADS = (
    HouseLoad("kettle", "Heater", 2_000, (1,), 0),
    HouseLoad("heat pump", "Air Conditioner", 2_400, (1, 2, 3), 0),
    HouseLoad("fridge", "Fridge", 120, (2,), 0),
    HouseLoad("microwave", "Microwave", 1_200, (3,), 0),
    HouseLoad("vacuum cleaner", "Vacuum", 800, (2,), 0),
    HouseLoad("laptop", "Laptop", 65, (1,), 0),
)
_ALWAYS_ON = HouseLoad("always on", "Laptop", 150, (1, 2, 3), 1)


class TrueSwitching(NamedTuple):
    time_s: float
    load: HouseLoad
    on: bool


class SolarHouse:
    """The same `seed` gives the same house. Its sensors have the calibration in `settings`."""

    def __init__(self, seed: int = 0, settings: Settings | None = None) -> None:
        self._seed, self._settings = seed, settings or Settings()
        self._shape = mains(np.random.default_rng(0))
        self._voltage = _on_each_phase(circuits.unit(self._shape))

    def switchings(self) -> Iterator[TrueSwitching]:
        """Every load takes its turn, in the order of LOADS at first."""
        rng, time_s = np.random.default_rng([self._seed, 0]), _FIRST_S
        waiting, running = list(LOADS), list[HouseLoad]()
        while True:
            on = not running or (len(running) < _MOST_RUNNING and rng.random() < 0.6)
            load = waiting.pop(0) if on else running.pop(rng.integers(len(running)))
            (running if on else waiting).append(load)
            yield TrueSwitching(round(time_s * HERTZ) / HERTZ, load, on)
            time_s += rng.uniform(*_GAP_S)

    @staticmethod
    def generation(time_s: Wave) -> Wave:
        """In watts. A cloud passes every few minutes, and its edges take some seconds."""
        cloud = 1 / (1 + np.exp(20 * np.cos(2 * np.pi * time_s / _CLOUDS_S) + 10))
        return _SUN_WATTS * (1 - _CLOUD_SHARE * cloud)

    def pieces(self) -> Iterator[tuple[Integers, Integers]]:
        """The codes of the channels of SUPPLY at RATE, a fifth of a second at a time."""
        rng, switchings = np.random.default_rng([self._seed, 1]), self.switchings()
        currents = {load: self._current(load) for load in LOADS}
        drawn, coming = self._current(_ALWAYS_ON), next(switchings)
        units = np.repeat([self._settings.volts_per_code, self._settings.amperes_per_code], CLAMPS)
        noise = np.repeat([_NOISE_VOLTS, _NOISE_AMPERES], CLAMPS)
        for first in count(0, _PIECE_PERIODS):
            periods = np.arange(first, first + _PIECE_PERIODS)
            waves = np.zeros((_PIECE_PERIODS, RATE // HERTZ, CHANNELS))
            for period, wave, sun in zip(periods, waves, self.generation(periods / HERTZ), strict=True):
                if period == round(coming.time_s * HERTZ):
                    drawn = drawn + currents[coming.load] * (1 if coming.on else -1)
                    coming = next(switchings)
                fed = self._voltage * sun / sum(_VOLTS)
                wave[:, CLAMPS:-1], wave[:, -1] = drawn - fed, fed[:, 0]
                wave[:, : len(_VOLTS)] = self._voltage * _VOLTS - _DROP_PER_AMPERE * (drawn - fed)
            waves = waves.reshape(-1, CHANNELS)
            codes = np.rint((waves + noise * rng.standard_normal(waves.shape)) / units).astype(np.int64)
            yield codes[:, :CLAMPS], codes[:, CLAMPS:]

    def _current(self, load: HouseLoad) -> Wave:
        """One period, as (sample, phase)."""
        rng = np.random.default_rng(load.shape)
        current = _on_each_phase(draw_circuit(load.appliance, rng).circuit(rng, self._shape))
        current *= np.isin(SUPPLY.phases, load.phases)
        return current * load.watts / np.sum(np.mean(current * self._voltage, axis=0) * _VOLTS)


def _on_each_phase(wave: Wave) -> Wave:
    """Samples one period, as (sample, phase)."""
    turns = np.arange(RATE // HERTZ)[:, None] * HERTZ / RATE - np.array(SUPPLY.lags) / 360
    return np.interp(turns * STEPS, np.arange(STEPS), wave, period=STEPS)
