"""Telling watts from kilowatts where no name does, and readings from glitches, error codes and silence."""

import numpy as np

from ...golden.errors import InputError
from ...golden.transformer.status import runs
from .grid import MAX_BINS
from .log import Log, Watts
from .series import Series

_MOST_KILOWATTS, _FEWEST_WATTS = 25, 60  # for the level that a house exceeds 1 % of the time
_MOST_WATTS = 50_000  # that a house draws half of the time
_PEAK_WATTS = 100_000  # that a house ever draws or exports
_LOAD_WATTS = 6000  # up to which one exact value may well be a kettle or an oven
_DAYLIGHT, _HALF_DAYLIGHT = range(4, 22), 6 * 600  # hours; readings
# What loggers write for no reading: a register's limit, perhaps scaled, or a row of nines.
_LIMITS = [most / scale for most in (65535, 65534, 32767, 32768, -32767, -32768) for scale in (1, 10, 1000)]
_NINES = [sign * nines for nines in (9999, 9999.9, 9999.99, 99999, 99999.9) for sign in (1, -1)]
CODES = np.array([*_LIMITS, *_NINES, -1, -99, -99.9, -999, -999.9, -999.99], np.float32)


def mains_scale(samples: list[Watts], name: str) -> float:
    sample = np.abs(np.concatenate([each[(each != 0) & (np.abs(each) <= _PEAK_WATTS)] for each in samples]))
    high = float(np.percentile(sample, 99)) if len(sample) else _FEWEST_WATTS
    if high >= _FEWEST_WATTS:
        return 1.0
    if high <= _MOST_KILOWATTS and np.median(sample) < 10 and (sample % 1).any():
        return 1000.0
    raise InputError(f"{name!r} reaches about {high:.3g}, which may be W or kW; give --unit W or --unit kW")


def appliance_scale(values: Watts, mains: Watts, mains_scale: float) -> float:
    """Plugs report watts even where the meter reports kilowatts, and then seem to outdraw the house."""
    drawing = values > 0
    outdraws = 2 * np.sum(values[drawing] * mains_scale > 2 * np.abs(mains[drawing])) > drawing.sum()
    return 1.0 if outdraws else mains_scale


def without_codes(series: Series, name: str, scale: float, notes: list[str]) -> Series:
    """A number is a code only if it stands apart: hardly another is negative, or comes within 5 % of it."""
    codes = np.append(CODES, _unlisted_codes(series.sample()[1], scale)) if series.has_readings else CODES
    for code in sorted({c for _, part in series.blocks() for c in np.unique(part[np.isin(part, codes)])}):
        own = near = 0
        for _, values in series.blocks():
            others, own = values[~np.isin(values, codes)], own + np.sum(values == code)
            near += np.sum(others < 0 if -1000 < code < 0 else np.abs(others - code) < 0.05 * abs(code))
        if own > 10 * near:
            series, count = series.without(code.__eq__)
            notes.append(f"{code:g} in {name!r} is an error code and no reading; left out {count:,}")
    return series


def _unlisted_codes(values: Watts, scale: float) -> Watts:
    """A real load adds to the rest of the house and varies with it, while a code comes back exactly."""
    levels, counts = np.unique(values := values[~np.isin(values, CODES)], return_counts=True)
    watts, apart = np.rint(levels.astype(float) * scale), np.diff(levels) > 0.05 * np.abs(levels[1:])
    # A sensor's offset is small and common, and a coarse log shows a real load in tens of watts.
    negative = (watts < 0) & (np.sum(levels < 0) <= 3) & ((watts < -50) | (counts < len(values) / 10))
    odd = (negative | (np.abs(watts) > _LOAD_WATTS)) & ((watts % 10 != 0) | (np.abs(watts) > 4 * _LOAD_WATTS))
    odd &= np.append(True, apart) & np.append(apart, True) & (counts > 1)
    recurs = [len(runs(values == level)) > 1 or np.sum(values == level) >= 30 for level in levels[odd]]
    steps = np.diff(values[~np.isin(values, levels[odd])])
    return levels[odd][np.array(recurs, bool) & (np.count_nonzero(steps) > max(len(steps) / 5, 20))]


def plausible(series: Series, name: str, scale: float, notes: list[str], *, mains: bool = False) -> Series:
    """Without a logger's glitches. They must go before a bin's mean dilutes them."""
    kept, count = series.without(lambda values: np.abs(values) > _PEAK_WATTS / scale)
    if mains and (count > len(series) / 2 or np.median(series.sample()[1]) * scale > _MOST_WATTS):
        cause = f"the mains ({name!r}) is usually beyond {_MOST_WATTS // 1000} kW, too much for a house"
        raise InputError(f"{cause}; give --unit W if it is in watts, or name another column with --mains")
    beyond = f"{count:,} reading{'s' * (count > 1)} of {name!r} beyond {_PEAK_WATTS // 1000} kW"
    notes += [f"left out {beyond}"] * bool(count)
    return kept


def long_zeros(mains: Watts) -> list[tuple[int, int]]:
    """No house draws exactly nothing for long, so the meter is silent there or counts only import."""
    return [(begin, end) for begin, end in runs(mains == 0) if end - begin > MAX_BINS]


def hides_export(log: Log) -> bool:
    """Under solar panels the zeros come by day only, and again and again or at the end of a decline."""
    zeros = long_zeros(log.mains)
    if log.start is None or len(log.mains) < _HALF_DAYLIGHT or not zeros or not (log.mains > 0).any():
        return False
    hours = np.concatenate([log.times(*run).hour[::MAX_BINS] for run in zeros[:: len(zeros) // 100 + 1]])
    before = log.mains[[max(begin - 1, 0) for begin, _ in zeros]]
    gentle = np.mean((before > 0) & (before < np.percentile(log.mains[log.mains > 0], 25) / 4)) >= 0.5
    return bool(np.isin(hours, _DAYLIGHT).mean() > 0.95 and (gentle or len(zeros) > 3))
