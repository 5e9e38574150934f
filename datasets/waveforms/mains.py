"""Measuring the mains in a recording's opening: its frequency, and the order of its phases."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ...golden.errors import InputError
from ...golden.frontend.framing import periods
from ...golden.frontend.settings import SAMPLE_BITS, TIME_BITS, Settings
from ...golden.house.supply import LAG_STEP, MAINS_HERTZ
from ...golden.integers import Integers
from .resampling import Samples

_BAND_HERTZ = (35, 80)  # wide enough to hold a few periods' spectrum
_JITTER = 0.02  # of a period; one that differs by more holds a jump or a dip
_LAG_ERROR = 15  # degrees
_SHOWN_S = 1.0  # enough to show whether a column follows the mains


def mains_hertz(voltage: Integers, rate: float, settings: Settings) -> float:
    """From the periods that the front end finds in these codes."""
    lengths = np.array(
        [end - start for start, end in periods(voltage << SAMPLE_BITS, settings.registers(rate))]
    )
    if len(lengths):
        usual = np.sort(lengths)[len(lengths) // 2]
        hertz = rate * 2**TIME_BITS / float(lengths[np.abs(lengths / usual - 1) < _JITTER].mean())
        if MAINS_HERTZ[0] <= round(hertz) <= MAINS_HERTZ[1]:
            return min(max(hertz, MAINS_HERTZ[0]), MAINS_HERTZ[1])
    raise InputError(
        f"its opening has no whole period of {MAINS_HERTZ[0]}–{MAINS_HERTZ[1]} Hz mains; "
        "check --rate and --columns"
    )


def phase_lags(voltages: Sequence[Samples], rate: float) -> tuple[int, ...]:
    """The degrees by which each voltage lags the first, rounded to those that a supply can have."""
    spectra, lags = [_spectrum(each, rate)[0] for each in voltages], []
    for phase, spectrum in enumerate(spectra, 1):
        degrees = float(np.degrees(np.angle(np.vdot(spectrum, spectra[0]))))
        lags.append(round(degrees / LAG_STEP) * LAG_STEP % 360)
        if abs((degrees - lags[-1] + 180) % 360 - 180) > _LAG_ERROR:
            raise InputError(
                f"voltage{phase} lags voltage1 by {degrees % 360:.0f}°, as no phase of a supply does; "
                "check --columns, and that each voltage is measured to neutral"
            )
    if len({lag % 180 for lag in lags}) < len(lags) == 3:
        raise InputError(
            f"its voltages lag by {', '.join(f'{lag}°' for lag in lags)}, so two are of one phase; "
            "check --supply and --columns"
        )
    return tuple(lags)


def follows_mains(samples: Samples, rate: float) -> bool:
    """Whether most of its power is near the mains' frequency, as a voltage's or a load's current's is."""
    shown = samples[: round(rate * _SHOWN_S)]
    return bool(np.isfinite(shown).all()) and _spectrum(shown, rate)[1] > 0.5


def _spectrum(samples: Samples, rate: float) -> tuple[NDArray[np.complexfloating], float]:
    """The bins near the mains' frequency, and their share of the power."""
    spectrum = np.fft.rfft((samples - samples.mean()) * np.hanning(len(samples)))
    hertz = np.fft.rfftfreq(len(samples), 1 / rate)
    near, whole = (
        spectrum[(hertz > _BAND_HERTZ[0]) & (hertz < _BAND_HERTZ[1])],
        np.vdot(spectrum, spectrum).real,
    )
    return near, float(np.vdot(near, near).real / whole) if whole else 0.0
