"""What each event and each reading of a house does to its loads."""

import math

import numpy as np

from . import duplicates
from .activity import DAY_S, HOUR_S, HouseActivity
from .balance import Balance
from .base_load import BaseLoad
from .device_set import DeviceSet
from .explanations import Explainer, Part, Sky
from .gaussians import IDENTITY, along
from .moves import Kind
from .review import review
from .sensor import phase_error
from .signature import COMPONENTS, LEAST_WATTS, Floats, Signature, features_of, size_of
from .spread import is_distinctive
from .switchboard import Attribution, Switchboard

_NOISE_VA, _NOISE_SHARE = 0.7, 0.002  # of one window's powers, and more for each VA of the house
_FLICKER = 0.006  # of the always-on load, from one window to another
_RESTLESS_S = 60.0  # over which the house's own movement between two readings is averaged
_STEP_SHARE = 0.12  # of the variance of that movement, which falls within the two seconds of a step
_SURPRISE = 30.0  # the squared distance, in variances, beyond which a reading is no drift
_MOST_SURPRISES = 4  # that are added up before they are explained
_CLOUD_WATTS, _CLOUD_RATE = 60.0, 1 / 200  # the least that clouds' edges are reckoned with, and how often
# The sun moves the base by these watts in a second. Its trends are no random walk, and would pull the loads
# along, so it is also granted this many times the square of each reading's movement.
_SUN_DRIFT, _SUN_TREND = 15.0, 4.0
_LEAST_UNSEEN_WATTS = 100.0  # a smaller rise without an event makes no new device
_REVIEW_S = 50.0
_DAILY_FADING = 0.93


