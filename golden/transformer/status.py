"""The paper's rule for how long a run or a pause must last."""

import numpy as np
from numpy.typing import NDArray

from ..integers import Integers
from .appliances import READING_SECONDS, Appliance

Flags = NDArray[np.bool_]


def runs(flags: Flags) -> Integers:
    """The first index and the stop of each stretch of true values, a row each."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def steady(on: Flags, appliance: Appliance, *, open_ends: bool = False) -> Flags:
    """Bridges short pauses, and then drops short runs.

    With `open_ends`, a run that may go on beyond either end is kept, since its length is not known.
    """
    result, edges = np.zeros_like(on), runs(on)
    if not len(edges):
        return result
    apart = (edges[1:, 0] - edges[:-1, 1]) * READING_SECONDS > appliance.min_off_s
    for first, stop in zip(edges[np.r_[True, apart], 0], edges[np.r_[apart, True], 1], strict=True):
        cut = open_ends and (first == 0 or stop == len(on))
        result[first:stop] = cut or (stop - first) * READING_SECONDS >= appliance.min_on_s
    return result
