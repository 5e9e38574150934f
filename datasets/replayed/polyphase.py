"""A replayed house on a split phase or on three phases. Each phase has a voltage of its own."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ...golden.house.supply import SOLAR, Supply
from . import background
from . import shapes as circuits
from .appliances import COLD_KINDS, ReplayedAppliance, ReplayedStage
from .house import DROP_PER_WATT, ReplayedHouse, ReplayedMains, drawn_powers
from .profile import Floats, PowerProfile
from .shapes import ORDERS, Phasors

_NEUTRAL_SHIFT = 0.25  # of a phase's drop under load, by which the others rise
_OFFSET, _OWN_WANDER = 0.01, 0.003  # deviations of a phase's voltage from the others'
_UNBALANCE = 0.06  # the negative-sequence share of a three-phase motor's current
_LEG_VOLTS, _LEG_HERTZ = 120, 60


class Connection(NamedTuple):
    """A load on two phases lies between them. One on three is a star."""

    phases: tuple[int, ...]
    unbalance: complex = 0

    def gains(self, lags: Sequence[int]) -> Phasors:
        """Each phase's part of the load's current, in step with phase 1, as (phase, order)."""
        gains, own = np.zeros((len(lags), len(ORDERS)), complex), np.array(self.phases) - 1
        angles = np.radians(np.take(lags, own))
        if len(own) == 2:
            across = 1 - np.exp(-1j * (angles[1] - angles[0]))  # the voltage between them, over the first's
            gains[own[0]] = np.exp(1j * np.angle(across) * ORDERS) / abs(across)
            gains[own[1]] = -gains[own[0]] * np.exp(1j * (angles[1] - angles[0]) * ORDERS)
        else:
            gains[own] = (1 + self.unbalance * np.exp(2j * angles))[:, None] / len(own)
        return gains


@dataclass(frozen=True, eq=False)
class PolyphaseHouse(ReplayedHouse):
    """Its mean periods have one more axis, for the clamps: (interval, clamp, voltage or current, point)."""

    supply: Supply
    phase_mains: Sequence[ReplayedMains]  # each `level` is a share of the house's `mains`
    connections: Mapping[ReplayedStage, Connection]

    @staticmethod
    def of(house: ReplayedHouse, supply: Supply, rng: Generator) -> "PolyphaseHouse":
        """Any panels get a clamp, and feed every phase. A split phase has 120 V on each leg."""
        supply = replace(supply, solar=tuple(supply.phases) * house.has_panels)
        mains = (
            replace(house.mains, volts=_LEG_VOLTS, hertz=_LEG_HERTZ) if 180 in supply.lags else house.mains
        )
        times, phase_mains = mains.level.times[::15], []
        for _ in supply.phases:
            level = rng.normal(1, _OFFSET) + _OWN_WANDER * background.wandering(times, 120, rng)
            level += 0.008 * np.round(0.6 * background.wandering(times, 900, rng))  # the neighbours' loads
            distortion = mains.distortion * rng.normal(1, 0.2, len(ORDERS))
            phase_mains.append(replace(mains, level=PowerProfile(times, level), distortion=distortion))
        cold = next(each for each in house.appliances if each.kind in COLD_KINDS)
        connections = {
            stage: connection
            for each in house.appliances
            for stage, connection in _connected(each, supply, rng, is_cold_room=each is cold)
        }
        return PolyphaseHouse(
            **vars(replace(house, mains=mains)),
            supply=supply,
            phase_mains=phase_mains,
            connections=connections,
        )

    def power(self, starts: Floats, ends: Floats) -> tuple[Floats, Floats]:
        """The voltage is that of phase 1."""
        return self._power(starts, ends, as_watched=False)

    def watched_power(self, starts: Floats, ends: Floats) -> tuple[Floats, Floats]:
        """As lane 0 has it: every load's current on the voltage of phase 1, and nothing of the panels'."""
        return self._power(starts, ends, as_watched=True)

    def channels(self, start_s: float, seconds: float, rate: float) -> Iterator[dict[str, Floats]]:
        """That stretch as samples, by the names in `Supply.channels`. It has every phase's voltage."""
        supply = replace(self.supply, own_voltages=True)
        lags = np.take(supply.lags, np.array([*supply.phases, *supply.solar[:1]]) - 1)
        turns = np.exp(-1j * np.radians(lags)[:, None, None] * ORDERS)
        clamps = [*(f"current{phase}" for phase in supply.phases), SOLAR]
        for waves in self._sampled(start_s, seconds, rate, lambda *span: self._lanes(*span) * turns):
            voltages = {f"voltage{phase}": waves[phase - 1, 0] for phase in supply.phases}
            yield voltages | dict(zip(clamps, waves[:, 1], strict=False))

    def _power(self, starts: Floats, ends: Floats, *, as_watched: bool) -> tuple[Floats, Floats]:
        levels, nominal = self._levels(starts, ends)
        across = {each: _across(levels, each) for each in set(self.connections.values())}
        watts = {}
        for stage, own in nominal:
            level = across[self.connections[stage]]
            watts[stage] = (
                own * level**stage.circuit.watts_exponent * (levels[0] / level if as_watched else 1)
            )
        unseen = as_watched * np.array([each.kind == background.PANELS for each in self.appliances])
        drawn = np.array([sum(watts[stage] for stage in each.stages) for each in self.appliances])
        return levels[0] * self.mains.volts, np.where(unseen[:, None], 0, drawn)

    def _levels(self, starts: Floats, ends: Floats) -> tuple[Floats, list[tuple[ReplayedStage, Floats]]]:
        """As `_nominal`, with a voltage for each phase."""
        middles, nominal = (starts + ends) / 2, self._nominal(starts, ends)[1]
        drops = np.zeros((len(self.phase_mains), len(starts)))
        for stage, watts in nominal:
            for phase in (phases := self.connections[stage].phases):
                drops[phase - 1] += DROP_PER_WATT / len(phases) * watts
        levels = self.mains.level.at(middles) * [each.level.at(middles) for each in self.phase_mains]
        return levels - drops + _NEUTRAL_SHIFT * (drops.sum(axis=0) - drops), nominal

    def _phasors(self, starts: Floats, ends: Floats) -> Phasors:
        lanes = self._lanes(starts, ends)
        if not self.supply.own_voltages:
            lanes[:, :, 0] = lanes[:, :1, 0]
        return lanes

    def _lanes(self, starts: Floats, ends: Floats) -> Phasors:
        """In step with phase 1, as (interval, clamp, voltage or current, order)."""
        levels, nominal = self._levels(starts, ends)
        shapes, phases = np.array([each.shape(starts) for each in self.phase_mains]), len(levels)
        panels = {
            stage for each in self.appliances if each.kind == background.PANELS for stage in each.stages
        }
        groups = defaultdict(list)
        for stage, watts in nominal:
            groups[self.connections[stage], stage in panels].append((stage, watts))
        lanes = np.zeros((phases + bool(panels), 2, *shapes[0].shape), complex)
        lanes[:, 0] = (self.mains.volts * levels[..., None] * shapes)[np.arange(len(lanes)) % phases]
        for (connection, is_solar), stages in groups.items():
            level = _across(levels, connection)
            current = drawn_powers(stages, ends, level, _across(shapes, connection))
            parts = (
                connection.gains(self.supply.lags)[:, None] * current / (self.mains.volts * level[:, None])
            )
            lanes[:phases, 1] += parts
            lanes[phases:, 1] -= parts[0] * is_solar
        lanes[:, 1] *= np.exp(1j * self.sensor_lead * ORDERS)
        return np.moveaxis(lanes, 2, 0)

    def mean_periods(self, starts: Floats, ends: Floats, rng: Generator) -> Floats:
        periods = super().mean_periods(starts, ends, rng)
        periods[:, len(self.phase_mains) :, 1] *= len(self.supply.solar)  # as the core's mixer does
        return periods


