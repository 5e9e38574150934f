"""Mains and sensors, with the faults that real ones have."""

import numpy as np
from numpy.random import Generator

from ..waveforms.recording import Recording
from . import circuits
from .appliances import draw_circuit, log_uniform
from .circuits import STEPS, Wave

_RATES = (4_000, 6_000, 8_000, 12_000, 16_000, 30_000)
_HARMONICS = {3: 0.015, 5: 0.015, 7: 0.008, 9: 0.003, 11: 0.003, 13: 0.002}  # typical share of the voltage
PHASE_ERROR_DEGREES = 4.0  # deviation; clamps and transformers reach about ±10°
COARSE_SHARE = 0.35  # of the sensors that a network is trained for have a 12-bit converter
COARSE_AMPERES = (0.04, 0.08)  # one step of 12 bits that span ±80 to ±160 A, as behind a 100 A clamp
_COARSE_VOLTS = 0.25


def mains(rng: Generator) -> Wave:
    """One period with a peak near 1, from a rising zero crossing."""
    angle = np.arange(STEPS) * 2 * np.pi / STEPS
    wave = np.sin(angle)
    distortion = rng.uniform(0.2, 1.3)
    for order, share in _HARMONICS.items():
        wave += distortion * share * rng.normal() * np.sin(order * angle + rng.uniform(0, np.pi))
    flat_top = rng.uniform(0.96, 1.03)  # from the neighbourhood's rectifiers
    return circuits.low_pass(np.clip(wave, -flat_top, flat_top), lag=0.03)


def measure(
    rng: Generator, voltage: Wave, current: Wave, *, periods: float, rate: float | None = None
) -> Recording:
    """Samples one repeating period, in volts and amperes, through a sensor drawn at random."""
    rate, hertz = rate or float(rng.choice(_RATES)), rng.choice((50, 60)) + rng.normal(0, 0.05)
    time = rng.random() + np.arange(round(periods * rate / hertz)) * hertz / rate
    phase_error = rng.normal(0, PHASE_ERROR_DEGREES) / 360
    # A clamp's core droops at low frequencies; its filter rolls off the high ones.
    droop, roll_off = np.radians(log_uniform(rng, 0.1, 6)), np.radians(log_uniform(rng, 0.2, 3))
    current = circuits.low_pass(circuits.high_pass(current, droop), roll_off)
    phase_error += (droop - roll_off) / (2 * np.pi)  # their own share, which would count twice
    direction = rng.choice((-1, 1))  # a plug goes in either way round

    def sample(wave: Wave, delay: float, noise: float) -> Wave:
        samples = np.interp(
            (time - delay) % 1 * len(wave), np.arange(len(wave) + 1), np.append(wave, wave[0])
        )
        offset = rng.normal(0, 0.03)
        return direction * samples + circuits.rms(wave) * (noise * rng.standard_normal(len(time)) + offset)

    return Recording(
        sample(voltage, 0.0, noise=log_uniform(rng, 0.0005, 0.015)),
        sample(current, phase_error, noise=log_uniform(rng, 0.002, 0.2)),
        rate,
    )


def coarsened(recording: Recording, rng: Generator) -> Recording:
    """As a 12-bit converter behind a 100 A clamp gives it. A small load then spans only a few steps.

    The converter's own noise ranges from too little to smooth those steps to more than one of them.
    """

    def converted(wave: Wave, step: float) -> Wave:
        noise = log_uniform(rng, 0.03, 1.5) * rng.standard_normal(len(wave))
        return step * np.rint(wave / step + rng.random() + noise)

    return Recording(
        converted(recording.voltage, _COARSE_VOLTS),
        converted(recording.current, log_uniform(rng, *COARSE_AMPERES)),
        recording.rate,
    )


def simulate(appliance: str, rng: Generator, *, periods: float = 23, rate: float | None = None) -> Recording:
    """A simulated recording of one appliance of the class, drawn at random, on 120 or 230 V."""
    circuit, volt_amperes = draw_circuit(appliance, rng)
    shape = mains(rng)
    volts = rng.choice((120, 230)) * rng.uniform(0.93, 1.07)
    current = circuits.unit(circuit(rng, shape)) * log_uniform(rng, *volt_amperes) / volts
    return measure(rng, circuits.unit(shape) * volts, current, periods=periods, rate=rate)
