"""What each event and each reading of a house does to its running loads."""

import math

import numpy as np

from . import duplicates
from .activity import HOUR_S, HouseActivity
from .balance import Balance
from .base_load import BaseLoad
from .device_set import DeviceSet
from .explanations import Explanation
from .review import review
from .signature import COMPONENTS, LEAST_WATTS, Floats, Signature, size_of
from .spread import is_distinctive
from .switchboard import Attribution, Switchboard

_NOISE_VA, _NOISE_SHARE = 0.7, 0.002  # of one window's powers, and more for each VA of the house
_RESTLESS_S = 60.0  # over which the house's own movement between two readings is averaged
_STEP_SHARE = 0.1  # of the variance of that movement, which falls within the two seconds of a step
# A cloud's step is below these watts, and within this ratio of the sun's largest movement in about this time.
_CLOUD_WATTS, _CLOUD_RATIO, _CLOUD_MEMORY_S = 500.0, 6, 900.0
_CHANGING_S = 300.0  # a load has stopped changing after this long without a step
_LEAST_UNSEEN_WATTS = 100.0  # a smaller rise without an event makes no new device


class Household:
    """A change that is neither drift nor an event is a surprise.

    Surprises add up until the house is steady again, and their sum is then explained as if it were an event.
    That mends a lost packet, a ramp, and the part of a merged event that its explanation left out.
    """

    def __init__(self, devices: DeviceSet) -> None:
        self.activity, self.base = HouseActivity(devices), BaseLoad()
        self.board = Switchboard(self.activity)
        self._restlessness = np.zeros(COMPONENTS)  # the variance of the house's movement between two readings
        self._began_s = devices.watched_s
        self._cloud_watts = 0.0
        self._surprises: Floats = np.zeros(COMPONENTS)
        self._surprise_count, self._surprised_s = 0, 0.0

    @property
    def is_surprised(self) -> bool:
        return self._surprise_count > 0

    def advance(self, time_s: float) -> None:
        """Moves the clock on, and takes up any edits of the devices."""
        activity, board, hour = self.activity, self.board, self.activity.devices.watched_s // HOUR_S
        board.follow_edits()
        activity.advance(time_s, {board.device_of(each) for each in board.balance.loads})
        for load in board.balance.loads:
            load.changing &= activity.time_s - load.changed_s < _CHANGING_S
        if activity.devices.watched_s // HOUR_S > hour:
            duplicates.tidy(activity)
            board.follow_edits()

    def restart(self, time_s: float) -> None:
        """Forgets what was running, and moves the clock on without counting that time as watched."""
        self.activity.time_s, self.activity.episodes, self.board.balance = time_s, {}, Balance()
        self._began_s = self.activity.devices.watched_s
        self._forget_surprises()

    def switch(self, step: Signature, appliance: str) -> Attribution:
        board = self.board
        board.balance.follow_voltage(step.volts)
        explanation = board.explainer(step).best()
        if self._is_cloud(step, explanation):
            board.balance.shift_base(step.powers)
            self._note_cloud(step.watts)
            return Attribution(None, appliance)
        if not explanation and step.watts > 0:
            explanation = board.discovery(step)
        reduced = [each for each in explanation.changed_loads if _is_resistive(each.start)]
        if self.base.sunny and reduced and step.watts < 0:
            # What such a step seems to leave of a resistor is the sun's movement.
            explanation = Explanation(0, tuple(reduced), rough=True)
        if explanation.started and self.base.sunny and not explanation.settled:
            # Under the sun a missed stop is likelier than two loads of one kind.
            device, start = explanation.started
            for twin in [
                each for each in board.balance.loads if each.device == device.id and each.is_like(start)
            ]:
                board.balance.release(twin)
        ran_from_start = self._may_have_run_from_start(step, explanation)
        attribution = board.apply(explanation, step, appliance)
        if ran_from_start and (self.base.always_on is None or self.base.is_above(board.balance.base[0])):
            self.base.start_afresh()
        return attribution

    def observe(self, house: Signature, seconds: float) -> None:
        """`seconds` is the time since the last reading."""
        balance = self.board.balance
        balance.follow_voltage(house.volts)
        if not balance.known:
            balance.begin(house)
            seconds = 0
        self._watch_sky(balance.residual(house), seconds)
        # One large jump is a missed event and not restlessness, so each reading counts for only so much.
        square = np.minimum(balance.residual(house) ** 2, 9 * self._restlessness + LEAST_WATTS**2)
        self._restlessness += (square - self._restlessness) * -math.expm1(-seconds / _RESTLESS_S)
        self.board.noise = _NOISE_VA**2 + _STEP_SHARE * self._restlessness

        balance.drift(self.activity.time_s, seconds, self.base.sun if self.base.sunny else None)
        surprise = balance.observe(house, _NOISE_VA**2 + (_NOISE_SHARE * house.powers) ** 2)
        if surprise is not None:
            self._surprised_s = self._surprised_s if self.is_surprised else self.activity.time_s - seconds
            self._surprises, self._surprise_count = self._surprises + surprise, self._surprise_count + 1
        if self.is_surprised:
            self._mend(Signature(house.volts, self._surprises), steady=surprise is None)
        self.base.add(house, balance.base, seconds, idle=not balance.loads)
        if not self.is_surprised:
            review(self.board, self.base, house.volts)

    def _may_have_run_from_start(self, step: Signature, explanation: Explanation) -> bool:
        """Whether the step may end a load that was on all along, and so passed for always on.

        If it ends a load that was followed badly instead, `review` needs the base's fall to mend that.
        """
        if self.base.is_proven:
            return False
        if explanation.unseen:
            return explanation.unseen.habits.last_used_s <= self._began_s
        return not explanation and not any(
            each.has_shape((-step).features()) for each in self.board.balance.loads
        )

    def _mend(self, step: Signature, *, steady: bool) -> None:
        if explanation := self._explain_surprises(step, steady=steady):
            self.board.balance.shift_base(-step.powers)
            self.board.apply(explanation, step, None)
        if explanation or steady:
            self._forget_surprises()

    def _explain_surprises(self, step: Signature, *, steady: bool) -> Explanation:
        sudden = steady and self._surprise_count == 1 and step.watts < -_CLOUD_WATTS
        if abs(step.watts) < LEAST_WATTS or (self.base.sunny and _is_resistive(step) and not sudden):
            return Explanation()
        explainer = self.board.explainer(step, self._surprised_s)
        if not steady:
            # A load that keeps changing may never leave the house steady, so it cannot wait for that.
            explanation = explainer.simple()
            return explanation if explanation.changed or explanation.settled else Explanation()
        explanation = explainer.best()
        if not explanation and step.watts > _LEAST_UNSEEN_WATTS and not self.base.generating:
            return self.board.discovery(step)
        return Explanation() if explanation.started and 0 < step.watts < 2 * LEAST_WATTS else explanation

    def _is_cloud(self, step: Signature, explanation: Explanation) -> bool:
        """The edge of a cloud is a step in a resistor's shape, among other movements of its size."""
        if not self.base.sunny:
            return False
        if step.size > min(_CLOUD_RATIO * self._cloud_watts, _CLOUD_WATTS):
            # A running load's change of level is never sure enough to be told from the first cloud.
            return _is_resistive(step) and step.watts > 0 and bool(explanation.changed)
        stop = bool(explanation.stopped) and not explanation.rough
        if _is_resistive(step):
            return not (stop and _is_resistive(explanation.stopped[0].start))
        return not explanation and size_of(self.base.without_sun(step.powers)) < max(
            step.size / 3, 2 * LEAST_WATTS
        )

    def _watch_sky(self, residual: Floats, seconds: float) -> None:
        """Under the sun drift explains any watts, so a fall of a large load's size is taken for its stop."""
        self._cloud_watts *= math.exp(-seconds / _CLOUD_MEMORY_S)
        if self.base.sunny:
            for load in self.board.balance.loads:
                if load.watts > _CLOUD_WATTS and abs(residual[0] + load.watts) < load.watts / 3:
                    self.board.balance.stop([load])
                    return
            self._note_cloud(float(residual[0]))

    def _note_cloud(self, watts: float) -> None:
        """A small resistor that has only just started was then this cloud's first edge."""
        self._cloud_watts = max(self._cloud_watts, min(abs(watts), _CLOUD_WATTS))
        for load in list(self.board.balance.loads):
            young = self.activity.time_s - load.started_s < _RESTLESS_S
            if (
                young
                and _is_resistive(load.start)
                and load.watts < min(_CLOUD_RATIO * abs(watts), _CLOUD_WATTS)
            ):
                self.board.balance.release(load)

    def _forget_surprises(self) -> None:
        self._surprises, self._surprise_count = np.zeros(COMPONENTS), 0


def _is_resistive(step: Signature) -> bool:
    return not is_distinctive(step.features())
