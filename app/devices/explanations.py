"""Finding the likeliest explanation of a step."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise

import numpy as np

from .balance import Balance, RunningLoad
from .clusters import ClusterTable, Role
from .device import LearntDevice
from .linking import TOGETHER_S, Linker
from .signature import FEATURES, Floats, Signature, features_of, size_of
from .spread import ROUGH_VARIANCES, fit, is_element, prior_variances

LEAST_WATTS = 10.0  # less is no load

# Rates of events, in each second.
_START_RATE = 1 / 86_400  # for each signature that a cluster holds, up to _FAMILIAR
_FAMILIAR = 10
_RESTART_RATE = 1 / 300  # of a device that is in an episode
_STOP_RATE = 1 / 300
_CHANGE_RATE = 1 / 3000  # of a running load that has not been changing
_TWIN_ODDS = 0.02  # that a stage which is running starts again
_UNSEEN_ODDS = 0.1  # that a device stops whose start was not seen
_RELATED_ODDS = 0.2  # that a load stops together with another of its device, or one that started with it
_COINCIDENCE_S = 1.5  # two switchings within this time are one step
_INRUSH_S = 5.0
_DOUBT = 1.0
_ROUGH_MISS = 0.5

_MOST_STOPPED, _MOST_TRIED = 3, 8  # loads in one step, and those among which they are looked for
_SIZE_RATIO = 2.0  # loads whose watts are further than this from a step's are not tried


@dataclass(frozen=True)
class Explanation:
    """All that a step did. With no part at all, nothing is known of it."""

    score: float = -math.inf  # the logarithm of its rate times its probability density
    stopped: tuple[RunningLoad, ...] = ()
    started: tuple[LearntDevice, Signature] | None = None
    settled: RunningLoad | None = None  # a load whose inrush has ended; `started` says what it then is
    changed: LearntDevice | None = None  # a device that went to another level
    changed_loads: tuple[RunningLoad, ...] = ()  # the running loads that take that step, which become one
    unseen: LearntDevice | None = None  # a device that stopped, though it was not known to run
    rivals: tuple[int, ...] = ()
    rough: bool = False  # whether it fits so poorly that nothing should be learnt from it

    def __bool__(self) -> bool:
        return bool(self.score > -math.inf)


class Explainer:
    """The simplest kind of explanation that fits the step at all wins, and within a kind the likeliest."""

    def __init__(self, linker: Linker, balance: Balance, step: Signature, noise: Floats) -> None:
        """`noise` is the variance of the step's powers."""
        self._linker, self._balance, self._step, self._noise = linker, balance, step, noise
        self._devices, self._time_s = linker.devices, linker.time_s

    def simple(self) -> Explanation:
        """As the work of one known device, or of loads that stop together."""
        if self._step.watts > 0:
            found = list(self._starts(self._step))
            starts = [
                Explanation(
                    score,
                    started=(each, self._step),
                    rivals=tuple(
                        {
                            other.id
                            for odds, other in found
                            if other is not each
                            and other.established
                            and odds > score - _DOUBT
                            and is_element(self._step.features())
                        }
                    ),
                )
                for score, each in found
            ]
            others, changes = _likeliest(starts), list(self._changes(self._step))
        else:
            stop, settle = _likeliest(self._stops()), _likeliest(self._inrush_ends())
            others = (
                replace(settle, score=stop.score)
                if stop.stopped == (settle.settled,)
                else _likeliest([stop, settle])
            )
            changes = list(self._changes(-self._step))
        concerned = {load.device for load in others.stopped} | (
            {others.started[0].id} if others.started else set()
        )
        concerned = {others.settled.device} if others.settled else concerned
        # For a device that keeps changing, a start or a stop in the same shape is only one more change.
        for change in changes:
            if (
                change
                and change.changed
                and concerned == {change.changed.id}
                and change.changed in self._linker.episodes
            ):
                others = replace(change, score=max(change.score, others.score))
        return _likeliest([others], changes)

    def steady_start(self, load: RunningLoad) -> LearntDevice | None:
        """Whose the step is, given that it is no inrush."""
        return max(self._starts(self._step, excluded=load), key=lambda each: each[0], default=(0, None))[1]

    def best(self) -> Explanation:
        return (
            self.simple()
            or _likeliest(self._coincidences(), self._reductions())
            or _likeliest(self._rough_stops())
        )

    def _stops(self) -> Iterator[Explanation]:
        drop = -self._step
        tried = [load for load in self._balance.loads if load.watts < drop.watts * _SIZE_RATIO]
        tried = sorted(tried, key=lambda load: load.watts)[-_MOST_TRIED:]
        for count in range(1, _MOST_STOPPED + 1):
            for loads in combinations(sorted(tried, key=lambda load: load.started_s), count):
                if 1 / _SIZE_RATIO < sum(load.watts for load in loads) / drop.watts < _SIZE_RATIO:
                    yield Explanation(self._stop_score(loads, drop), loads)

    def _stop_score(self, loads: Sequence[RunningLoad], drop: Signature) -> float:
        expected = features_of(np.sum([load.powers for load in loads], axis=0))
        noise = _feature_noise(drop, self._noise + self._balance.variances(loads))
        difference, prior = drop.features() - expected, prior_variances(expected)
        if not np.isfinite(
            fit(
                difference, prior * np.append(0.25, np.ones(8)) + noise + np.append(0.015**2, np.zeros(8))
            ).scores
        ):
            return -math.inf
        # A load differs less from its own start than from its other runs, and that decides between loads.
        score = float(fit(difference, prior / 6 + noise).log_density)
        rate = _STOP_RATE
        for earlier, later in pairwise(loads):
            related = earlier.device == later.device or later.started_s - earlier.started_s < TOGETHER_S
            rate *= _RELATED_ODDS if related else _STOP_RATE * _COINCIDENCE_S
        return score - FEATURES * math.log(drop.size) + math.log(rate)

    def _rough_stops(self) -> Iterator[Explanation]:
        """A load that is nearer to the step than to nothing by far, though something has spoilt the step."""
        for load in self._balance.loads:
            miss = size_of(load.powers + self._step.powers) / size_of(load.powers)
            if miss < _ROUGH_MISS:
                yield Explanation(-miss, (load,), rough=True)

    def _inrush_ends(self) -> Iterator[Explanation]:
        """A load that has only just started falls to its running level."""
        for load in self._balance.loads:
            rest = Signature(self._step.volts, load.start.powers + self._step.powers)
            young = self._time_s - load.started_s < _INRUSH_S and not load.changing
            if young and max(LEAST_WATTS * 2, 0.04 * load.start.watts) < rest.watts < 0.8 * load.start.watts:
                known = list(self._starts(rest, excluded=load))
                for score, device in known:
                    yield Explanation(score + 5, started=(device, rest), settled=load)
                if not known and not is_element((-self._step).features()):
                    yield Explanation(-1e6, settled=load)

    def _coincidences(self) -> Iterator[Explanation]:
        """A known device started just as a load stopped."""
        step = self._step
        for load in self._balance.loads:
            rest = Signature(step.volts, step.powers + load.powers)
            if min(rest.watts, load.watts) > max(abs(step.watts) / 10, LEAST_WATTS):
                for score, device in self._starts(rest):
                    if device.established and device.id != load.device and step.watts < 0:
                        yield Explanation(
                            score + math.log(_STOP_RATE * _COINCIDENCE_S), (load,), (device, rest)
                        )

    def _reductions(self) -> Iterator[Explanation]:
        """A device stopped unseen, or running loads of the step's shape went to a lower level."""
        if (drop := -self._step).watts < 0:
            return
        for score, device in self._starts(drop):
            if own := self._loads_of(device):
                own = [each for each in own if each.watts > drop.watts]
            if own:
                yield Explanation(score, changed=device, changed_loads=(own[-1],))
            elif device.established:
                yield Explanation(score + math.log(_UNSEEN_ODDS), unseen=device)
        features, noise, alike = drop.features(), _feature_noise(drop, self._noise), []
        for load in self._balance.loads:
            score = float(fit(features - features_of(load.powers), ROUGH_VARIANCES + noise).scores)
            if score > -math.inf and load.watts > drop.watts:
                rate = _CHANGE_RATE + 1 / (self._time_s - load.changed_s + TOGETHER_S)
                score += math.log(rate) - FEATURES * features[0]
                yield Explanation(score, changed=self._devices[load.device], changed_loads=(load,))
            elif score > -math.inf and self._time_s - load.changed_s < 2 * TOGETHER_S:
                alike.append(load)
        if sum(load.watts for load in alike) > drop.watts:
            yield Explanation(-1e6, changed=self._devices[alike[-1].device], changed_loads=tuple(alike[::-1]))

    def _starts(
        self, step: Signature, excluded: RunningLoad | None = None
    ) -> Iterator[tuple[float, LearntDevice]]:
        entries, fitted = self._devices.fit(step, _feature_noise(step, self._noise))
        scores = fitted.scores - FEATURES * math.log(step.size)
        for index in np.flatnonzero(np.isfinite(scores)):
            device, cluster = entries[index]
            if not self._linker.may_start(device, cluster.role, step) or (
                excluded and cluster.role is Role.INRUSH
            ):
                continue
            rate = _START_RATE * (_FAMILIAR if device.name else min(cluster.count, _FAMILIAR))
            if device in self._linker.episodes:
                habits = device.habits
                restarts = (max(habits.runs - habits.episodes, 0) + 1) / (habits.active_s + 1 / _RESTART_RATE)
                rate += restarts * cluster.count / (cluster.count + 2)
            if any(is_same_stage(each, step) for each in self._loads_of(device) if each is not excluded):
                rate *= _TWIN_ODDS
            yield float(scores[index]) + math.log(rate), device

    def _changes(self, step: Signature) -> Iterator[Explanation]:
        """Of devices that keep changing their level. `step` has positive watts, whichever way it went."""
        features = step.features()
        for device, episode in self._linker.episodes.items():
            if (
                not device.changes
                or self._linker.is_frequent(device)
                or not (device.is_variable or episode.is_changing(self._time_s))
            ):
                continue
            if is_element(features) and not is_element(device.changes.features):
                continue
            fitted = ClusterTable([device.changes]).fit(
                step, _feature_noise(step, self._noise) + (0.7 / step.size) ** 2
            )
            score = float(fitted.scores[0]) - FEATURES * features[0]
            score += math.log(episode.change_rate(self._time_s) + _CHANGE_RATE)
            own = [
                load
                for load in self._loads_of(device)
                if load.changing
                or (
                    is_element(features) == is_element(load.start.features())
                    and np.isfinite(
                        fit(
                            features_of(load.powers) - features, ROUGH_VARIANCES * np.append(9, np.ones(8))
                        ).scores
                    )
                )
            ]
            yield Explanation(score, changed=device, changed_loads=tuple(own))

    def _loads_of(self, device: LearntDevice) -> list[RunningLoad]:
        return [load for load in self._balance.loads if load.device == device.id]


def is_same_stage(load: RunningLoad, start: Signature) -> bool:
    features = start.features()
    return bool(np.isfinite(fit(features - load.start.features(), 2 * prior_variances(features)).scores))


def _likeliest(*kinds: Iterable[Explanation]) -> Explanation:
    return max((each for kind in kinds for each in kind), key=lambda each: each.score, default=Explanation())


def _feature_noise(signature: Signature, variances: Floats) -> Floats:
    return variances[:FEATURES] / signature.size**2
