"""The replayed houses of the benchmark: one half to tune on, and one that is held out."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.random import Generator

from ...golden.house.supply import SPLIT_PHASE, THREE_PHASE, Supply
from . import background
from .appliances import COLD_KINDS, KINDS, ReplayedAppliance, StageMaker, stages_of
from .house import ReplayedHouse, ReplayedMains
from .polyphase import PolyphaseHouse
from .profile import Floats
from .shapes import read_shapes
from .traces import DAY_READINGS, PowerTrace, power_traces

HOUSES, DAYS = 6, 5  # in each half

_APPLIANCES = (6, 8, 9, 10, 12, 11)  # in each house
_USUAL_KINDS = ("kettle", "washing_machine", "microwave", "dishwasher")
_SOLAR, _LOSSY, _SWINGING, _AMERICAN = (1, 5), (2, 5), (3,), (4,)  # the houses that are so
_SPLIT_PHASE, _ONE_VOLTAGE = (3, 4, 5), (2, 4)  # where they have several phases
_LEAST_DAYS = 2  # of a trace
_USED_WATTS = 40


class Street:
    """`data` is the folder that holds the measured recordings and traces."""

    def __init__(self, data: Path, *, held_out: bool) -> None:
        self._held_out = held_out
        self._shapes = read_shapes(data, held_out=held_out)
        self._traces = [each for each in power_traces(data, held_out=held_out) if each.kind in KINDS]

    def house(self, number: int, days: int = DAYS) -> ReplayedHouse:
        """Number 0 up to HOUSES is in the benchmark. Higher numbers give more houses of the same sorts."""
        rng, sort = np.random.default_rng([self._held_out, number]), number % HOUSES
        make, appliances, standby = StageMaker(self._shapes, rng), list[ReplayedAppliance](), 0.0
        for trace, measured in self._chosen(_APPLIANCES[sort], number, rng):
            readings = _spliced([watts for watts, _ in measured], days, rng)
            stages = tuple(stages_of(trace.kind, readings, make))
            appliances.append(ReplayedAppliance(trace.name, trace.kind, stages))
            standby += measured[0][1]
        appliances += [background.base_load(days, standby, make), *background.small_loads(days, make)]
        appliances += [background.panels(days, rng)] if sort in _SOLAR else []
        volts, hertz = (120, 60) if sort in _AMERICAN else (230, 50)
        return ReplayedHouse(
            f"{'held-out' if self._held_out else 'tuning'} house {number + 1}",
            days,
            appliances,
            ReplayedMains.of(days, volts, hertz, 0.09 if sort in _SWINGING else 0.02, rng),
            np.radians(rng.uniform(-4, 4)),
            0.02 * (sort in _LOSSY),
            int(rng.integers(2**31)),
        )

    def polyphase_house(self, number: int, days: int = DAYS, supply: Supply | None = None) -> PolyphaseHouse:
        """That house with a pump added, on the `supply` or else on the one that its sort has."""
        rng, sort = np.random.default_rng([self._held_out, number, 1]), number % HOUSES
        house, pump = self.house(number, days), background.pump(days, StageMaker(self._shapes, rng))
        name = SPLIT_PHASE if sort in _SPLIT_PHASE else THREE_PHASE
        supply = supply or Supply.named(name, own_voltages=sort not in _ONE_VOLTAGE)
        return PolyphaseHouse.of(replace(house, appliances=[*house.appliances, pump]), supply, rng)

    def _chosen(
        self, count: int, number: int, rng: Generator
    ) -> Iterator[tuple[PowerTrace, list[tuple[Floats, float]]]]:
        """One or two cold appliances, the usual kinds, and then others. Houses take the traces in turn."""
        others = rng.permutation([each for each in KINDS if each not in (*COLD_KINDS, *_USUAL_KINDS)])
        wanted = [COLD_KINDS] * (1 + (count > 8)) + [(each,) for each in (*_USUAL_KINDS, *others, *others)]
        taken = list[PowerTrace]()
        for kinds in wanted:
            own = [each for each in self._traces if each.kind in kinds and each not in taken]
            turn = number * (2 if kinds == COLD_KINDS else 1) % max(len(own), 1)
            for trace in own[turn:] + own[:turn]:
                measured = trace.days()
                if len(measured) >= _LEAST_DAYS and any(watts.max() > _USED_WATTS for watts, _ in measured):
                    taken.append(trace)
                    yield trace, measured
                    break
            if len(taken) == count:
                return


def _spliced(measured: Sequence[Floats], days: int, rng: Generator) -> Floats:
    """Consecutive days, from one on which it was used. If they run out they come again, at other hours."""
    first = rng.choice([at for at, each in enumerate(measured) if each.max() > _USED_WATTS])
    return np.concatenate(
        [
            np.roll(measured[(first + day) % len(measured)], rng.integers(DAY_READINGS // 6))
            if day >= len(measured)
            else measured[(first + day) % len(measured)]
            for day in range(days)
        ]
    )
