"""What a replayed house has beyond its measured appliances. All of this is made up."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from . import shapes as circuits
from .appliances import ReplayedAppliance, ReplayedStage, StageMaker, inrush
from .profile import Floats, PowerProfile
from .traces import DAY_S

BASE, SMALL_LOAD, PANELS, PUMP = "base", "small load", "panels", "pump"

_INVERTER = circuits.Circuit(0, 0, 1, "", "")


def wandering(times: Floats, memory_s: float, rng: Generator) -> Floats:
    """Smooth noise with a deviation near 1, which forgets in about `memory_s`."""
    knots = np.arange(times[0], times[-1] + 2 * memory_s, memory_s)
    return np.interp(times, knots, rng.normal(0, 1.2, len(knots)))


def base_load(days: int, standby_watts: float, make: StageMaker) -> ReplayedAppliance:
    """Electronics and a pump that never stop. They wander over hours and minutes, and flicker."""
    rng, times = make.rng, np.arange(0.0, days * DAY_S + 2, 2)
    electronics = rng.uniform(40, 200) + standby_watts
    for memory_s, share in ((7200, 0.08), (600, 0.03), (40, 0.012), (2, 0.006)):
        electronics = electronics * (1 + share * wandering(times, memory_s, rng))
    pump = rng.uniform(15, 100) * (1 + 0.06 * wandering(times[::30], 1800, rng))
    stages = (
        make(PowerProfile(times, np.asarray(electronics)), circuits.ELECTRONICS),
        make(PowerProfile(times[::30], pump), circuits.INDUCTION_MOTOR),
    )
    return ReplayedAppliance(BASE, BASE, stages)


def small_loads(days: int, make: StageMaker) -> Iterator[ReplayedAppliance]:
    """Lamps, chargers and screens of 5 to 120 W, used by day. The electronics wander while they run."""
    rng = make.rng
    for number in range(rng.integers(6, 11)):
        circuit = circuits.LAMP if number % 2 else circuits.ELECTRONICS
        count, watts = rng.poisson(rng.uniform(1, 5) * days), np.exp(rng.uniform(np.log(5), np.log(120)))
        starts = np.sort(rng.integers(days, size=count) * DAY_S + rng.uniform(6, 23, count) * 3600)
        seconds = np.exp(rng.normal(rng.uniform(np.log(300), np.log(7200)), 0.8, count))
        ends = np.minimum(starts + seconds, np.append(starts[1:], np.inf) - 5)
        times = np.arange(0.0, days * DAY_S, 20)
        wander = 0.005 if circuit is circuits.LAMP else 0.06
        level = PowerProfile(times, watts * (1 + wander * wandering(times, 60, rng)))
        stage = make(PowerProfile.of_pulses(starts, ends, 1) * level, circuit)
        yield ReplayedAppliance(f"{SMALL_LOAD} {number + 1}", SMALL_LOAD, (stage,))


def pump(days: int, make: StageMaker) -> ReplayedAppliance:
    """An induction motor of 1 to 3 kW, such as a well's, which runs for some minutes every two hours."""
    rng, hours = make.rng, np.arange(1, 24 * days, 2)
    starts = 3600 * (hours + rng.uniform(-0.7, 0.7, len(hours)))
    runs = PowerProfile.of_pulses(starts, starts + rng.uniform(120, 900, len(hours)), rng.uniform(1000, 3000))
    motor = make(runs, circuits.INDUCTION_MOTOR)
    return ReplayedAppliance(PUMP, PUMP, (motor, inrush(motor, rng, longest_s=0.5)))


def panels(days: int, rng: Generator) -> ReplayedAppliance:
    """2 to 5 kW at noon. Spells of clear sky alternate with clouds, whose edges pass in seconds."""
    times = np.arange(0.0, days * DAY_S + 2, 2)
    sun = np.maximum(-np.cos(2 * np.pi * times / DAY_S), 0) ** 1.5
    cloud = wandering(times, 10_800, rng) + wandering(times, 240, rng) + 0.3 * wandering(times, 20, rng)
    watts = -rng.uniform(2000, 5000) * sun * (1 - 0.75 / (1 + np.exp(-4 * cloud)))
    shape = np.zeros((1, len(circuits.ORDERS)), complex)
    shape[0, [0, 2, 4]] = 0.015 * np.exp(2j * np.pi * rng.random(3))
    stage = ReplayedStage(PowerProfile(times, watts), _INVERTER, 1000, np.zeros(0), shape)
    return ReplayedAppliance(PANELS, PANELS, (stage,))
