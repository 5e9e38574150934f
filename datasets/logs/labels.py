"""Finding, from the data, the columns that tell a log's series apart: a phase, a device or a quantity.

A column that only describes one series, such as a tariff or a status, takes its values in turn. The values of
a label run at the same time.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..delimited.numbers import floats
from .grid import MAX_SILENCE
from .series import SECOND, Times


class ColumnFollower:
    """Follows one column through the rows of what is so far taken for one series."""

    def __init__(self, identifies: bool) -> None:
        self._identifies = identifies  # whether it is text, or is named or numbered like a label
        self._run: tuple[object, int, int] | None = None  # the last label, and the times that it spans

    def tells_apart(self, cells: pd.Series, times: Times, readings: pd.Series) -> bool:
        codes, labels = pd.factorize(cells.to_numpy(), use_na_sentinel=False)
        starts = np.flatnonzero(np.diff(codes, prepend=-1))
        runs = labels[codes[starts]], np.minimum.reduceat(times, starts), np.maximum.reduceat(times, starts)
        if (len(starts) == len(labels) or 8 * len(starts) < len(codes)) and self._overlap(*runs):
            return True
        if len(labels) == 1 or 2 * len(labels) > len(codes):
            return False
        order = np.argsort(times, kind="stable")
        codes, times = codes[order], times[order]
        between, together = _between(codes, times)
        # A logger with one series keeps its pace, whatever a status beside it does.
        uneven = np.std(steps := np.diff(times).clip(max=MAX_SILENCE * SECOND)) > 0.5 * np.mean(steps)
        shuffled = uneven and 4 * np.count_nonzero(np.diff(codes)) > len(codes) > 50
        if (between and together) or (self._identifies and (between or shuffled)):
            return True
        return bool(between or shuffled or self._identifies) and _zigzag(codes, floats(readings)[order])

    def _overlap(self, labels: NDArray[np.generic], firsts: Times, lasts: Times) -> bool:
        """Whether one label's rows follow another's and cover the same time again."""
        for label, first, last in zip(map(str, labels), firsts.tolist(), lasts.tolist(), strict=True):
            before, begin, end = self._run or (label, first, last)
            if label == before:
                first, last = min(first, begin), max(last, end)
            elif 2 * (min(last, end) - max(first, begin)) > min(last - first, end - begin):
                return True
            self._run = label, first, last
        return False


def _between(codes: NDArray[np.intp], times: Times) -> tuple[bool, bool]:
    """Whether other labels' rows fall within the commonest's usual steps, and whether they come in bursts."""
    main = codes == np.bincount(codes).argmax()
    own, others = np.unique(times[main]), times[~main]
    others = others[(others >= own[0]) & (others <= own[-1])]
    if len(own) < 2 or len(others) < 2:
        return False, False
    steps = np.diff(own)
    usual, at = np.median(steps), np.searchsorted(own, others).clip(1)
    near = np.minimum(own[at] - others, others - own[at - 1])
    between = np.mean((steps[at - 1] <= 1.5 * usual) | (near == 0)) > 0.8
    return bool(between), bool(np.median(near) < usual / (2 * len(np.unique(codes))))


def _zigzag(codes: NDArray[np.intp], readings: NDArray[np.float64]) -> bool:
    """Whether the readings jump at each change of label and straight back, while each label's are steady."""
    starts = np.flatnonzero(np.diff(codes, prepend=-1))
    brief = np.diff(starts, append=len(codes))[codes[starts] != np.bincount(codes).argmax()]
    order = np.argsort(codes, kind="stable")
    apart = np.nansum(np.abs(np.diff(readings[order]))[np.diff(codes[order]) == 0])
    jumps = np.nansum(np.abs(np.diff(readings))[starts[1:] - 1])
    large = jumps > 0.2 * len(starts) * np.nanmean(np.abs(np.append(readings, 0)))
    return bool(len(brief) > 2 and np.median(brief) <= 3 and large and jumps > apart)
