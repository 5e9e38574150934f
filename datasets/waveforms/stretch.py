"""Picking the periods of a recording in which the appliance is steadily on."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ...golden.errors import InputError
from ...golden.flags import Flags
from ...golden.frontend import framing
from ...golden.frontend.alignment import Aligned, align
from ...golden.frontend.resampling import areas, levels
from ...golden.frontend.settings import CODE, LEVEL_BITS, POINTS, Registers, Settings
from ...golden.frontend.windows import MainsWindow, oriented, windows
from .adc import Codes, digitise
from .recording import Recording

_STANDBY_SHARE = 0.05  # of the highest sustained power; less than this is "off"
_SUSTAINED_PERIODS = 3  # anything briefer may be a spike
_INRUSH_PERIODS = 60  # anything longer is the appliance itself
_STEP = 4  # a power this many times another is a different state
_WANDERING_SHARE = 0.1
_NOISE_MARGIN = 6  # standard errors by which a load's power exceeds what noise alone would show
_LEAST_WATTS = 1e-3  # keeps a ratio finite
_BATCH = 1024  # periods resampled at once


@dataclass(frozen=True, eq=False)
class Stretch:
    codes: Codes  # cut so that the front end's only window is the chosen one
    registers: Registers  # with fewer periods than asked for, where the appliance is not on for that long
    start_s: float
    window: MainsWindow


def steady_stretch(recording: Recording, settings: Settings) -> Stretch:
    """Raises `InputError` where no class can be trusted: no mains, no load, or beyond full scale."""
    codes = digitise(recording, settings)
    registers = settings.registers(codes.rate)
    aligned = align(codes.voltage, codes.current, registers)
    periods = list(framing.periods(aligned.voltage, registers))
    if not periods:
        raise InputError(
            f"no whole period of 45–65 Hz mains in {len(codes.voltage) / codes.rate * 1e3:.0f} ms at "
            f"{recording.rate:g} Hz; record two periods or more, and check --rate and --columns"
        )
    watts_per_unit = settings.volts_per_code * settings.amperes_per_code / (POINTS << 2 * LEVEL_BITS)
    watts, noise = _power(aligned, periods) * watts_per_unit
    chosen = _steadiest(watts, periods, settings)

    registers = replace(settings, periods=chosen.stop - chosen.start).registers(codes.rate)
    start, end = periods[chosen][0].samples.start, periods[chosen][-1].samples.stop
    # The filter fills, then arms during the quarter period before the first crossing.
    lead_in = 2 * registers.box + (end - start) // registers.periods // 4
    cut = slice(max(start - lead_in, 0), aligned.skipped + end + 1)
    codes = Codes(codes.voltage[cut], codes.current[cut], codes.rate)
    window = next(windows(codes.voltage, codes.current, registers))
    if not isinstance(window, MainsWindow):
        raise InputError("the voltage is too distorted to find its periods; check --rate and --columns")
    if window.flags & Flags.CLIPPED:
        raise InputError(
            f"the recording exceeds full scale (±{CODE.max * settings.amperes_per_code:.0f} A, "
            f"±{CODE.max * settings.volts_per_code:.0f} V); if it holds counts or probe volts, "
            "give --current-scale and --voltage-scale; for a larger load, raise --amperes-per-code"
        )
    mean_watts = window.voltage @ window.current * watts_per_unit
    uncertainty = np.sqrt(np.sum(noise[chosen] ** 2)) / registers.periods
    if window.flags & Flags.NO_LOAD or mean_watts < _NOISE_MARGIN * uncertainty:
        raise InputError(
            f"no load: {mean_watts:.1f} W is under {settings.no_load_watts:g} W or lost in noise; "
            "record the appliance while it is on, or give --current-scale if the current is not in amperes"
        )
    return Stretch(codes, registers, start / codes.rate, oriented(window, registers))


def _power(aligned: Aligned, periods: list[framing.Period]) -> NDArray[np.float64]:
    """Each period's power, and what of it could be noise."""
    batches = []
    for first in range(0, len(periods), _BATCH):
        batch = periods[first : first + _BATCH]
        voltage, current = (
            levels(areas(samples, batch), np.diff(batch)).astype(float)
            for samples in (aligned.voltage, aligned.current)
        )
        # The median passes over a rectifier's pulses. Points two apart share no sample at most rates.
        roughness = np.median(np.abs(current[:, 2:] - current[:, :-2]), axis=1)
        batches.append([np.sum(voltage * current, axis=1), roughness * voltage.std(axis=1) * np.sqrt(POINTS)])
    power, white = np.concatenate(batches, axis=1)
    # Slow noise is smooth within a period, and shows as power that wanders to both sides of zero.
    wanders = min(np.mean(power > 0), np.mean(power < 0)) > _WANDERING_SHARE
    slow = np.median(np.abs(np.diff(power))) if wanders and len(power) > _SUSTAINED_PERIODS else 0
    return np.array([np.abs(power), np.maximum(white, slow)])


def _held(watts: NDArray[np.float64], periods: int) -> NDArray[np.float64]:
    """The power that is kept up for that many periods, from each one on."""
    return sliding_window_view(watts, min(periods, len(watts))).min(axis=1)


def _on_level(watts: NDArray[np.float64], settings: Settings) -> float:
    """Above standby, and yet below the steady state that follows an inrush."""
    held = _held(watts, _SUSTAINED_PERIODS)
    peak = int(np.argmax(held))
    floors = [settings.no_load_watts, _STANDBY_SHARE * held[peak]]
    if len(watts) > _INRUSH_PERIODS:
        floors.append(_held(watts, _INRUSH_PERIODS).max() / _STEP)
    if peak > _SUSTAINED_PERIODS:
        before = -_held(-watts[:peak], _SUSTAINED_PERIODS).max()
        floors.append(2 * before if held[peak] > _STEP * before else 0)
    return min(max(floors), watts.max())


def _steadiest(watts: NDArray[np.float64], periods: list[framing.Period], settings: Settings) -> slice:
    """The consecutive "on" periods whose power varies least; the longest run, if all are too short."""
    on = watts >= _on_level(watts, settings)
    joined = [False] + [before.end == after.start for before, after in pairwise(periods)]
    run_lengths = np.zeros(len(watts), np.int64)  # of the run that ends at each period
    for index in np.flatnonzero(on):
        run_lengths[index] = 1 + (run_lengths[index - 1] if joined[index] else 0)

    length = min(settings.periods, int(run_lengths.max()))
    spans = sliding_window_view(watts, length)
    variation = spans.std(axis=1) / np.maximum(spans.mean(axis=1), _LEAST_WATTS)
    first = int(np.argmin(np.where(run_lengths[length - 1 :] >= length, variation, np.inf)))
    return slice(first, first + length)
