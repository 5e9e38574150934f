"""Finding the likeliest explanation of a step."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np

from .activity import Episodes
from .balance import Balance, RunningLoad
from .clusters import ClusterTable
from .device import LearntDevice
from .device_set import DeviceSet
from .signature import FEATURES, Floats, Signature, features_of, size_of
from .spread import OF_CHANGES, fit, prior_variances

# Rates of events, in each second.
_START_RATE = 1 / 86_400  # for each signature that a cluster holds, up to _FAMILIAR
_FAMILIAR = 10
_RESTART_RATE = 1 / 300  # of a device that is in an episode
_STOP_RATE = 1 / 300
_CHANGE_RATE = 1 / 3000  # of a running load that has not been changing
_TWIN_ODDS = 0.02  # that a stage which is running starts again
_UNSEEN_ODDS = 0.1  # that a device stops whose start was not seen
_COINCIDENCE_S = 1.5  # two switchings within this time are one step
TOGETHER_S = 30.0  # loads that start within this time of each other may well stop together

_MOST_STOPPED = 3  # loads in one step
_SIZE_RATIO = 2.0  # loads whose watts are further than this from a step's are not tried


@dataclass(frozen=True)
class Explanation:
    """All that a step did. With no part at all, it is a load that nothing is known of."""

    score: float = -math.inf  # the logarithm of its rate times its probability density
    stopped: tuple[RunningLoad, ...] = ()
    started: tuple[tuple[LearntDevice, Signature], ...] = ()
    changed: LearntDevice | None = None  # a device that went to another level
    reduced: tuple[RunningLoad, ...] = ()  # the loads that a step down was taken from
    unseen: LearntDevice | None = None  # a device that stopped, though it was not known to run


@dataclass(frozen=True, eq=False)
class Explainer:
    """The simplest kind of explanation that fits the step at all wins, and within a kind the likeliest."""

    devices: DeviceSet
    balance: Balance
    episodes: Episodes
    time_s: float
    step: Signature
    noise: Floats  # the variance of the step's powers

    def best(self) -> Explanation:
        down = self.step.watts < 0
        kinds = (
            (self._single_down, self._coincidences, self._reductions)
            if down
            else (self._single_up, self._coincidences)
        )
        for kind in kinds:
            best = max(kind(), key=lambda each: each.score, default=Explanation())
            if best.score > -math.inf:
                return best
        return Explanation()

    def _single_up(self) -> Iterator[Explanation]:
        for score, device in self._starts(self.step):
            yield Explanation(score, started=((device, self.step),))
        yield from self._changes(self.step)

    def _single_down(self) -> Iterator[Explanation]:
        drop = -self.step
        for count in range(1, _MOST_STOPPED + 1):
            for loads in combinations(self._no_larger_than(drop), count):
                if sum(load.watts for load in loads) * _SIZE_RATIO > drop.watts:
                    yield Explanation(self._stop_score(loads, drop), loads)
        yield from self._changes(drop)

    def _coincidences(self) -> Iterator[Explanation]:
        """A known device started, while a load stopped or another known device started."""
        step, chance = self.step, math.log(_COINCIDENCE_S)
        for load in self.balance.loads:
            rest = Signature(step.volts, step.powers + load.powers)
            if rest.watts > 0 and load.watts > abs(step.watts) / 10:
                for score, device in self._starts(rest, established=True):
                    if device.id != load.device:
                        score += chance + math.log(_STOP_RATE)
                        yield Explanation(score, (load,), ((device, rest),))

    def _reductions(self) -> Iterator[Explanation]:
        """A device stopped unseen, or running loads of the step's shape went to a lower level."""
        drop = -self.step
        for score, device in self._starts(drop, established=True):
            yield Explanation(score + math.log(_UNSEEN_ODDS), unseen=device)
        features, noise = drop.features(), self._feature_noise(drop, self.noise)
        alike = []
        for load in self.balance.loads:
            score = float(fit(features - features_of(load.powers), OF_CHANGES**2 + noise).scores)
            rate = _CHANGE_RATE + 1 / (self.time_s - load.changed_s + TOGETHER_S)
            if score > -math.inf and load.watts > drop.watts:
                yield Explanation(
                    score - FEATURES * features[0] + math.log(rate),
                    changed=self.devices[load.device],
                    reduced=(load,),
                )
            elif score > -math.inf and self.time_s - load.changed_s < 2 * TOGETHER_S:
                alike.append(load)
        if sum(load.watts for load in alike) > drop.watts:
            yield Explanation(-1e6, changed=self.devices[alike[0].device], reduced=tuple(alike))

    def _starts(self, load: Signature, *, established: bool = False) -> Iterator[tuple[float, LearntDevice]]:
        entries, fitted = self.devices.fit(load, self._feature_noise(load, self.noise))
        scores = fitted.scores - FEATURES * math.log(load.size)
        for index in np.flatnonzero(np.isfinite(scores)):
            device, cluster = entries[index]
            if established and not device.established:
                continue
            rate = _START_RATE * (_FAMILIAR if device.name else min(cluster.count, _FAMILIAR))
            rate += _RESTART_RATE * (device in self.episodes) * cluster.count / (cluster.count + 2)
            if any(is_same_stage(each, load) for each in self._loads_of(device)):
                rate *= _TWIN_ODDS
            yield float(scores[index]) + math.log(rate), device

    def _changes(self, step: Signature) -> Iterator[Explanation]:
        """Of devices that keep changing their level. `step` has positive watts, whichever way it went."""
        for device, episode in self.episodes.items():
            if device.changes and episode.is_changing(self.time_s):
                fitted = ClusterTable([device.changes]).fit(step, self._feature_noise(step, self.noise))
                score = float(fitted.scores[0]) - FEATURES * math.log(step.size)
                own = tuple(each for each in self._loads_of(device) if each.changing)
                yield Explanation(
                    score + math.log(episode.change_rate(self.time_s)), changed=device, reduced=own
                )

    def _stop_score(self, loads: Sequence[RunningLoad], drop: Signature) -> float:
        expected = features_of(sum((load.powers for load in loads), np.zeros_like(drop.powers)))
        noise = self._feature_noise(drop, self.noise + self.balance.variances(loads))
        score = float(fit(drop.features() - expected, prior_variances(expected) + noise).scores)
        rate = _STOP_RATE
        for earlier, later in pairwise(loads):
            related = earlier.device == later.device or later.started_s - earlier.started_s < TOGETHER_S
            rate *= 0.2 if related else _STOP_RATE * _COINCIDENCE_S
        return score - FEATURES * math.log(drop.size) + math.log(rate)

    def _no_larger_than(self, drop: Signature) -> list[RunningLoad]:
        return [load for load in self.balance.loads if load.watts < drop.watts * _SIZE_RATIO][-8:]

    def _loads_of(self, device: LearntDevice) -> list[RunningLoad]:
        return [load for load in self.balance.loads if load.device == device.id]

    @staticmethod
    def _feature_noise(signature: Signature, variances: Floats) -> Floats:
        return variances[:FEATURES] / size_of(signature.powers) ** 2


def is_same_stage(load: RunningLoad, start: Signature) -> bool:
    features = start.features()
    return bool(np.isfinite(fit(features - load.start.features(), 2 * prior_variances(features)).scores))
