"""One load in one use: from its first step until it has been off for some minutes."""

import math
from dataclasses import dataclass, field

import numpy as np

from .clusters import Cluster, Role
from .gaussians import Gaussian
from .signature import COMPONENTS, Floats, Signature, size_of
from .spread import is_distinctive, is_element, looseness, prior_slopes
from .usage import LENGTHS, PAUSES, PULSES, StageUsage

_SAG_S, _MOST_SAG = 10.0, 0.5  # a motor sags mostly with the logarithm of its age over this time
_PULSES_SEEN = 3  # beyond which its own runs show how long the next may last
_LEAST_CHANCE = 0.004  # now and then a fridge runs all day
# Shares of its watts after its last step: the least that it may sag to, and how far an element may rise.
_FLOOR, _RISE = 0.4, 0.07
_CHANGING_WATTS = 400.0  # how much further up one that keeps changing may go
_CYCLING_DRIFT = 0.1  # by which one that cycles may leave its usual course
_DRUM_PULSES = 10
_RECENT_S = 120.0  # over which its steps are counted
_VARIABLE_CHANGES = 2.5  # recent changes of level, from which it is a load that has no one level


@dataclass(eq=False, repr=False)
class FollowedLoad:
    """Its steps are paired by their own signatures, so it is followed even while its device is in doubt."""

    appliance: str  # the class of its first step
    start: Signature  # its first level, after any inrush
    noise: Floats  # the covariance of that level's error
    began_s: float
    seen: bool  # whether an event showed its start, and not only the balance
    inrush: Signature | None = None  # its first step, if it soon settled to `start`
    phases: tuple[int, ...] = ()  # of its first event; none until it has had one

    # What else was going on when it began.
    company: list["FollowedLoad"] = field(default_factory=list)  # the loads at work then, or soon after
    beside: list["FollowedLoad"] = field(default_factory=list)  # those of them that were on
    leaders: list["FollowedLoad"] = field(
        default_factory=list
    )  # those that were motors, and had just stepped
    pauses: dict[int, float] = field(default_factory=dict)  # for how long each device had been idle

    # What it is taken for.
    device: int = 0
    provisional: bool = False  # whether that device was made for it, and knows no other use
    vouched: bool = False  # whether the owner has since named or merged that device, which ends the doubt
    cycling: bool = False  # whether that device runs round the clock, as a fridge does
    guesses: dict[int, float] = field(default_factory=dict)  # the probability of each known device
    usual: StageUsage | None = None  # of its stage, if that is known
    lasting: list[float] = field(default_factory=list)  # its first chance of reaching each bin of LENGTHS
    settles_to: Gaussian | None = None  # if its start looks like a known inrush, the level after that
    judged_s: float = 0.0  # when all this was last considered

    # Its present run.
    on: bool = False
    powers: Floats = field(default_factory=lambda: np.zeros(COMPONENTS))  # the balance's estimate
    stepped_watts: float = 0.0  # what it drew just after its last step, at the present voltage
    base: Floats | None = None  # the base load at its start
    steady: bool = True  # whether it has kept the level at which it started
    sagged: float = 0.0  # the watts that it is known or expected to have lost since
    strained_s: float = -math.inf  # when its watts alone last fell

    # Its use so far.
    variable: bool = False  # whether it has been seen to keep changing its level
    stopped: bool = False  # whether its last run ended in a stop of its own
    sag: float | None = None  # the share of its watts that such a stop showed it to have lost
    pulses: int = 0  # steps up
    changes: int = 0  # of level
    longest_s: float = 0.0  # at one level, before the present one
    joules: float = 0.0

    def __post_init__(self) -> None:
        self.started_s = self.stepped_s = self.began_s  # of its latest run, and of its latest step
        self._changes = 0.0  # a count that fades
        self.recognise(self.start)

    def recognise(self, start: Signature) -> None:
        features = start.features()
        self.start = self.latest = start  # `latest` is the start of its latest run
        self.looseness, self.exponent = looseness(features), float(prior_slopes(features)[0][0])
        self.is_element, self.is_distinctive = is_element(features), is_distinctive(features)
        self.lasting = []
        self.usual_step = self._mean_step = start.powers  # of its latest steps and of all, turned upwards

    def note_step(self, time_s: float, powers: Floats, *, change: bool) -> None:
        """Call it before the step is carried out."""
        self.longest_s, fading = self.length_s(time_s), self._fading(time_s)
        self._changes = self._changes * fading + change
        self.stopped &= bool(powers[0] < 0)
        self.stepped_s, self.pulses = time_s, self.pulses + bool(powers[0] > 0)
        self.changes, self.steady = self.changes + change, not change
        self.variable |= self._changes >= _VARIABLE_CHANGES and not self.is_element
        if not self.is_element:
            upwards = powers if powers[0] > 0 else -powers
            self.usual_step = self.usual_step + (upwards - self.usual_step) / 3
            self._mean_step = self._mean_step + (upwards - self._mean_step) / (self.changes + self.pulses + 1)

    @property
    def watts(self) -> float:
        return max(float(self.powers[0]), 0.0)

    @property
    def signature(self) -> Signature:
        """What its device is known by."""
        return Signature(self.start.volts, self._mean_step) if self.variable else self.start

    @property
    def is_drum(self) -> bool:
        return self.variable and self.pulses > _DRUM_PULSES

    @property
    def is_plain(self) -> bool:
        """Whether it has only gone on, in an event, and off."""
        return self.seen and self.stopped and not self.changes

    def length_s(self, time_s: float) -> float:
        """The longest that it has kept one level."""
        return max(self.longest_s, time_s - self.stepped_s if self.on else 0)

    def note_stop(self, time_s: float, watts: float) -> None:
        self.stopped = True
        if self.steady and time_s - self.started_s > _SAG_S:
            self.sag = min(max(1 - watts / max(self.latest.watts, 1), -_MOST_SAG), _MOST_SAG)

    def limits(self, time_s: float) -> tuple[float, float]:
        """The watts between which it may drift."""
        if self.cycling and self.steady and self.usual and not self.is_element:
            expected = self.latest.watts - self.sagged
            return (1 - _CYCLING_DRIFT) * expected, (1 + _CYCLING_DRIFT) * expected
        most = (1 + _RISE * (1 + self.looseness)) * self.stepped_watts
        return _FLOOR * self.stepped_watts * self.steady, most + _CHANGING_WATTS * self.is_changing(time_s)

    def further_sag(self, time_s: float) -> float:
        """The watts that its stage usually loses by now, less those that have been given before."""
        if not (self.usual and self.steady) or self.is_element or self.variable:
            return 0.0
        age_s, usual_s = min(time_s - self.started_s, self.usual.usual_s), self.usual.usual_s
        share = (2 * math.log1p(age_s / _SAG_S) / math.log1p(usual_s / _SAG_S) + age_s / usual_s) / 3
        further = max(share * self.usual.sag * self.latest.watts - self.sagged, 0)
        self.sagged += further
        return further

    def chance_of_lasting(self, seconds: float) -> float:
        """That it keeps a level for so long, by what it first seemed to be and by its earlier runs."""
        usual = self.lasting[LENGTHS.bin(seconds)] if self.lasting else 1.0
        return min(max(usual, _LEAST_CHANCE), max(self.overrun(seconds), 1) ** -3)

    def overrun(self, seconds: float) -> float:
        """That time over the longest that its earlier runs make likely, or 0 if there have been few."""
        return seconds / (2 * self.longest_s + _RECENT_S) if self.pulses > _PULSES_SEEN else 0

    def stop_rate(self, time_s: float) -> float:
        """In each second. Half of it is that of any load of its age, in case its device is mistaken."""
        seconds = max(time_s - self.stepped_s, LENGTHS.least)
        at, rate = LENGTHS.bin(seconds), 0.25 / (seconds + 60) + 1 / 8000
        if at + 1 < len(self.lasting):
            rate += (1 - self.lasting[at + 1] / self.lasting[at]) / (2 * LENGTHS.width * (seconds + 30))
        return rate

    def change_rate(self, time_s: float) -> float:
        """In each second, lately."""
        return self._changes * self._fading(time_s) / _RECENT_S

    def is_changing(self, time_s: float) -> bool:
        return self.variable and time_s - self.stepped_s < _RECENT_S

    def cluster(self, time_s: float, pause_s: float, *, rejoined: bool) -> Cluster:
        """All that this use teaches of its stage."""
        usage = StageUsage(
            LENGTHS.counts(self.length_s(time_s)),
            PULSES.counts(self.pulses),
            PAUSES.counts(pause_s) if math.isfinite(pause_s) else np.zeros_like(PAUSES.prior),
            1.0,
            float(rejoined),
            float(self.inrush is not None),
            (self.usual.sag if self.usual else 0.0) if self.sag is None else self.sag,
        )
        return Cluster.of(self.signature, self.role, usage)

    @property
    def role(self) -> Role:
        return Role.CHANGES if self.variable else Role.STAGE

    def is_like(self, other: "FollowedLoad") -> bool:
        """Whether the two may be the same stage."""
        return size_of(self.start.powers - other.start.powers) < 0.3 * self.start.size

    def _fading(self, time_s: float) -> float:
        return math.exp(-max(time_s - self.stepped_s, 0) / _RECENT_S)
