"""Each class, and devices of no class, as mixtures of circuits.

Powers, phase angles and harmonics are sized from PLAID's table of features (Gao, Giri, Kara and
Bergés). Resistors lead by 4–11° in that table, which is its sensor, so angles here are that much later.
Powers are up to twice the table's, because its bulbs and heaters read 0.47 of the nameplates in PLAID's
metadata. Most of its air conditioners run only their fan; the one here is the compressor.
Car chargers and the devices of no class are not in that table, and are sized from how such things are built.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ..waveforms.appliances import ELECTRIC_VEHICLE, OTHER
from . import circuits
from .circuits import Wave, unit


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _angle(rng: Generator, low_degrees: float, high_degrees: float) -> float:
    return float(np.radians(rng.uniform(low_degrees, high_degrees)))


def _induction_motor(rng: Generator, voltage: Wave, lag: float, run_capacitor: float = 0.0) -> Wave:
    """Load and magnetising branches that lag by about `lag`, and a capacitor that wins some of it back."""
    load_lag = lag * rng.uniform(0.2, 0.7)
    core = circuits.iron_core(voltage, saturation=log_uniform(rng, 0.2, 3))
    magnetising = np.cos(load_lag) * np.tan(lag) - np.sin(load_lag)
    load = circuits.saturating_load(voltage, saturation=rng.uniform(0, 0.35), lag=load_lag)
    # A single-phase motor's backward field adds a third harmonic at an angle of its own.
    third = np.roll(voltage, rng.integers(circuits.STEPS))[np.arange(circuits.STEPS) * 3 % circuits.STEPS]
    motor = unit(unit(load) + magnetising * unit(core)) + rng.uniform(0, 0.07) * unit(third)
    return motor + run_capacitor * np.sin(lag) * unit(circuits.capacitor(voltage, rng.uniform(2.5, 9)))


def _universal_motor(rng: Generator, voltage: Wave) -> Wave:
    return circuits.saturating_load(voltage, saturation=rng.uniform(0.6, 3), lag=_angle(rng, 4, 14))


def _phase_controlled_motor(rng: Generator, voltage: Wave, latest_degrees: float) -> Wave:
    return _universal_motor(rng, circuits.triac(voltage, _angle(rng, 30, latest_degrees)))


def _inverter(rng: Generator, voltage: Wave) -> Wave:
    if rng.random() < 0.5:
        return _corrected_supply(rng, voltage)
    return circuits.rectifier(voltage, rng.uniform(8, 40), 0.02, log_uniform(rng, 0.01, 0.12))


def _corrected_supply(rng: Generator, voltage: Wave) -> Wave:
    drawn = unit(circuits.dead_band(voltage, rng.uniform(0.1, 0.55)))
    return drawn + rng.uniform(0.05, 0.4) * unit(circuits.capacitor(voltage, 30))


def _air_conditioner(rng: Generator, voltage: Wave) -> Wave:
    if rng.random() < 0.35:
        return _inverter(rng, voltage)
    return _induction_motor(rng, voltage, _angle(rng, 30, 50), run_capacitor=rng.uniform(0.45, 1.1))


def _compact_fluorescent_lamp(rng: Generator, voltage: Wave) -> Wave:
    hold, resistance = log_uniform(rng, 3, 11), log_uniform(rng, 0.001, 0.012)
    return circuits.rectifier(voltage, hold, resistance, log_uniform(rng, 1e-5, 3e-4))


def _fan(rng: Generator, voltage: Wave) -> Wave:
    kind = rng.random()
    if kind < 0.35:  # shaded pole
        return _induction_motor(rng, voltage, _angle(rng, 35, 58))
    if kind < 0.5:  # slowed by a series capacitor
        voltage = circuits.high_pass(voltage, _angle(rng, 10, 35))
    return _induction_motor(rng, voltage, _angle(rng, 15, 40), run_capacitor=rng.uniform(0.3, 1.5))


def _fridge(rng: Generator, voltage: Wave) -> Wave:
    run_capacitor = rng.uniform(0.3, 0.9) if rng.random() < 0.4 else 0.0
    return _induction_motor(rng, voltage, _angle(rng, 30, 52), run_capacitor)


def _hairdryer(rng: Generator, voltage: Wave) -> Wave:
    """An element, half of it behind a diode on the low setting, and a small motor behind a bridge."""
    blocked = rng.uniform(0.5, 1) if rng.random() < 0.35 else 0.0
    element = voltage - blocked * np.minimum(voltage, 0)
    return element + rng.uniform(0.02, 0.15) * circuits.dead_band(voltage, rng.uniform(0.05, 0.2))


def _heater(rng: Generator, voltage: Wave) -> Wave:
    blower = rng.uniform(0.01, 0.05) if rng.random() < 0.3 else 0.0
    return unit(voltage) + blower * _induction_motor(rng, voltage, _angle(rng, 35, 58))


def _incandescent_light_bulb(rng: Generator, voltage: Wave) -> Wave:
    """A halogen lamp's thick filament barely cools between peaks, so it is all but a plain resistor."""
    return circuits.filament(voltage, ripple=rng.uniform(0.0, 0.06))


