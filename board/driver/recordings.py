"""Recordings on a board, where the readers of other formats lack their libraries."""

import zlib
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from ...datasets.waveforms.recording import LOWEST_RATE, Recording
from ...golden.errors import InputError
from ...golden.frontend.settings import MAX_RATE


def checked(recording: Recording) -> Recording:
    voltage, current = (np.asarray(wave, np.float64) for wave in (recording.voltage, recording.current))
    if voltage.ndim != 1 or voltage.shape != current.shape:
        raise InputError(
            f"voltage and current must be two rows of one length, not {voltage.shape} and {current.shape}"
        )
    if not (np.isfinite(voltage).all() and np.isfinite(current).all()):
        raise InputError("a sample is not a finite number")
    if not LOWEST_RATE <= round(recording.rate, -2) < np.inf:
        raise InputError(
            f"the rate must be at least {LOWEST_RATE:g} samples a second, not {recording.rate:g}"
        )
    if len(voltage) < recording.rate / MAX_RATE:
        raise InputError("the recording is too short to give the core one sample")
    return Recording(voltage, current, float(recording.rate))


def read_npz(path: Path) -> Recording:
    """It holds `voltage` in volts, `current` in amperes and `rate` in hertz."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    try:
        with np.load(path) as arrays:
            voltage, current, rate = (
                arrays[name].astype(np.float64, casting="same_kind")
                for name in ("voltage", "current", "rate")
            )
        return Recording(voltage, current, rate.item())
    except (AttributeError, BadZipFile, EOFError, KeyError, OSError, TypeError, ValueError, zlib.error):
        raise InputError(
            f"{path} is not an .npz file with the numbers `voltage`, `current` and `rate`"
        ) from None
