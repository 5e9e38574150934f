"""Finding the likeliest explanation of a step: one move, or two that fell together."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from . import moves
from .activity import TOGETHER_S, HouseActivity
from .balance import Balance
from .gaussians import IDENTITY, Gaussian, along, distances, log_density, parts
from .load import FollowedLoad
from .moves import Move, MoveKind
from .signature import LEAST_WATTS, Floats, Signature

_NEW_RATE = 1 / 7200  # of the start of a load that is like none before, or the stop of one not known to run
_UNSEEN_ODDS = 0.05  # that a known stage stops unseen, over that it starts
_COINCIDENCE_S = 1.5  # two switchings within this time are one step
_GOOD_FIT, _GATE = 6.0, 60.0  # squared distances: beyond which pairs are tried, and nothing fits
_STRAY = 0.7  # of the usual step of a cloud or a drum, that may hide in the end of an inrush
_BUSY_S = 90.0  # since its last step, within which a load may go higher
_MISSED_ODDS = 0.2  # that a switching makes no event
_TRIED_PAIRS = 12
_LEAST_REST = 0.04  # of an inrush


class Sky(NamedTuple):
    """How clouds move the base."""

    step: Floats  # the size of their edges, in the direction of the panels' powers
    rate: float  # of those edges


class StepPart(NamedTuple):
    """A move, and its share of the step."""

    move: Move
    powers: Floats
    covariance: Floats


class Explainer:
    """Each move scores its rate times the probability density of the step."""

    def __init__(
        self,
        activity: HouseActivity,
        balance: Balance,
        step: Signature,
        noise: Floats,
        sky: Sky | None,
        unseen_s: float = 0,
        phases: tuple[int, ...] = (),
    ) -> None:
        """`noise` is the covariance of the step's powers. If no event showed it, it took `unseen_s`.

        Where the step's `phases` are known, no load on other phases can have made it.
        """
        self._unseen_s, self._phases = unseen_s, {*phases}
        self._activity, self._balance, self._sky = activity, balance, sky
        self._step, self._noise, self._time_s = step, noise, activity.time_s

    def best(self) -> list[StepPart]:
        """The largest part comes first."""
        singles = [*self._of_loads(self._step.watts), *self._of_sky(), *self._of_stages(), *self._unknown()]
        scores, fits = self._scores([[each] for each in singles])
        chosen = [singles[best := int(scores.argmax())]]
        found = self._parts(chosen)
        if fits[best] > _GOOD_FIT or not (chosen[0].loads or chosen[0].device):
            pairs = self._pairs([*self._of_loads(None), *self._of_sky(), *self._of_stages(any_size=True)])
            pair_scores = (
                self._scores(pairs)[0] + math.log(self._unseen_s or _COINCIDENCE_S) if pairs else np.zeros(0)
            )
            for at in np.argsort(-pair_scores)[: np.sum(pair_scores > scores[best])]:
                both = self._parts(pairs[at])
                if all(
                    _is_possible(move.kind, next(iter(move.loads), None), own[0], self._time_s)
                    for move, own, _ in both
                ):
                    return both
        return found

    def _scores(self, explanations: list[list[Move]]) -> tuple[Floats, Floats]:
        means = np.array([[each.mean for each in own] for own in explanations]).sum(axis=1)
        covariances = np.array([[each.covariance for each in own] for own in explanations]).sum(axis=1)
        rates = np.array([[self._rate(each) for each in own] for own in explanations]).prod(axis=1)
        fits, volumes = distances(self._step.powers - means, covariances + self._noise)
        return log_density(fits, volumes) + np.log(rates) - np.maximum(fits - _GATE, 0), fits

    def _rate(self, move: Move) -> float:
        missed = self._unseen_s and move.kind not in (
            MoveKind.CLOUD,
            MoveKind.BASE,
            MoveKind.CHANGE,
            MoveKind.STRAIN,
        )
        return move.rate * _MISSED_ODDS if missed else move.rate

    def _parts(self, chosen: list[Move]) -> list[StepPart]:
        shares = parts(
            self._step.powers, [Gaussian(each.mean, each.covariance) for each in chosen], self._noise
        )
        found = [
            StepPart(move, mean, own + self._strays(move))
            for move, (mean, own) in zip(chosen, shares, strict=True)
        ]
        return sorted(found, key=lambda each: -abs(each.powers[0]))

    def _strays(self, move: Move) -> Floats | float:
        """The end of an inrush may be of any size, so a cloud or a drum's step can hide in it."""
        if move.kind not in (MoveKind.SETTLE, MoveKind.CHANGE) or move.loads[0].variable:
            return 0.0
        others = [each.usual_step for each in self._activity.loads if each.is_changing(self._time_s)]
        return sum(along(_STRAY * each) for each in (*others, *([self._sky.step] if self._sky else [])))

    def _of_loads(self, watts: float | None) -> Iterator[Move]:
        """With `watts`, only the moves that could make such a step alone."""
        stops, step, time_s, sunny = [], self._step, self._time_s, bool(self._sky)

        def may(kind: MoveKind, load: FollowedLoad) -> bool:
            return watts is None or _is_possible(kind, load, watts, time_s)

        for load in self._activity.loads:
            if self._phases and load.phases and self._phases.isdisjoint(load.phases):
                continue
            age_s = time_s - self._unseen_s - load.started_s
            if load.on and may(MoveKind.STOP, load):
                stops.append(moves.stops(load, self._balance.covariance(load), time_s, sunny=sunny))
            if load.on and not load.is_element:
                if load.steady and age_s < moves.INRUSH_S and may(MoveKind.SETTLE, load):
                    yield from moves.settles(load, time_s - self._unseen_s)
                if not load.variable and may(MoveKind.STRAIN, load):
                    yield moves.strains(load, step, time_s)
            if not (load.on or load.variable) and may(MoveKind.RESTART, load):
                yield moves.restarts(load, step.volts, time_s)
            if (load.on or not load.is_element) and may(MoveKind.CHANGE, load):
                yield from moves.changes(load, step, time_s)
        margin = math.sqrt(self._noise[0, 0])
        for stop in stops:
            if watts is None or 4 * stop.mean[0] - margin < watts < stop.mean[0] / 4 + margin:
                yield stop
                if time_s - stop.loads[0].stepped_s > TOGETHER_S or step.watts < stop.mean[0]:
                    yield moves.spoilt_stop(stop)
        yield from moves.joint_stops(stops)

    def _of_sky(self) -> Iterator[Move]:
        if self._sky:
            for share, size in ((0.9, 1), (0.1, 3)):
                yield Move(
                    MoveKind.CLOUD, share * self._sky.rate, 0 * self._sky.step, along(size * self._sky.step)
                )

    def _of_stages(self, *, any_size: bool = False) -> Iterator[Move]:
        activity, watts = self._activity, self._step.watts
        table = activity.devices.table
        means, covariances = table.powers(self._step.volts)
        if any_size:
            tried, sign = ~table.variable, 1
        else:
            tried = (means[:, 0] - abs(watts)) ** 2 < 25 * (covariances[:, 0, 0] + self._noise[0, 0])
            sign = 1 if watts > 0 else -1
        if self._unseen_s:
            tried = tried & ~table.inrush  # it would be over by now
        if tried.any():
            rates = activity.start_rates({each.device for each in activity.loads})
            kind, odds = (MoveKind.START, 1) if sign > 0 else (MoveKind.BASE, _UNSEEN_ODDS)
            for at in np.flatnonzero(tried).tolist():
                yield Move(
                    kind, odds * rates[at], sign * means[at], covariances[at], (), table.entries[at][0]
                )

    def _unknown(self) -> Iterator[Move]:
        kind, mean = MoveKind.START if self._step.watts > 0 else MoveKind.BASE, self._step.watts * IDENTITY[0]
        for share, covariance in zip(moves.FAMILY_SHARES, moves.unknown_loads(self._step), strict=True):
            yield Move(kind, share * _NEW_RATE, mean, covariance)

    def _pairs(self, known: list[Move]) -> list[list[Move]]:
        """The most promising, by their first few components and without their correlations."""
        if len(known) < 2:
            return []
        first, second = np.triu_indices(len(known), 1)
        means = np.array([each.mean[:4] for each in known])
        variances = np.array([each.covariance.diagonal()[:4] for each in known])
        rates = np.log([each.rate for each in known])
        spread = variances[first] + variances[second] + self._noise.diagonal()[:4]
        misses = (self._step.powers[:4] - means[first] - means[second]) ** 2 / spread + np.log(spread)
        order = np.argsort(misses.sum(axis=1) / 2 - rates[first] - rates[second])[: 2 * _TRIED_PAIRS]
        pairs = ([known[first[at]], known[second[at]]] for at in order)
        return [[one, two] for one, two in pairs if not {*one.loads} & {*two.loads}][:_TRIED_PAIRS]


def _is_possible(kind: MoveKind, load: FollowedLoad | None, watts: float, time_s: float) -> bool:
    if kind in (MoveKind.START, MoveKind.RESTART):
        return watts > 0
    if kind is MoveKind.STOP:
        return watts < 0
    if load is None:
        return True
    if kind is MoveKind.SETTLE:
        return watts < 0 and load.watts + watts > max(_LEAST_REST * load.watts, 1.5 * LEAST_WATTS)
    if kind is MoveKind.STRAIN:
        return -load.watts / 2 < watts < 0 or (watts > 0 and time_s - load.strained_s < TOGETHER_S)
    if watts > 0:
        # A step up may as well be another load of that shape. It is, unless this one has only just stepped.
        busy_s = _BUSY_S if load.on or load.changes or load.pulses > 1 else TOGETHER_S
        busy = time_s - load.stepped_s < busy_s and not load.cycling and not load.is_element
        return load.variable or (busy and (load.is_distinctive or load.changes > 0))
    return load.variable or load.watts + watts > 0
