"""Resamples a window's periods to one mean period of POINTS points, with no DC offset.

The values of the mean period are called levels. The hardware needs to keep only one period's samples, and
POINTS sums for each channel.
"""

from collections.abc import Sequence

import numpy as np

from ..integers import Integers
from .framing import Period
from .settings import LEVEL_BITS, POINTS, SAMPLE_BITS, TIME_BITS


def areas(samples: Integers, periods: Sequence[Period]) -> Integers:
    """Splits each period into POINTS equal parts, and gives the integral over each, as (period, point).

    Each sample is held until the next. Unlike point sampling, integration filters before it decimates, so
    every sample rate gives the same picture. Time is counted in POINTS-ths of its usual unit: the parts are
    then exactly equal, and an offset adds the same to each.
    """
    start, end = np.array(periods, np.int64).T[:, :, None]
    edges = start * POINTS + (end - start) * np.arange(POINTS + 1)
    ticks = POINTS << TIME_BITS
    whole, part = np.divmod(edges, ticks)
    first = whole.min()
    held = samples[first : whole.max() + 1]
    before = np.cumsum(held) - held
    return np.diff(before[whole - first] * ticks + held[whole - first] * part)


def levels(area: Integers, duration: int | Integers) -> Integers:
    """The mean period: each area less the mean area, over `duration`, in codes with LEVEL_BITS fraction bits.

    Rounding towards zero makes a reversed sensor give exactly the negated levels.
    """
    centred = area * POINTS - area.sum(axis=-1, keepdims=True)
    return np.sign(centred) * ((np.abs(centred) << LEVEL_BITS - SAMPLE_BITS) // (duration * POINTS))
