"""What training windows are mixed from: stretches of measured houses, and the runs of single devices."""

import logging
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d, median_filter, minimum_filter1d

from ...golden.errors import InputError
from ...golden.transformer.appliances import NOISE_WATTS, READING_SECONDS, RULES, Appliance
from ...golden.transformer.status import Flags, runs, steady
from ..logs.log import Log, Watts
from ..logs.names import appliance_kind, words
from ..simulated.loads import LOADS, simulated_runs
from .house import MeteredHouse
from .plugs import PlugTrace

_FULL_DAYS, _FULL_RUNS = 30, 30  # more of one house or device adds no variety
_START_STRIDE = 7  # readings
_RUN_PLACES = 16  # in each run, one of which falls within the window
_BUSY_WATTS, _BUSY_WEIGHT = 800, 3  # windows that span that much are drawn that many times as often
_LAGS = (0, 1, -1, 2, -2, 3, -3)  # readings by which a plug's clock may differ from that of the mains
_EDGE_WATTS = 30
_MISREAD = 1.5  # times the mains: a plug that reads more is out of step with it, or not behind it
_MOSTLY_ON, _ALWAYS_ON = 0.1, 0.9  # of the time
_BRIEF_READINGS = 50
_RUNNING_WATTS = 25  # above its standby, for a load that has no rule
_SIMULATED_DEVICES, _SIMULATED_WEIGHT = 200, 12

logger = logging.getLogger(__name__)


class Habit(Enum):
    MOSTLY_ON = auto()  # as a fridge
    LONG = auto()  # as a washer
    BRIEF = auto()  # as a kettle
    UNKNOWN = auto()  # any load that the model is not to name


class Source(NamedTuple):
    """A house or a device, as it is chosen among others."""

    data_set: str
    interval: float
    weight: float
    places: NDArray[np.int64]  # where a house's windows may start, or where a device is on


class Background(NamedTuple):
    source: Source
    mains: Watts
    bare: Watts  # the mains without the appliances that are mostly on
    watts: Watts  # (appliance, reading); NaN where the house cannot tell
    on: Flags


class Donor(NamedTuple):
    source: Source
    watts: Watts
    on: Flags


class Library(NamedTuple):
    """`donors` and `habits` have an entry for each appliance, and a last one for unknown loads."""

    backgrounds: list[Background]
    donors: list[list[Donor]]
    habits: list[Habit]


def library(
    logs: Sequence[Log], plugs: Sequence[PlugTrace], appliances: Sequence[Appliance], window: int
) -> Library:
    houses = [(log, _aligned(MeteredHouse.labelled(log, appliances))) for log in logs]
    donors, habits = [], []
    for row, appliance in enumerate(appliances):
        traces = [(log.data_set, log.interval, house.watts[row], house.on[row]) for log, house in houses]
        traces += [
            ("plugs", plug.interval, plug.watts, steady(plug.watts >= appliance.threshold, appliance))
            for plug in plugs
            if plug.appliance == appliance.name
        ]
        traces = [trace for trace in traces if trace[-1].any()]
        # A window is measured from its lowest reading, so a device that never stops cannot be seen.
        traces = [trace for trace in traces if trace[-1].mean() < _ALWAYS_ON] or traces
        habits.append(_habit([trace[-1] for trace in traces]))
        donors.append([_donor(*trace, window) for trace in traces])
    mostly_on = np.array([habit == Habit.MOSTLY_ON for habit in habits])
    backgrounds = [each for log, house in houses if (each := _background(log, house, mostly_on, window))]
    if not backgrounds:
        raise InputError(f"no house has {window} unbroken readings of its mains and an appliance")
    named = {appliance.name for appliance in appliances}
    _tell_of_other_plugs(plugs, named)
    unknown = list(_unknown_loads(logs, plugs, named, window))
    return Library(backgrounds, [*donors, unknown], [*habits, Habit.UNKNOWN])


def _aligned(house: MeteredHouse) -> MeteredHouse:
    """Moves the appliances' readings to where their steps best match those of the mains."""
    mains, metered = np.nan_to_num(np.diff(house.mains)), np.diff(np.nansum(house.watts, axis=0))
    lag = max(_LAGS, key=lambda lag: np.sum(np.roll(metered, lag) * mains, dtype=np.float64))
    watts, on = np.roll(house.watts, lag, axis=1), np.roll(house.on, lag, axis=1)
    watts[:, np.isnan(house.mains)] = np.nan
    return MeteredHouse(house.name, house.data_set, house.mains, watts, on)


