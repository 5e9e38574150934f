"""Simulated houses of several phases, as columns, as files and as a board's frames."""

from dataclasses import replace
from functools import cache

import numpy as np

from nilm_fpga.app.design import Design
from nilm_fpga.app.monitoring.engines import board_frames
from nilm_fpga.golden.house.supply import Supply

RATE, HERTZ, PERIODS = 4000, 49.8, 4
WINDOW_S = PERIODS / HERTZ
THREE, SPLIT = (Supply.named(each, own_voltages=True) for each in ("three-phase", "split-phase"))
SUNNY = replace(THREE, solar=(1, 2, 3))


@cache
def design():
    """Its windows are short, so that a second holds a whole event."""
    return Design.of(profile=None, periods=PERIODS)


class House:
    """A load is its watts, its lag in degrees and its third harmonic's share, from `on` until `off`."""

    def __init__(self, supply=THREE, seconds=2.0, base=100):
        self.supply, self.time = supply, np.arange(round(seconds * RATE)) / RATE
        self.angles = 2 * np.pi * HERTZ * self.time - np.radians(supply.lags)[:, None]
        self.volts = np.array([[230.0], [226], [234]])[: len(supply.lags)] + 0 * self.time
        self.conductance, self.currents, self.fed = np.zeros((3, *self.volts.shape))
        for phase in supply.phases:
            self.load([phase], base, lag=10, on=0)

    def load(self, phases, watts, lag=0, third=0, on=1.0, off=np.inf):
        """In equal parts from each of `phases` to the neutral."""
        for row in np.array(phases) - 1:
            self.currents[row] += self._wave(self.angles[row], watts / len(phases), lag, third, on, off, row)
        return self

    def between(self, first, second, watts, lag=0, on=1.0):
        across = np.exp(-1j * np.radians(self.supply.lags)) * self.volts[:, 0]
        across = across[first - 1] - across[second - 1]
        wave = self._wave(self.angles[0] + np.angle(across), watts * 230 / abs(across), lag, 0, on, np.inf, 0)
        self.currents[[first - 1, second - 1]] += [wave, -wave]
        return self

    def heater(self, phase, watts):
        """A resistor that is always on, and so follows its voltage."""
        self.conductance[phase - 1] += watts / self.volts[phase - 1, 0] ** 2
        return self

    def sun(self, watts, phases=None, on=0.0):
        rows = np.array(phases or self.supply.solar) - 1
        amperes = watts / self.volts[rows, 0].sum() * (self.time >= on)
        self.fed[rows] += 2**0.5 * amperes * np.sin(self.angles[rows])
        return self

    def columns(self):
        """The sensors have noise and offsets."""
        voltages, rng = self.volts * 2**0.5 * np.sin(self.angles), np.random.default_rng(0)
        currents = self.currents + self.conductance * voltages - self.fed
        waves = {f"voltage{n}": each for n, each in enumerate(voltages, 1)}
        waves |= {f"current{n}": each for n, each in enumerate(currents, 1)}
        waves |= {"solar": self.fed[self.supply.solar[0] - 1]} if self.supply.solar else {}
        noise = {name: 0.2 if name[0] == "v" else 0.005 for name in self.supply.channels}
        return {name: rng.normal(waves[name] + 3 * each, each) for name, each in noise.items()}

    def save(self, path, columns=None):
        np.savez(path, rate=RATE, **(columns or self.columns()))
        return path

    def frames(self):
        codes = np.zeros((len(self.time), 8), np.int64)
        for name, wave in self.columns().items():
            codes[:, self.supply.channels[name]] = np.rint(wave * (64 if name[0] == "v" else 256))
        board = design().on_supply(self.supply, HERTZ)
        return list(board_frames([(codes[:, :4], codes[:, 4:])], board, RATE, only_events=True))

    def _wave(self, angle, watts, lag, third, on, off, row):
        peak = 2**0.5 * watts / self.volts[row, 0] / np.cos(np.radians(lag))
        wave = np.sin(angle - np.radians(lag)) + third * np.sin(3 * angle)
        return peak * wave * ((self.time >= on) & (self.time < off))


class Played:
    """A live source."""

    name = "a simulated board"

    def __init__(self, frames):
        self._frames = frames

    def frames(self, stop, note):
        yield from self._frames