def _laptop(rng: Generator, voltage: Wave) -> Wave:
    if rng.random() < 0.15:
        return _corrected_supply(rng, voltage)
    hold, resistance = log_uniform(rng, 15, 200), log_uniform(rng, 0.0005, 0.008)
    pulses = circuits.rectifier(voltage, hold, resistance, log_uniform(rng, 1e-5, 1e-3))
    return unit(pulses) + rng.uniform(0, 0.2) * unit(circuits.capacitor(voltage, 30))


def _microwave(rng: Generator, voltage: Wave) -> Wave:
    """A saturating transformer feeds a capacitor, a diode and the magnetron: a half-wave doubler."""
    conducting = circuits.dead_band(voltage, rng.uniform(0.35, 0.65))
    conducting *= np.where(voltage > 0, 1.0, rng.uniform(0.7, 1.0))
    doubler = circuits.high_pass(circuits.low_pass(conducting, _angle(rng, 10, 25)), _angle(rng, 25, 45))
    core = circuits.iron_core(voltage, saturation=rng.uniform(2, 10), bias=rng.uniform(-0.06, 0.06))
    return unit(doubler) + rng.uniform(0.2, 0.5) * unit(core)


def _vacuum(rng: Generator, voltage: Wave) -> Wave:
    if rng.random() < 0.15:
        return _phase_controlled_motor(rng, voltage, latest_degrees=90)
    return _universal_motor(rng, voltage)


def _washing_machine(rng: Generator, voltage: Wave) -> Wave:
    kind = rng.random()
    if kind < 0.1:
        return _inverter(rng, voltage)
    if kind < 0.2:
        return _phase_controlled_motor(rng, voltage, latest_degrees=130)
    load = circuits.low_pass(voltage, _angle(rng, 35, 66))
    return unit(load) + rng.uniform(0.1, 0.5) * unit(circuits.iron_core(voltage, rng.uniform(0.3, 2)))