class Household:
    """A change that is neither drift nor an event is a surprise.

    Surprises add up until the house is steady again, and their sum is then explained as if it were an event.
    That mends a lost packet, a ramp, and the part of a merged event that its explanation left out.
    """

    def __init__(self, devices: DeviceSet) -> None:
        self.activity, self.base = HouseActivity(devices), BaseLoad()
        self.board = Switchboard(self.activity)
        self._restlessness = 0 * IDENTITY  # the covariance of the house's movement between two readings
        self._began_s = devices.watched_s
        self._surprises: Floats = np.zeros(COMPONENTS)
        self._surprise_count = 0
        self._switched = False  # whether there has been an event since the last reading
        self._sun_trend = 0.0  # watts in a second
        self._reviewed_s = -math.inf

    @property
    def is_surprised(self) -> bool:
        return self._surprise_count > 0

    def advance(self, time_s: float) -> None:
        """Moves the clock on, and takes up any edits of the devices."""
        activity, devices = self.activity, self.activity.devices
        before_s = devices.watched_s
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

    def switch(self, step: Signature, seconds: float, appliance: str) -> Attribution:
        """The step took `seconds`, in which the sun has gone on as it did between the last readings."""
        board = self.board
        step = Signature(step.volts, step.powers - self._sun_trend * seconds * self.base.sun)
        board.balance.follow_voltage(step.volts)
        if self.is_surprised:
            self._mend(Signature(step.volts, self._surprises), steady=True)
        parts = self._explainer(step, _STEP_SHARE).best()
        ran_from_start = self._may_have_run_from_start(parts[0])
        if self.base.sunny and (main := parts[0]).move.kind is Kind.CHANGE and main.move.loads[0].is_element:
            # Nothing could vouch for what such a step seems to leave of a resistor.
            parts[0] = main._replace(move=main.move._replace(kind=Kind.STOP))
        self._switched = True
        attribution = board.apply(parts, step.volts, appliance)
        if ran_from_start and (
            self.base.always_on is None or self.base.is_above(board.balance.base[0] + step.watts)
        ):
            self.base.start_afresh()
        return attribution

    def observe(self, house: Signature, seconds: float) -> None:
        """`seconds` is the time since the last reading."""
        balance, base, time_s = self.board.balance, self.base, self.activity.time_s
        balance.follow_voltage(house.volts)
        if not balance.known:
            balance.begin(house)
            seconds = 0
        balance.drift(time_s, seconds, self._always_on, sunny=base.sunny)
        residual = balance.residual(house)
        noise = self._flicker + np.diag((_NOISE_SHARE * house.powers) ** 2)
        spread = balance.expected_movement() + noise + 2 * self._restlessness
        if base.sunny:
            spread += along(seconds * base.sun)
        distance = float(residual @ np.linalg.solve(spread, residual))
        # One large jump is a missed event and not restlessness, so each reading counts for only so much.
        movement = along(residual) * _SURPRISE / max(distance, _SURPRISE)
        self._restlessness += (movement - self._restlessness) * -math.expm1(-min(seconds, 10) / _RESTLESS_S)

        trending = base.sunny and distance <= _SURPRISE and seconds > 0
        self._sun_trend = float(base.sun @ residual) / seconds if trending else 0.0
        if surprised := distance > _SURPRISE:
            balance.shift_base(residual)
            self._surprises, self._surprise_count = self._surprises + residual, self._surprise_count + 1
        else:
            if base.sunny:
                balance.let_base_move(
                    (_SUN_DRIFT**2 * seconds + _SUN_TREND * float(base.sun @ residual) ** 2) * along(base.sun)
                )
            balance.share_out(residual, noise, time_s)
        if self.is_surprised:
            self._mend(Signature(house.volts, self._surprises), steady=self._switched or not surprised)
        self._switched = False
        base.add(house, balance.base, seconds, idle=not balance.loads)
        if time_s - self._reviewed_s > _REVIEW_S and not self.is_surprised:
            self._reviewed_s = time_s
            review(self.board, base)

    @property
    def _always_on(self) -> Floats:
        return np.zeros(COMPONENTS) if self.base.always_on is None else self.base.always_on

    @property
    def _flicker(self) -> Floats:
        return _NOISE_VA**2 * IDENTITY + along(_FLICKER * self._always_on)

    def _explainer(self, step: Signature, readings: float, unseen_s: float = 0) -> Explainer:
        """For a step that took as long as that many readings."""
        sky, sun = None, self.base.sun
        if self.base.sunny:
            sky = Sky(sun * max(math.sqrt(sun @ self._restlessness @ sun), _CLOUD_WATTS), _CLOUD_RATE)
        noise = self._flicker + readings * self._restlessness
        return Explainer(self.activity, self.board.balance, step, noise, sky, unseen_s)

    def _may_have_run_from_start(self, part: Part) -> bool:
        """Whether the step may end a load that was on all along, and so passed for always on.

        If it ends a load that was followed badly instead, `review` needs the base's fall to mend that.
        """
        if self.base.is_proven or part.move.kind is not Kind.BASE or part.powers[0] > 0:
            return False
        if device := part.move.device:
            in_use = any(each.device == device.id for each in self.activity.loads)
            return not in_use and device.habits.last_used_s <= self._began_s
        shape = -part.powers / size_of(part.powers)
        return not any(shape @ each.powers > 0.97 * size_of(each.powers) for each in self.board.balance.loads)

    def _mend(self, step: Signature, *, steady: bool) -> None:
        due = steady or self._surprise_count >= _MOST_SURPRISES
        if step.size >= LEAST_WATTS:
            parts = self._explainer(step, self._surprise_count, 6.0 * self._surprise_count).best()
            # A load that keeps changing may never leave the house steady, so it cannot wait for that.
            due |= all(each.move.kind is Kind.CHANGE and each.move.loads[0].variable for each in parts)
            if due and (parts := [each for each in parts if self._is_credible(each)]):
                self.board.balance.shift_base(-np.sum([each.powers for each in parts], axis=0))
                self.board.apply(parts, step.volts, None)
        if due:
            self._forget_surprises()

    def _is_credible(self, part: Part) -> bool:
        """As something that happened without an event."""
        if part.move.kind is Kind.START and not part.move.device:
            return part.powers[0] > _LEAST_UNSEEN_WATTS and not self.base.generating
        if part.move.kind is Kind.START and self.base.sunny and not is_distinctive(features_of(part.powers)):
            return False
        if part.move.kind in (Kind.START, Kind.RESTART):
            return part.powers[0] > 2 * LEAST_WATTS
        return part.move.kind not in (Kind.CLOUD, Kind.BASE)

    def _forget_surprises(self) -> None:
        self._surprises, self._surprise_count = np.zeros(COMPONENTS), 0