def _habit(statuses: Sequence[Flags]) -> Habit:
    if statuses and np.concatenate(statuses).mean() > _MOSTLY_ON:
        return Habit.MOSTLY_ON
    lengths = [np.median(np.diff(runs(on))) for on in statuses]
    return Habit.BRIEF if lengths and np.median(lengths) < _BRIEF_READINGS else Habit.LONG


def _donor(data_set: str, interval: float, watts: Watts, on: Flags, window: int) -> Donor:
    """Only what lies near a run is kept. A short run is drawn as often as a long one."""
    near = maximum_filter1d(on, 2 * window + 1) > 0
    watts, on = np.where(watts[near] >= NOISE_WATTS, watts[near], 0), on[near]
    firsts, stops = runs(on).T
    places = np.linspace(firsts, stops - 1, _RUN_PLACES, dtype=np.int64).ravel()
    return Donor(Source(data_set, interval, min(len(firsts), _FULL_RUNS) ** 0.5, places), watts, on)


def _background(log: Log, house: MeteredHouse, mostly_on: Flags, window: int) -> Background | None:
    usable = ~np.isnan(house.watts).all(axis=0)
    starts = (np.cumsum(usable) - 1)[house.starts(window, _START_STRIDE)]
    if not len(starts):
        return None
    mains, watts, on = house.mains[usable], house.watts[:, usable], house.on[:, usable]
    spans = maximum_filter1d(mains, window) - minimum_filter1d(mains, window)
    places = np.repeat(starts, np.where(spans[starts + window // 2] > _BUSY_WATTS, _BUSY_WEIGHT, 1))
    days = len(mains) * READING_SECONDS / 86_400
    source = Source(log.data_set, log.interval, min(days, _FULL_DAYS) ** 0.5, places)
    bare = _without(mains, np.nansum(watts[mostly_on], axis=0))
    watts[watts > _MISREAD * np.maximum(mains, 0)] = np.nan
    return Background(source, mains, bare, watts, on & ~np.isnan(watts))


def _without(mains: Watts, metered: Watts) -> Watts:
    """Meters lag each other, so the plain difference has a spike at each edge."""
    if not metered.any():
        return mains
    rest = np.maximum(mains - metered, 0)
    near_edge = maximum_filter1d(np.abs(np.diff(metered, prepend=metered[0])), 5) > _EDGE_WATTS
    return np.where(near_edge, median_filter(rest, 9, mode="nearest"), rest)


def _may_hold(name: str, named: set[str]) -> bool:
    """A shared circuit, such as "fridge and range", may hold an appliance that is to be named."""
    return name in named or "and" in words(name) or appliance_kind(name) in named


def _tell_of_other_plugs(plugs: Sequence[PlugTrace], named: set[str]) -> None:
    others = sorted({plug.appliance for plug in plugs} - named)
    if doubtful := [name for name in others if _may_hold(name, named)]:
        logger.warning(
            "left out the plugs of %s, which may be among the model's appliances; name each exactly as one "
            "of %s to learn from it",
            ", ".join(doubtful),
            ", ".join(sorted(named)),
        )
    if unknown := [name for name in others if name not in doubtful]:
        logger.info("plugs of no appliance of the model serve as unknown loads: %s", ", ".join(unknown))


def _unknown_loads(
    logs: Sequence[Log], plugs: Sequence[PlugTrace], named: set[str], window: int
) -> Iterator[Donor]:
    traces = [(plug.appliance, plug.interval, plug.watts) for plug in plugs]
    traces += [(name, log.interval, watts) for log in logs for name, watts in log.appliances.items()]
    for name, interval, watts in traces:
        if _may_hold(name, named):
            continue
        if (on := watts > np.nanpercentile(watts, 1) + _RUNNING_WATTS).any():
            yield _donor("", interval, watts, on, window)
    if named <= RULES.keys():  # any other appliance may be just what is simulated
        random = np.random.default_rng(0)
        for load in LOADS:
            watts = simulated_runs(load, random, _SIMULATED_DEVICES, window).astype(np.float32)
            source = Source("", READING_SECONDS, _SIMULATED_WEIGHT, np.flatnonzero(watts))
            yield Donor(source, watts, watts > 0)
