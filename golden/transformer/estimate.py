"""From a house's readings to each appliance's watts and status."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..integers import Integers
from .appliances import READING_SECONDS
from .formats import READING
from .model import Disaggregator
from .status import Flags, runs, steady
from .windows import Engine, blended, window_starts, windows_at

_CHUNK, _DROPOUT = 2**16, 30  # readings
_JOULES_PER_KWH = 3.6e6


class Estimate(NamedTuple):
    """Shaped (appliance, reading). Nothing is `known` in a gap, or in too short a stretch between gaps."""

    watts: NDArray[np.int16]
    on: Flags
    known: Flags

    @property
    def kwh(self) -> list[float]:
        return [kwh(row) for row in self.watts]


def kwh(watts: NDArray[np.number]) -> float:
    return float(watts.sum(dtype=np.float64)) * READING_SECONDS / _JOULES_PER_KWH


def as_readings(mains: NDArray[np.floating]) -> NDArray[np.int16]:
    """Rounded down, so that what fits within a reading fits within the mains."""
    return np.floor(np.clip(mains, READING.min, READING.max)).astype(np.int16)


def _answered(mains: NDArray[np.floating], model: Disaggregator) -> Integers:
    """The first index and the stop of each stretch that is long enough for a sound answer."""
    stretches = runs(~np.isnan(mains))
    return stretches[stretches[:, 1] - stretches[:, 0] >= model.least_readings]


def why_unanswered(mains: NDArray[np.floating], known: Flags, model: Disaggregator) -> str | None:
    """A sentence for the user, if some readings have no answer."""
    if not (count := np.sum(~known & ~np.isnan(mains))):
        return None
    return (
        f"no appliance is named for {count * READING_SECONDS / 60:,.1f} minutes of readings: telling them "
        f"apart needs {model.least_readings * READING_SECONDS / 60:g} minutes without a gap"
    )


def window_count(mains: NDArray[np.floating], model: Disaggregator) -> int:
    window = model.network.shape.window
    return sum(
        len(window_starts(stop - first, window, model.stride)) for first, stop in _answered(mains, model)
    )


def every_window(mains: NDArray[np.floating], window: int) -> NDArray[np.int16]:
    """Those that cover the readings with the least overlap."""
    unbroken = [as_readings(mains[first:stop]) for first, stop in runs(~np.isnan(mains))]
    parts = [windows_at(part, window_starts(len(part), window, window), window) for part in unbroken]
    return np.concatenate([np.empty((0, window), np.int16), *parts])


def estimate(mains: NDArray[np.floating], model: Disaggregator, engine: Engine | None = None) -> Estimate:
    """NaN is a gap, which no window spans. `engine` stands in for the model's own network."""
    size = (len(model.appliances), len(mains))
    result = Estimate(np.zeros(size, np.int16), np.zeros(size, bool), np.zeros(len(mains), bool))
    for first, stop in _answered(mains, model):
        result.known[first:stop] = True
        readings, watts, on = (
            as_readings(mains[first:stop]),
            result.watts[:, first:stop],
            result.on[:, first:stop],
        )
        margins, done = np.empty_like(watts), 0
        for answers in blended(
            _mended(readings), model.network.shape.window, model.stride, engine or model.network
        ):
            part = slice(done, done := done + len(answers))
            watts[:, part], margins[:, part] = answers.T
        for row, appliance in enumerate(model.appliances):
            likely = margins[row] >= 0
            on[row] = likely if model.paper else steady(likely, appliance, open_ends=True)
            watts[row] *= on[row] & likely
        for part in (slice(at, at + _CHUNK) for at in range(0, len(readings), _CHUNK)):
            watts[:, part] = _within(readings[part], watts[:, part], margins[:, part])
    return result


def _mended(readings: NDArray[np.int16]) -> NDArray[np.int16]:
    """Holds the load across a failed poll, which loggers write as 0 or a fixed negative number.

    A window is measured from its lowest reading, so one such would spoil all the others.
    """
    mended = readings.copy()
    for first, stop in runs(readings <= 0):
        if (
            stop - first <= min(_DROPOUT, len(readings) - 1)
            and (readings[first:stop] == readings[first]).all()
        ):
            mended[first:stop] = readings[first - 1 if first else stop]
    return mended


def _within(
    mains: NDArray[np.int16], watts: NDArray[np.int16], margins: NDArray[np.int16]
) -> NDArray[np.int16]:
    """The surest appliance is served first, and none gets more than is left of the mains."""
    order = np.argsort(-margins.astype(np.int32), axis=0, kind="stable")
    served = np.minimum(np.take_along_axis(watts, order, 0).cumsum(axis=0), np.maximum(mains, 0))
    result = np.empty_like(watts)
    np.put_along_axis(result, order, np.diff(served, axis=0, prepend=0), 0)
    return result
