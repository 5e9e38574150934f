"""The shapes of measured devices' currents, in two halves that share no device."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...golden.errors import InputError
from ...golden.frontend.settings import POINTS, Settings
from ..waveforms.labelled import read_labelled_set
from ..waveforms.stretch import steady_stretch

Phasors = NDArray[np.complex128]

ORDERS = np.arange(1, 16)  # the harmonics that are replayed
SETS = ("waveforms", "more/waveforms")


@dataclass(frozen=True)
class Circuit:
    """A kind of load. Its power goes with the voltage to the power of an exponent."""

    watts_exponent: float
    non_active_exponent: float
    # The same for the non-active current against the watts. A motor's magnetising current ignores its load.
    load_exponent: float
    tuning_devices: str
    held_out_devices: str
    least_load: float = 0.0  # the share of its usual watts below which it cannot be running


ELEMENT = Circuit(
    2.0,
    2.0,
    1.0,
    "barriquello/airfryer drouaz/kettle hfhad/kettle hfhad/rice-cooker plaid-lab/kettle",
    "barriquello/heater hfhad/water-heater hfhad/water-dispenser plaid-lab/coffee-maker tabanelli/moka",
)
COMPRESSOR = Circuit(
    0.6,
    2.6,
    0.1,
    "hfhad/refrigerator barriquello/airconditioning hfhad/air-conditioner",
    "plaid-lab/fridge tau/three-phase-air-conditioner-l1 tau/room-air-conditioner",
    least_load=0.45,
)
INDUCTION_MOTOR = Circuit(
    1.2,
    2.4,
    0.5,
    "hfhad/washing-machine plaid-lab/fan tabanelli/fan",
    "hfhad/range-hood plaid-lab/air-conditioner drouaz/fan barriquello/fan",
)
UNIVERSAL_MOTOR = Circuit(
    1.8, 1.8, 0.8, "barriquello/blender plaid-lab/vacuum", "barriquello/vacuumcleaner drouaz/coffee-grinder"
)
MAGNETRON = Circuit(1.3, 2.5, 0.7, "tabanelli/microwave", "tau/microwave")
ELECTRONICS = Circuit(
    0.0,
    0.3,
    0.9,
    "barriquello/laptop barriquello/monitorled hfhad/laptop hfhad/tv plaid-lab/cfl",
    "tabanelli/laptop tabanelli/monitor pitt/cfl-bank barriquello/projector tau/desktop-computers",
)
LAMP = Circuit(
    1.55,
    1.8,
    1.0,
    "barriquello/incandescentlamp drouaz/fluorescent-tube tabanelli/lamp",
    "drouaz/halogen-bulb plaid-lab/bulb tau/fluorescent-row-1",
)
_CIRCUITS = (ELEMENT, COMPRESSOR, INDUCTION_MOTOR, UNIVERSAL_MOTOR, MAGNETRON, ELECTRONICS, LAMP)

# By how much each source's heaters lead the voltage. Left in, this error would tell one heater from another.
_SENSOR_LEAD_DEGREES = {"barriquello": -7.0, "plaid-lab": 5.5}

Shapes = dict[Circuit, list[Phasors]]  # for each device, an array of (recording, order)


def read_shapes(data: Path, *, held_out: bool) -> Shapes:
    """Each recording's non-active current: what it draws beyond a resistor, in VA for each watt."""
    names = {each: (each.held_out_devices if held_out else each.tuning_devices).split() for each in _CIRCUITS}
    wanted, recordings = {name for own in names.values() for name in own}, defaultdict(list)
    for source in (each for folder in SETS for each in read_labelled_set(data / folder)):
        if source.device in wanted:
            window = steady_stretch(source.read(), Settings()).window
            lead = np.radians(_SENSOR_LEAD_DEGREES.get(source.house, 0))
            recordings[source.device].append(_non_active(window.voltage, window.current, lead))
    if missing := sorted(wanted - recordings.keys()):
        raise InputError(f"{data}: the replayed houses need recordings of {', '.join(missing)}")
    return {circuit: [np.array(recordings[name]) for name in own] for circuit, own in names.items()}


def _non_active(voltage: NDArray[np.integer], current: NDArray[np.integer], sensor_lead: float) -> Phasors:
    volts, amperes = np.fft.rfft([voltage, current], POINTS)[:, ORDERS]
    turn = np.exp(-1j * ORDERS * np.angle(volts[0]))
    volts, amperes = volts * turn, amperes * turn * np.exp(-1j * ORDERS * sensor_lead)
    square, watts = np.vdot(volts, volts).real, np.vdot(volts, amperes).real
    return (amperes - volts * watts / square) * np.sqrt(square) / watts