def _across(values: np.ndarray, connection: Connection) -> np.ndarray:
    return np.mean([values[phase - 1] for phase in connection.phases], axis=0)


def _connected(
    appliance: ReplayedAppliance, supply: Supply, rng: Generator, *, is_cold_room: bool
) -> Iterator[tuple[ReplayedStage, Connection]]:
    """The panels, the pump and one compressor are on every phase. So is a washer's heater.

    The heater of a dryer, a stove or a dishwasher lies between two phases, and the rest of it is on one.
    """
    every, own = tuple(supply.phases), int(rng.choice(supply.phases))
    pair = tuple(sorted({own, own % len(every) + 1}))
    motor = Connection(every, _UNBALANCE * np.exp(2j * np.pi * rng.random()) * (len(every) == 3))
    heaters = dict.fromkeys(("tumble_dryer", "stove", "dishwasher"), pair) | {"washing_machine": every}
    for number, stage in enumerate(appliance.stages):
        if appliance.kind == background.PANELS:
            yield stage, Connection(every)
        elif is_cold_room or appliance.kind == background.PUMP:
            yield stage, motor
        elif appliance.kind in heaters and not number and stage.circuit is circuits.ELEMENT:
            yield stage, Connection(heaters[appliance.kind])
        elif appliance.kind == background.BASE:
            yield stage, Connection(((own + number) % len(every) + 1,))
        else:
            yield stage, Connection((own,))
