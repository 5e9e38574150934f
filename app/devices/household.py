"""What each event and each reading of a house does to its loads."""

import math

import numpy as np

from . import duplicates
from .activity import DAY_S, HOUR_S, HouseActivity
from .balance import Balance
from .base_load import BaseLoad
from .device_set import DeviceSet
from .explanations import Explainer, StepPart
from .moves import MoveKind
from .noise import HouseNoise
from .review import review
from .sensor import phase_error
from .signature import COMPONENTS, LEAST_WATTS, Floats, Signature, features_of, size_of
from .spread import is_distinctive
from .switchboard import Attribution, Switchboard

_EVENT_READINGS = 0.12  # an event's two seconds have this share of the variance between two readings
_MOST_SURPRISES, _SURPRISE_S = 4, 6.0  # that are added up before they are explained, and the time of each
_LEAST_UNSEEN_WATTS = 100.0  # a smaller rise without an event makes no new device
_REVIEW_S = 50.0
_DAILY_FADING = 0.93  # of what is known of how often each stage is used


class Household:
    """A change that is neither drift nor an event is a surprise.

    Surprises add up until the house is steady again, and their sum is then explained as if it were an event.
    That mends a lost packet, a ramp, and the part of a merged event that its explanation left out.
    """

    def __init__(self, devices: DeviceSet) -> None:
        self.activity, self.base = HouseActivity(devices), BaseLoad()
        self.board = Switchboard(self.activity)
        self._noise = HouseNoise(self.base)
        self._began_s = devices.watched_s
        self._surprises: Floats = np.zeros(COMPONENTS)
        self._surprise_count = 0
        self._switched = False  # whether there has been an event since the last reading
        self._reviewed_s = -math.inf

    @property
    def is_surprised(self) -> bool:
        return self._surprise_count > 0

    def advance(self, time_s: float) -> None:
        """Moves the clock on, and takes up any edits of the devices."""
        activity, devices = self.activity, self.activity.devices
        before_s = devices.watched_s
        activity.follow_owner()
        self.board.follow_edits()
        activity.advance(time_s)
        self.board.keep_up()
        if devices.watched_s // HOUR_S > before_s // HOUR_S:
            duplicates.tidy(activity)
            activity.phase_error = phase_error(devices)
        if devices.watched_s // DAY_S > before_s // DAY_S:
            devices.fade(_DAILY_FADING)

    def restart(self, time_s: float) -> None:
        """Forgets what was running, and moves the clock on without counting that time as watched."""
        self.board.end_pauses()
        self.activity.time_s, self.activity.loads, self.board.balance = time_s, [], Balance()
        self._began_s = self.activity.devices.watched_s
        self._forget_surprises()

    def switch(self, step: Signature, seconds: float, appliance: str, phases: tuple[int, ...]) -> Attribution:
        """`seconds` is the time in which the step was measured."""
        board, step = self.board, self._noise.without_trend(step, seconds)
        board.balance.follow_voltage(step.volts)
        if self.is_surprised:
            self._mend(Signature(step.volts, self._surprises), steady=True)
        parts = self._explainer(step, _EVENT_READINGS, phases=phases).best()
        ran_from_start = self._may_have_run_from_start(parts[0])
        if (
            self.base.sunny
            and (main := parts[0]).move.kind is MoveKind.CHANGE
            and main.move.loads[0].is_element
        ):
            # Nothing could vouch for what such a step seems to leave of a resistor.
            parts[0] = main._replace(move=main.move._replace(kind=MoveKind.STOP))
        self._switched = True
        attribution = board.apply(parts, step.volts, appliance, phases)
        fallen = self.base.always_on is None or self.base.is_above(board.balance.base[0] + step.watts)
        if ran_from_start and fallen:
            self.base.start_afresh()
        return attribution

    def observe(self, house: Signature, seconds: float) -> None:
        """`seconds` is the time since the last reading."""
        balance, base, time_s = self.board.balance, self.base, self.activity.time_s
        balance.follow_voltage(house.volts)
        if not balance.known:
            balance.begin(house)
            seconds = 0
        balance.drift(time_s, seconds, base.always_on, sunny=base.sunny)
        residual, noise = balance.residual(house), self._noise.of_reading(house)
        if surprised := self._noise.learn(residual, balance.expected_movement() + noise, seconds):
            balance.shift_base(residual)
            self._surprises, self._surprise_count = self._surprises + residual, self._surprise_count + 1
        else:
            if base.sunny:
                balance.let_base_move(self._noise.of_sun(residual, seconds))
            balance.share_out(residual, noise, time_s)
        if self.is_surprised:
            # What the first reading after an event finds is that event's remainder, and complete.
            self._mend(Signature(house.volts, self._surprises), steady=self._switched or not surprised)
        self._switched = False
        base.add(house, balance.base, seconds, idle=not balance.loads)
        if time_s - self._reviewed_s > _REVIEW_S and not self.is_surprised:
            self._reviewed_s = time_s
            review(self.board, base)

    def _explainer(
        self, step: Signature, readings: float, unseen_s: float = 0, phases: tuple[int, ...] = ()
    ) -> Explainer:
        """For a step that took as long as that many readings."""
        noise = self._noise.of_step(readings)
        return Explainer(self.activity, self.board.balance, step, noise, self._noise.sky, unseen_s, phases)

    def _may_have_run_from_start(self, part: StepPart) -> bool:
        """Whether the step may end a load that was on all along, and so passed for always on.

        If it ends a load that was followed badly instead, `review` needs the base's fall to mend that.
        """
        if self.base.is_proven or part.move.kind is not MoveKind.BASE or part.powers[0] > 0:
            return False
        if device := part.move.device:
            in_use = any(each.device == device.id for each in self.activity.loads)
            return not in_use and device.habits.last_used_s <= self._began_s
        shape = -part.powers / size_of(part.powers)
        return not any(shape @ each.powers > 0.97 * size_of(each.powers) for each in self.board.balance.loads)

    def _mend(self, step: Signature, *, steady: bool) -> None:
        due = steady or self._surprise_count >= _MOST_SURPRISES
        if step.size >= LEAST_WATTS:
            parts = self._explainer(step, self._surprise_count, _SURPRISE_S * self._surprise_count).best()
            # A load that keeps changing may never leave the house steady, so it cannot wait for that.
            due |= all(each.move.kind is MoveKind.CHANGE and each.move.loads[0].variable for each in parts)
            if due and (parts := [each for each in parts if self._is_credible(each)]):
                self.board.balance.shift_base(-np.sum([each.powers for each in parts], axis=0))
                self.board.apply(parts, step.volts, None)
        if due:
            self._forget_surprises()

    def _is_credible(self, part: StepPart) -> bool:
        """As something that happened without an event."""
        if part.move.kind is MoveKind.START and not part.move.device:
            return part.powers[0] > _LEAST_UNSEEN_WATTS and not self.base.generating
        if (
            part.move.kind is MoveKind.START
            and self.base.sunny
            and not is_distinctive(features_of(part.powers))
        ):
            return False
        if part.move.kind in (MoveKind.START, MoveKind.RESTART):
            return part.powers[0] > 2 * LEAST_WATTS
        return part.move.kind not in (MoveKind.CLOUD, MoveKind.BASE)

    def _forget_surprises(self) -> None:
        self._surprises, self._surprise_count = np.zeros(COMPONENTS), 0
