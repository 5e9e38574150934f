"""Finding the likeliest explanation of a step."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise

import numpy as np

from .activity import TOGETHER_S, HouseActivity
from .balance import Balance, RunningLoad
from .clusters import Cluster, ClusterTable, Role
from .device import LearntDevice
from .signature import FEATURES, LEAST_WATTS, Floats, Signature, features_of, size_of
from .spread import (
    GATE,
    ROUGH_VARIANCES,
    distance,
    fit,
    is_distinctive,
    is_element,
    prior_variances,
    tracked_variances,
)
from .stages import hosted_rate, may_start

# How often things happen, in each second.
_START_RATE, _FAMILIAR = 1 / 86_400, 10  # a start, for each signature that its cluster holds, up to that many
_STOP_RATE = 1 / 300  # a running load's stop, and a new device's next start
_CHANGE_RATE = 1 / 3000  # a change of level, where there has been none lately
_TWIN_ODDS = 0.02  # that a stage which is running starts again
_UNSEEN_ODDS = 0.1  # that a device stops whose start was not seen
_RELATED_ODDS = 0.2  # that a load stops together with another of its device, or one that started with it
_COINCIDENCE_ODDS = 1.5 * _STOP_RATE  # two switchings within a second and a half are one step
_LAST_RESORT = -1e6  # the score of an explanation that any other beats

_DOUBT = 1.0  # an element that scores within this of the best may as well be the one
INRUSH_S = 5.0
_INRUSH_REST = (0.04, 0.8)  # of an inrush, the shares that may be left after it
_MOST_STOPPED, _MOST_TRIED = 3, 8  # loads in one step, and those among which they are looked for
_SIZE_RATIO = 2.0  # loads whose watts are further than this from a step's are not tried
_TRACKED_SIZE = 0.01  # the error of a load's size beyond what the balance reckons with
_ROUGH_MISS = 0.5  # of a load's size, by which a spoilt step may miss it


@dataclass(frozen=True)
class Explanation:
    """All that a step did. It is false if nothing is known of that."""

    score: float = -math.inf  # the logarithm of its rate times its probability density
    stopped: tuple[RunningLoad, ...] = ()
    started: tuple[LearntDevice, Signature] | None = None
    rivals: tuple[int, ...] = ()  # the devices that may as well be the one that started
    settled: RunningLoad | None = None  # a load whose inrush has ended; `started` says what it is, if known
    changed: LearntDevice | None = None  # a device that went to another level
    changed_loads: tuple[RunningLoad, ...] = ()  # its running loads that take that step, and become one
    unseen: LearntDevice | None = None  # a device that stopped, though it was not known to run
    rough: bool = False  # whether it fits so poorly that nothing should be learnt from it

    def __bool__(self) -> bool:
        return bool(self.score > -math.inf)

    @property
    def device_ids(self) -> set[int]:
        if self.settled:
            return {self.settled.device}
        return {load.device for load in self.stopped} | ({self.started[0].id} if self.started else set())


class Explainer:
    """The simplest kind of explanation that fits the step at all wins, and within a kind the likeliest."""

    def __init__(
        self, activity: HouseActivity, balance: Balance, step: Signature, noise: Floats, time_s: float
    ) -> None:
        """`noise` is the variance of the step's powers, and `time_s` the earliest that it may have begun."""
        self._activity, self._balance, self._devices = activity, balance, activity.devices
        self._step, self._drop, self._noise, self._time_s = step, -step, noise, time_s

    def best(self) -> Explanation:
        if simple := self.simple():
            return simple
        if self._step.watts > 0:
            return _likeliest(self._coincidences(), self._double_starts())
        return _likeliest(self._coincidences(), self._reductions()) or _likeliest(self._rough_stops())

    def simple(self) -> Explanation:
        """As the work of one known device, or of loads that stop together."""
        if self._step.watts > 0:
            switched, changes = self._start(), list(self._changes(self._step))
        else:
            stop, settle = _likeliest(self._stops()), _likeliest(self._inrush_ends())
            # A load that has only just started has had no time to sag, so what the step leaves of it is real.
            leaves_rest = stop and stop.stopped == (settle.settled,)
            switched = replace(settle, score=stop.score) if leaves_rest else _likeliest([stop, settle])
            changes = list(self._changes(self._drop))
        for change in changes:
            # For a device that keeps changing, a start or a stop in the same shape is only one more change.
            if change and change.changed and switched.device_ids == {change.changed.id}:
                switched = replace(change, score=max(change.score, switched.score))
        return _likeliest([switched], changes)

    def starts(self, step: Signature, running: RunningLoad | None = None) -> list[tuple[float, LearntDevice]]:
        """The devices whose start it may be, with their scores, best first.

        With `running`, it is that load's level after any inrush.
        """
        entries, fitted = self._devices.fit(step, _feature_noise(step, self._noise))
        scores, found = fitted.scores, []
        # An inrush is only loosely known, and would fit every heater.
        may_rush = not running and not is_element(step.features())
        for index in np.flatnonzero(np.isfinite(scores)):
            device, cluster = entries[index]
            if (may_rush or cluster.role is not Role.INRUSH) and may_start(self._activity, device, cluster):
                twin = any(each.is_like(step) for each in self._loads_of(device) if each is not running)
                rate = self._start_rate(device, cluster) * (_TWIN_ODDS if twin else 1)
                found.append((_score(scores[index], step, rate), device))
        return sorted(found, key=lambda each: -each[0])

    def _start_rate(self, device: LearntDevice, cluster: Cluster) -> float:
        rate, habits = (
            _START_RATE * (_FAMILIAR if device.name else min(cluster.count, _FAMILIAR)),
            device.habits,
        )
        if device in self._activity.episodes and (
            device.is_element or not self._activity.is_frequent(device)
        ):
            restart_rate = (max(habits.runs - habits.episodes, 0) + 1) / (habits.active_s + 1 / _STOP_RATE)
            rate += restart_rate * cluster.count / (cluster.count + 2)
        if cluster.role is Role.DEPENDENT:
            rate += habits.episodes / (habits.active_s + 1)
        return rate + (hosted_rate(self._activity, device) if device.is_element else 0)

    def _start(self) -> Explanation:
        if not (found := self.starts(self._step)):
            return Explanation()
        score, device = found[0]
        close = {other.id for each, other in found if other.established and each > score - _DOUBT}
        doubtful = is_element(self._step.features()) and not device.name
        return Explanation(score, (), (device, self._step), tuple(sorted(close - {device.id})) * doubtful)

    def _stops(self) -> Iterator[Explanation]:
        watts = self._drop.watts
        tried = [load for load in self._balance.loads if load.watts < watts * _SIZE_RATIO]
        tried = sorted(
            sorted(tried, key=lambda load: load.watts)[-_MOST_TRIED:], key=lambda load: load.started_s
        )
        for count in range(1, _MOST_STOPPED + 1):
            for loads in combinations(tried, count):
                if 1 / _SIZE_RATIO < sum(load.watts for load in loads) / watts < _SIZE_RATIO:
                    yield Explanation(self._stop_score(loads), loads)

    def _stop_score(self, loads: Sequence[RunningLoad]) -> float:
        expected = features_of(np.sum([load.powers for load in loads], axis=0))
        difference = self._drop.features() - expected
        noise = _feature_noise(self._drop, self._noise + self._balance.variances(loads))
        if distance(difference, tracked_variances(expected) + noise) > GATE:
            return -math.inf
        rate = _STOP_RATE
        for earlier, later in pairwise(loads):
            related = earlier.device == later.device or later.started_s - earlier.started_s < TOGETHER_S
            rate *= _RELATED_ODDS if related else _COINCIDENCE_ODDS
        # Within a run a load mostly varies far less than between runs, and that decides between loads.
        variances = np.append(_TRACKED_SIZE**2, prior_variances(expected)[1:] / 6)
        return _score(fit(difference, variances + noise).log_density, self._drop, rate)

    def _rough_stops(self) -> Iterator[Explanation]:
        for load in self._balance.loads:
            if (miss := size_of(load.powers + self._step.powers) / size_of(load.powers)) < _ROUGH_MISS:
                yield Explanation(-miss, (load,), rough=True)

    def _inrush_ends(self) -> Iterator[Explanation]:
        for load in self._balance.loads:
            if self._time_s - load.started_s < INRUSH_S and not load.changing:
                rest = Signature(self._step.volts, load.start.powers + self._step.powers)
                least, most = (share * load.start.watts for share in _INRUSH_REST)
                if not max(least, 2 * LEAST_WATTS) < rest.watts < most:
                    continue
                for score, device in (found := self.starts(rest, load)):
                    # The load did start, so the rarity of a start does not count against this.
                    yield Explanation(
                        score - math.log(_START_RATE / _STOP_RATE), (), (device, rest), settled=load
                    )
                if not found and not is_element(self._drop.features()):
                    yield Explanation(_LAST_RESORT, settled=load)

    def _coincidences(self) -> Iterator[Explanation]:
        """A known device started just as a load stopped. A small load only shows in that by its shape."""
        for load in self._balance.loads:
            rest = Signature(self._step.volts, self._step.powers + load.powers)
            shows = self._step.watts < 0 or is_distinctive(load.start.features())
            if shows and min(rest.watts, load.watts) > max(
                _INRUSH_REST[0] * abs(self._step.watts), LEAST_WATTS
            ):
                for score, device in self.starts(rest):
                    if device.established and device.id != load.device:
                        yield Explanation(score + math.log(_COINCIDENCE_ODDS), (load,), (device, rest))

    def _double_starts(self) -> Iterator[Explanation]:
        """Two known devices started together, and the shape of the smaller shows in the step."""
        for small in self._devices:
            part = small.main.centre
            known = small.established and is_distinctive(part.features()) and not self._loads_of(small)
            if known and _INRUSH_REST[0] < part.watts / self._step.watts < 0.5:
                rest = Signature(self._step.volts, self._step.powers - part.powers)
                for score, device in self.starts(rest):
                    if device.established and device is not small:
                        yield Explanation(score, started=(device, rest))

    def _reductions(self) -> Iterator[Explanation]:
        """A device stopped unseen, or running loads of the step's shape went to a lower level."""
        drop = self._drop
        for score, device in self.starts(drop):
            if own := [each for each in self._loads_of(device) if each.watts > drop.watts]:
                yield Explanation(score, changed=device, changed_loads=(own[-1],))
            elif device.established:
                yield Explanation(score + math.log(_UNSEEN_ODDS), unseen=device)
        features, variances, alike = drop.features(), ROUGH_VARIANCES + _feature_noise(drop, self._noise), []
        for load in reversed(self._balance.loads):
            fitted, steady_s = (
                fit(features - features_of(load.powers), variances),
                self._time_s - load.changed_s,
            )
            if fitted.distance <= GATE and load.watts > drop.watts:
                score = _score(fitted.log_density, drop, _CHANGE_RATE + 1 / (max(steady_s, 0) + TOGETHER_S))
                yield Explanation(score, changed=self._devices[load.device], changed_loads=(load,))
            elif fitted.distance <= GATE and steady_s < 2 * TOGETHER_S:
                alike.append(load)
        if sum(load.watts for load in alike) > drop.watts:
            yield Explanation(
                _LAST_RESORT, changed=self._devices[alike[0].device], changed_loads=tuple(alike)
            )

    def _changes(self, step: Signature) -> Iterator[Explanation]:
        """Of devices that keep changing their level. `step` has positive watts, whichever way it went."""
        if is_element(features := step.features()):
            return  # any heater would fit
        for device, episode in self._activity.episodes.items():
            changing = (device.has_many_levels or episode.is_changing) and not self._activity.is_frequent(
                device
            )
            if device.changes and changing:
                fitted = ClusterTable([device.changes]).fit(step, _feature_noise(step, self._noise))
                own = tuple(
                    each for each in self._loads_of(device) if each.changing or each.has_shape(features)
                )
                score = _score(fitted.scores[0], step, episode.change_rate + _CHANGE_RATE)
                yield Explanation(score, changed=device, changed_loads=own)

    def _loads_of(self, device: LearntDevice) -> list[RunningLoad]:
        return [load for load in self._balance.loads if load.device == device.id]


def _score(log_density: Floats, step: Signature, rate: float) -> float:
    """The density is turned into one of powers, so that steps of different sizes can be compared."""
    return float(log_density) - FEATURES * math.log(step.size) + math.log(rate)


def _likeliest(*kinds: Iterable[Explanation]) -> Explanation:
    return max((each for kind in kinds for each in kind), key=lambda each: each.score, default=Explanation())


def _feature_noise(signature: Signature, variances: Floats) -> Floats:
    return variances[:FEATURES] / signature.size**2
