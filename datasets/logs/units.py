"""Telling watts from kilowatts, and power from an energy counter, where no name does."""

import numpy as np

from ...golden.errors import InputError
from .log import Watts
from .series import Series

_MOST_KILOWATTS, _FEWEST_WATTS = 25, 60  # for the level that a house exceeds 1 % of the time
_MOST_WATTS = 50_000  # that a house draws half of the time
_PEAK_WATTS = 100_000  # that a house ever draws or exports


def mains_scale(parts: list[Watts], name: str) -> float:
    sample = np.concatenate([_sample(part) for part in parts])
    sample = np.abs(sample[sample != 0])
    high = float(np.percentile(sample, 99)) if len(sample) else _FEWEST_WATTS
    if high >= _FEWEST_WATTS:
        return 1.0
    if high <= _MOST_KILOWATTS and np.median(sample) < 10 and (sample % 1).any():
        return 1000.0
    raise InputError(
        f"{name} reaches about {high:.3g}, which may be watts or kilowatts; give --unit W or --unit kW"
    )


def appliance_scale(values: Watts, mains: Watts, mains_scale: float) -> float:
    """Plugs report watts even where the meter reports kilowatts, and then seem to outdraw the house."""
    if mains_scale == 1:
        return 1.0
    drawing = values > 0
    return (
        1.0
        if 2 * np.sum(values[drawing] * mains_scale > 2 * np.abs(mains[drawing])) > drawing.sum()
        else mains_scale
    )


def plausible(series: Series, name: str, scale: float, notes: list[str], *, mains: bool = False) -> Series:
    """Without a logger's glitches and fault codes. They must go before a bin's mean dilutes them."""
    kept, count = series.within(_PEAK_WATTS / scale)
    if count:
        beyond = f"beyond {_PEAK_WATTS // 1000} kW"
        if mains and count > sum(map(len, kept.times())):
            raise InputError(
                f"the mains ({name!r}) is usually {beyond}, too much for a house, or counts energy; "
                "give --unit W if it is in watts, or name another column with --mains"
            )
        notes.append(f"left out {count:,} reading{'s' * (count > 1)} of {name!r} {beyond}")
    return kept


def check_size_of_house(mains: Watts, name: str) -> None:
    if (usual := float(np.median(_sample(mains)))) > _MOST_WATTS:
        raise InputError(
            f"the mains ({name}) is usually {usual / 1000:,.0f} kW, too much for a house; "
            "give --unit W if it is in watts, or name another column with --mains"
        )


def check_not_a_counter(values: Watts, name: str, *, named_power: bool) -> None:
    sample = _sample(values)
    steps = np.diff(sample)
    if np.sum(steps > 0) < max(20 * np.sum(steps < 0), 10):
        return
    # Some counters are named "power"; they stand far above what they gain in a day.
    if not named_power or np.median(steps[steps > 0]) < 1e-4 * sample[0]:
        raise InputError(
            f"{name} only rises, like an energy counter; export the meter's power, "
            "or give --unit if this is power"
        )


def _sample(values: Watts) -> Watts:
    known = values[~np.isnan(values)]
    return known[:: len(known) // 100_000 + 1].copy()
