"""From a measured trace to the stages of an appliance, each with a shape of its own."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ...golden.transformer.appliances import READING_SECONDS
from . import shapes as circuits
from .profile import Floats, PowerProfile, sharpened, split_switched
from .shapes import ORDERS, Circuit, Phasors, Shapes

COLD_KINDS = ("fridge", "freezer")

_MOTORS = (circuits.INDUCTION_MOTOR, circuits.UNIVERSAL_MOTOR)
_ON_WATTS = 20
_EPISODE_PAUSE_S = 120  # a stage keeps its shape over a shorter pause
_MICROWAVE_FAN_WATTS, _MICROWAVE_PAUSE_S = 45, 25
_LOCKED_ROTOR = -0.9j * (ORDERS == 1)[None]  # a power factor of 0.74

# The stage that is either on or off, the watts above which it is looked for, and the rest.
_BUILDS: dict[str, tuple[Circuit | None, float, Circuit]] = {
    **dict.fromkeys(COLD_KINDS, (None, 0, circuits.COMPRESSOR)),
    **dict.fromkeys(
        ("kettle", "toaster", "coffee_maker", "iron", "stove"), (circuits.ELEMENT, 200, circuits.ELECTRONICS)
    ),
    "hair_dryer": (circuits.ELEMENT, 400, circuits.UNIVERSAL_MOTOR),
    "vacuum": (circuits.UNIVERSAL_MOTOR, 200, circuits.UNIVERSAL_MOTOR),
    "microwave": (circuits.MAGNETRON, 300, circuits.LAMP),
    "dishwasher": (circuits.ELEMENT, 600, circuits.INDUCTION_MOTOR),
    "tumble_dryer": (circuits.ELEMENT, 1000, circuits.INDUCTION_MOTOR),
    "washing_machine": (circuits.ELEMENT, 1000, circuits.UNIVERSAL_MOTOR),
}
KINDS = tuple(_BUILDS)


@dataclass(frozen=True, eq=False)
class ReplayedStage:
    profile: PowerProfile  # at the nominal voltage
    circuit: Circuit
    rated_watts: float
    run_starts: Floats
    run_shapes: Phasors  # for the time before the first of `run_starts`, and then from each

    @staticmethod
    def of(profile: PowerProfile, circuit: Circuit, recordings: Phasors, rng: Generator) -> "ReplayedStage":
        """Each run draws one of a device's recordings."""
        starts, running = profile.times_of_rises(_ON_WATTS / 2), profile.watts[profile.watts > _ON_WATTS]
        starts = starts[np.diff(starts, prepend=-np.inf) > _EPISODE_PAUSE_S]
        rated = float(np.median(running)) if len(running) else _ON_WATTS
        return ReplayedStage(profile, circuit, rated, starts, rng.choice(recordings, len(starts) + 1))

    def non_active(self, times: Floats, watts: Floats) -> Phasors:
        """In VA at the nominal voltage, as (time, order)."""
        load = np.abs(watts) / self.rated_watts
        # Far below its rating, what draws the power is a lamp or a controller, and not the motor.
        running = np.clip((load - self.circuit.least_load) / 0.2, 0, 1)
        size = self.rated_watts * load**self.circuit.load_exponent * running
        return size[:, None] * self.run_shapes[np.searchsorted(self.run_starts, times)]


@dataclass(frozen=True, eq=False)
class ReplayedAppliance:
    name: str
    kind: str  # one of KINDS, or else the name of something in the background
    stages: tuple[ReplayedStage, ...]


class StageMaker:
    """Gives a house's stages their measured devices, and no device twice while there is another."""

    def __init__(self, shapes: Shapes, rng: Generator) -> None:
        self._shapes, self.rng, self._unused = shapes, rng, dict[Circuit, list[int]]()

    def __call__(self, profile: PowerProfile, circuit: Circuit) -> ReplayedStage:
        devices = self._shapes[circuit]
        unused = self._unused[circuit] = (
            self._unused.get(circuit) or self.rng.permutation(len(devices)).tolist()
        )
        return ReplayedStage.of(profile, circuit, devices[unused.pop()], self.rng)


def stages_of(kind: str, readings: Floats, make: StageMaker) -> Iterator[ReplayedStage]:
    switched_circuit, least_watts, rest_circuit = _BUILDS[kind]
    if not switched_circuit:
        yield (compressor := make(sharpened(_without_inrush(readings), make.rng), rest_circuit))
        yield inrush(compressor, make.rng, longest_s=2.5)
        return
    switched, rest = split_switched(readings, least_watts, flutter=rest_circuit in _MOTORS)
    if kind == "microwave":
        yield make(_microwave_fan(switched, make.rng), circuits.INDUCTION_MOTOR)
        switched = PowerProfile(switched.times, np.maximum(switched.watts - _MICROWAVE_FAN_WATTS, 0))
    for profile, circuit in ((switched, switched_circuit), (sharpened(rest, make.rng), rest_circuit)):
        yield (stage := make(profile, circuit))
        if circuit in _MOTORS:
            yield inrush(stage, make.rng, longest_s=0.5)


def _without_inrush(readings: Floats) -> Floats:
    """The meter has smeared each start's peak over a reading or two, so it is taken out here."""
    before, after = np.roll(readings, 2), np.roll(readings, -2)
    peak = (before < after / 2) & (readings > 1.25 * after)
    return np.where(peak, after, readings)


def inrush(motor: ReplayedStage, rng: Generator, longest_s: float) -> ReplayedStage:
    """Each start draws several times the running power, for a time that is typical of that motor."""
    starts = motor.profile.times_of_rises(motor.rated_watts / 3)
    seconds = rng.uniform(0.15, longest_s) * rng.uniform(0.8, 1.2, len(starts))
    watts = min(rng.uniform(2, 7) * motor.rated_watts, 1200) * rng.uniform(0.9, 1.1, len(starts))
    profile = PowerProfile.of_pulses(starts, starts + seconds, watts)
    return ReplayedStage.of(profile, circuits.ELEMENT, _LOCKED_ROTOR, rng)


def _microwave_fan(magnetron: PowerProfile, rng: Generator) -> PowerProfile:
    """It starts a moment before the magnetron, runs through the pauses, and stops with it."""
    starts = magnetron.times_of_rises(_ON_WATTS)
    ends = PowerProfile(magnetron.times, -magnetron.watts).times_of_rises(-_ON_WATTS)[: len(starts)]
    apart = starts[1:] - ends[: len(starts) - 1] > _MICROWAVE_PAUSE_S
    starts, ends = np.append(starts[:1], starts[1:][apart]), np.append(ends[:-1][apart], ends[-1:])
    lead_s = rng.uniform(0.2, 0.6) * READING_SECONDS
    return PowerProfile.of_pulses(starts - lead_s, ends, _MICROWAVE_FAN_WATTS)
