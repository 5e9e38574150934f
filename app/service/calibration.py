"""Works out the sensors' gains, signs and phase errors, from a kettle and a meter that is trusted."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...golden.errors import InputError
from ...golden.flags import Flags
from ...golden.house.supply import LAG_STEP, SOLAR, Installation, Sensor, Supply
from ...golden.meter.formulas import READINGS
from ...golden.packets import Result
from ..monitoring.lanes import lane_volts, lane_watts, signature_of

_HERTZ = list(READINGS).index("hertz")
_LEAST_VOLTS, _LEAST_VA = 30.0, 50.0  # before calibration, so they allow for gains that are far out
_MOST_DEGREES = 15.0  # that the sensors' own errors can explain
_MOST_UNREST = 0.01  # of the kettle's power: how much the rest of its phase may vary
_MOST_ELSEWHERE = 0.2  # of the kettle's power: how much another phase may change with it
_PROBLEMS = {
    Flags.NO_CONVERTER: "the converter is missing or stuck; check its supply, its straps and its wires",
    Flags.NO_MAINS: "there is no mains on voltage1; check its adapter, and --volts-per-code of the build",
    Flags.CLIPPED: "a sensor exceeds the converter's range; use a smaller load, or divide its signal further",
}


class LaneMean(NamedTuple):
    volts: float
    voltage_lag: float  # degrees by which it is out of step with the first voltage
    power: complex  # watts + j vars
    unrest: float  # the deviation of the watts between windows


class Survey(NamedTuple):
    """The means over a few seconds."""

    hertz: float
    lanes: list[LaneMean]

    @staticmethod
    def of(windows: Sequence[Sequence[Result]]) -> "Survey":
        """Each window has a packet for every lane, and no event."""
        for flag, problem in _PROBLEMS.items():
            if any(window[0].flags & flag for window in windows):
                raise InputError(problem)
        voltages = np.array([[np.fft.rfft(each.waveforms()[0])[1] for each in window] for window in windows])
        lags = np.degrees(np.angle(np.sum(voltages[:, :1] * voltages.conj(), axis=0)))
        lanes = []
        for packets, lag in zip(zip(*windows, strict=True), lags, strict=True):
            powers = np.array([complex(*signature_of(each, lane_watts(each)).powers[:2]) for each in packets])
            volts = float(np.mean([lane_volts(each) for each in packets]))
            lanes.append(LaneMean(volts, float(lag), complex(powers.mean()), float(np.real(powers).std())))
        return Survey(float(np.mean([window[0].readings[_HERTZ] for window in windows])), lanes)


class KettleTrial(NamedTuple):
    """What one phase's sensors made of the kettle."""

    phase: int
    volts: float
    power: complex

    @staticmethod
    def of(supply: Supply, before: Survey, during: Survey) -> "KettleTrial":
        """Refuses a step that cannot be the kettle's alone."""
        # The kettle lowers the voltage. The other loads are taken to draw the same current as before.
        pairs = {phase: (before.lanes[phase], during.lanes[phase]) for phase in supply.phases}
        steps = {phase: on.power - off.power * on.volts / off.volts for phase, (off, on) in pairs.items()}
        phase, *others = sorted(steps, key=lambda each: -abs(steps[each]))
        size = abs(steps[phase])
        if size < _LEAST_VA:
            raise InputError("no clamp saw the kettle; each must be closed, and around one wire only")
        if others and abs(steps[others[0]]) > _MOST_ELSEWHERE * size:
            raise InputError(f"phases {phase} and {others[0]} both changed; something else has switched")
        if max(each.unrest for each in pairs[phase]) > _MOST_UNREST * size:
            raise InputError(f"other loads on phase {phase} vary too much; switch them, and any panels, off")
        _in_sixths(steps[phase], "that load is not a plain heater")
        return KettleTrial(phase, pairs[phase][1].volts, steps[phase])


class TrustedReading(NamedTuple):
    volts: float
    watts: float