def _power_factor_corrector(rng: Generator, voltage: Wave) -> Wave:
    """A boost converter behind its filter's capacitors. It follows the mains, or a sine of its own."""
    sine = circuits.filtered(voltage, np.eye(circuits.STEPS // 2 + 1, dtype=complex)[1])
    followed = sine + rng.uniform(0, 1) * (voltage - sine)
    drawn = circuits.dead_band(followed, log_uniform(rng, 0.01, 0.2))
    drawn *= 1 + rng.uniform(0, 0.08) * np.roll(2 * sine**2 - 1, rng.integers(circuits.STEPS))  # bus ripple
    return unit(drawn) + log_uniform(rng, 0.02, 0.2) * unit(circuits.capacitor(voltage, rng.uniform(15, 40)))


def _dimmed_load(rng: Generator, voltage: Wave) -> Wave:
    """A lamp or an element behind a dimmer, which cuts off the start or the end of each half period."""
    angle = _angle(rng, 40, 135)
    return circuits.triac(voltage, angle) if rng.random() < 0.7 else voltage - circuits.triac(voltage, angle)


def _half_wave_element(rng: Generator, voltage: Wave) -> Wave:
    """A hair iron or a soldering iron, which a diode or a thyristor holds at part of its power."""
    return voltage - rng.uniform(0.6, 1) * np.minimum(voltage, 0)


def _capacitive_dropper(rng: Generator, voltage: Wave) -> Wave:
    """A cheap LED lamp: a series capacitor limits the current, which leads by most of a quarter period."""
    return circuits.dead_band(unit(circuits.high_pass(voltage, _angle(rng, 50, 78))), rng.uniform(0, 0.6))


def _choke_ballast(rng: Generator, voltage: Wave) -> Wave:
    """A fluorescent tube's arc holds a square wave of voltage, and a choke takes the rest."""
    arc = np.sign(circuits.low_pass(voltage, _angle(rng, 52, 66)))
    return circuits.low_pass(voltage - rng.uniform(0.3, 0.45) * arc, _angle(rng, 78, 86))


def _hand_tool(rng: Generator, voltage: Wave) -> Wave:
    """A mixer's or a drill's small universal motor, slowed by a diode or a triac, or at full speed."""
    kind = rng.random()
    if kind < 0.2:
        return _universal_motor(rng, np.maximum(voltage, 0))
    if kind < 0.5:
        return _phase_controlled_motor(rng, voltage, latest_degrees=130)
    return _universal_motor(rng, voltage)


class ApplianceCircuit(NamedTuple):
    circuit: Callable[[Generator, Wave], Wave]
    volt_amperes: tuple[float, float]


CIRCUITS = {
    "Air Conditioner": ApplianceCircuit(_air_conditioner, (250, 3000)),
    "Compact Fluorescent Lamp": ApplianceCircuit(_compact_fluorescent_lamp, (10, 50)),
    "Fan": ApplianceCircuit(_fan, (20, 150)),
    "Fridge": ApplianceCircuit(_fridge, (50, 700)),
    "Hairdryer": ApplianceCircuit(_hairdryer, (300, 2200)),
    "Heater": ApplianceCircuit(_heater, (300, 3000)),
    "Incandescent Light Bulb": ApplianceCircuit(_incandescent_light_bulb, (25, 150)),
    "Laptop": ApplianceCircuit(_laptop, (20, 130)),
    "Microwave": ApplianceCircuit(_microwave, (800, 1900)),
    "Vacuum": ApplianceCircuit(_vacuum, (300, 1800)),
    "Washing Machine": ApplianceCircuit(_washing_machine, (100, 1500)),
}
# Loads that the paper's classes lack. One of a name's circuits is drawn for each appliance.
FURTHER_CIRCUITS = {
    ELECTRIC_VEHICLE: (ApplianceCircuit(_power_factor_corrector, (1200, 11_000)),),
    OTHER: (
        ApplianceCircuit(_dimmed_load, (15, 600)),
        ApplianceCircuit(_capacitive_dropper, (8, 40)),
        ApplianceCircuit(_choke_ballast, (30, 200)),
        ApplianceCircuit(_hand_tool, (40, 300)),
        ApplianceCircuit(_hand_tool, (200, 700)),
        ApplianceCircuit(_laptop, (4, 60)),  # a phone's charger, or a set-top box
        ApplianceCircuit(_laptop, (20, 300)),  # a monitor, or a desktop computer
        ApplianceCircuit(_power_factor_corrector, (60, 400)),  # a television, or a projector
        ApplianceCircuit(_power_factor_corrector, (400, 2000)),  # an induction hob
        ApplianceCircuit(_half_wave_element, (30, 300)),
    ),
}


def draw_circuit(appliance: str, rng: Generator) -> ApplianceCircuit:
    if appliance in CIRCUITS:
        return CIRCUITS[appliance]
    kinds = FURTHER_CIRCUITS[appliance]
    return kinds[rng.integers(len(kinds))]
