"""Measures the integer meter's error against float arithmetic on the same samples."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from ...datasets.waveforms.adc import digitise
from ...datasets.waveforms.recording import Recording
from ...golden.frontend.settings import CODE, Settings
from ...golden.frontend.windows import MainsWindow, windows
from ...golden.meter.meter import meter

METER_TOLERANCE = 0.005


def meter_errors(recordings: Iterable[Recording], bits: int) -> NDArray[np.float64]:
    """Two rows with a column for each window: its true watts, and its worst relative error.

    The error is the largest of those in rms volts, rms amperes and watts. The converter has `bits` bits, at
    the default full scale. Recordings must be at a rate that the front end takes without resampling.
    """
    settings, step, rows = Settings(), 1 << CODE.bits - bits, []
    coarse = Settings(
        volts_per_code=settings.volts_per_code * step, amperes_per_code=settings.amperes_per_code * step
    )
    for recording in recordings:
        codes, registers = digitise(recording, coarse), settings.registers(recording.rate)
        for window in windows(codes.voltage * step, codes.current * step, registers):
            if isinstance(window, MainsWindow):
                span = slice(window.last_sample - window.totals.samples, window.last_sample)
                volts, amperes = (
                    wave[span] - wave[span].mean() for wave in (recording.voltage, recording.current)
                )
                exact = {
                    "volts": volts.std(),
                    "amperes": amperes.std(),
                    "watts": abs(np.mean(volts * amperes)),
                }
                read = meter(window, registers).named
                rows.append(
                    (exact["watts"], max(abs(read[name] / value - 1) for name, value in exact.items()))
                )
    return np.transpose(rows)