def on_its_mains(installation: Installation, survey: Survey) -> Installation:
    """With the mains' usual frequency. If that was right, also with the order and signs of the voltages."""
    hertz, supply = min((50.0, 60.0), key=lambda each: abs(each - survey.hertz)), installation.supply
    if hertz != installation.hertz or not supply.own_voltages:
        return replace(installation, hertz=hertz)
    sensors, lags = dict(installation.sensors), {}
    for phase in supply.phases[1:]:
        name, lane = f"voltage{phase}", survey.lanes[phase]
        if lane.volts < _LEAST_VOLTS:
            raise InputError(f"there is no mains on {name}; check its adapter")
        turn, _ = _in_sixths(
            np.exp(1j * np.radians(lane.voltage_lag)), f"{name} is on no phase of this supply"
        )
        lags[phase], sign = _true_lag(supply, phase, turn)
        sensors[name] = replace(sensors[name], per_code=sign * sensors[name].per_code)
    return Installation(_with_lags(supply, lags, "voltage sensors"), sensors, hertz)


def with_kettle(installation: Installation, trials: Mapping[KettleTrial, TrustedReading]) -> Installation:
    """From one trial on each of some phases, all made with `installation`. Other sensors stay as they are.

    With one voltage sensor, the trials also show in which order the phases come.
    """
    supply, sensors, lags = installation.supply, dict(installation.sensors), {}
    gains = {trial.phase: trusted.volts / trial.volts for trial, trusted in trials.items()}
    for trial, trusted in trials.items():
        phase, clamp = trial.phase, f"current{trial.phase}"
        if (voltage := f"voltage{phase}") in sensors:
            sensors[voltage] = replace(sensors[voltage], per_code=sensors[voltage].per_code * gains[phase])
        turn, error = _in_sixths(trial.power, "that load is not a plain heater")
        lags[phase], sign = _true_lag(supply, phase, turn)
        if turn % 180 and voltage in sensors:
            raise InputError(
                f"the clamp of phase {phase} is not on the same phase as {voltage}; exchange clamps"
            )
        watts = abs(trial.power) * gains.get(phase if voltage in sensors else 1, 1.0)
        sensors[clamp] = _corrected(sensors[clamp], sign * trusted.watts / watts, error, installation.hertz)
    return Installation(_with_lags(supply, lags, "clamps"), sensors, installation.hertz)


def with_panels(installation: Installation, survey: Survey, watts: float) -> Installation:
    """`watts` is all that the inverter says it gives. It may draw vars, so the clamp's lead stays."""
    power = survey.lanes[-1].power
    if abs(power) < _LEAST_VA:
        raise InputError("the panels' clamp sees nothing; it must be closed, and around one wire only")
    if abs(power.imag) > np.tan(np.radians(LAG_STEP / 2)) * abs(power.real):
        raise InputError(f"the panels' clamp is not on phase {installation.supply.solar[0]}")
    clamp = _corrected(installation.sensors[SOLAR], watts / power.real, 0, installation.hertz)
    return replace(installation, sensors={**installation.sensors, SOLAR: clamp})


def _in_sixths(phasor: complex, problem: str) -> tuple[int, float]:
    """Its angle in degrees: the part that wiring explains, and the rest, which is the sensors' error."""
    degrees = float(np.degrees(np.angle(phasor)))
    turn = LAG_STEP * round(degrees / LAG_STEP)
    if abs(degrees - turn) > _MOST_DEGREES:
        raise InputError(f"{problem}: it is {abs(degrees - turn):.0f}° from the nearest phase")
    return turn, degrees - turn


def _true_lag(supply: Supply, phase: int, turn: int) -> tuple[int, int]:
    """The lag and the sign of a sensor that shows `turn` degrees more lag than its phase should have."""
    seen = (supply.lags[phase - 1] + turn) % 360
    # A sensor that is turned round adds 180°, so only the remainder tells the phase.
    lag = {0: 180 if len(supply.lags) == 2 and phase == 2 else 0, 60: 240, 120: 120}[seen % 180]
    return lag, 1 if lag == seen else -1


def _with_lags(supply: Supply, found: Mapping[int, int], sensors: str) -> Supply:
    """A phase that was not measured takes the lag that another has left."""
    left = [lag for lag in supply.lags if lag not in found.values()]
    lags = tuple(found[phase] if phase in found else left.pop(0) for phase in supply.phases)
    if len(set(lags)) < len(lags) or lags[0]:
        raise InputError(f"two of the {sensors} are on one phase, or the first is not on that of voltage1")
    return replace(supply, lags=lags)


def _corrected(sensor: Sensor, gain: float, lag_degrees: float, hertz: float) -> Sensor:
    return Sensor(sensor.per_code * gain, sensor.lead_s - lag_degrees / 360 / hertz)
