"""Carrying out an explanation: starting, changing and stopping loads."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ...golden.decision import UNKNOWN
from . import stages
from .activity import HOUR_S, HouseActivity
from .assignment import assign, conclude
from .balance import Balance
from .clusters import ClusterTable
from .device import LearntDevice
from .explanations import StepPart
from .gaussians import IDENTITY, along
from .load import FollowedLoad
from .moves import INRUSH_S, MoveKind
from .signature import LEAST_WATTS, Signature, size_of

MOST_LOADS = 24

_PAUSE_S, _VARIABLE_PAUSE_S = 300.0, 600.0  # after which a load's use is over
_LONGEST_USE_S = 4 * HOUR_S  # after this any pause ends it
_STEP_ERROR = 0.015  # a share of a step, since the voltage moves with it
_FOLLOWING_S = 180.0  # a load that starts this soon after another is also its company
_LEAST_REST, _CYCLING_REST = 0.15, 0.7  # of a step down, that may be left: of any load, and of a fridge
_JUDGED_GROWTH, _JUDGED_S = 0.5, 10.0  # a load's device is considered again when it has aged by that much


class Attribution(NamedTuple):
    """Whose a step is."""

    device: LearntDevice | None  # None where that is not known, as for a load that ran from the start
    appliance: str  # the step's class; for a step down, that of the step up which it ends


class Switchboard:
    """Keeps the loads, the balance and the devices in step with each other."""

    def __init__(self, activity: HouseActivity) -> None:
        self.activity, self.balance = activity, Balance()

    def apply(
        self, parts: Sequence[StepPart], volts: float, appliance: str | None, phases: tuple[int, ...] = ()
    ) -> Attribution:
        """`appliance` is the step's class, or None for a step that only the balance has shown."""
        named, main = appliance or UNKNOWN, parts[0]
        for part in parts[1:]:
            self._carry_out(part, volts, None)
        if load := self._carry_out(main, volts, appliance):
            load.phases = load.phases or phases
        self.follow_edits()
        device = load.device if load else main.move.device and main.move.device.id
        if (found := device and self.activity.devices.find(device)) and load:
            if main.move.kind is not MoveKind.SETTLE:
                found.vote(named, abs(float(main.powers[0])))
            if main.powers[0] < 0 and load.appliance != UNKNOWN:
                named = load.appliance
        return Attribution(found or None, named)

    def release(self, load: FollowedLoad) -> None:
        """For a load that has gone without a step. Whatever it still draws is the base's."""
        load.longest_s = load.length_s(self.activity.time_s)
        load.on, load.stepped_s = False, self.activity.time_s if load.on else load.stepped_s
        if load in self.balance.loads:
            self.balance.release(load)

    def keep_up(self) -> None:
        """With the passing of time: ends the uses that are over, and thinks again about the others."""
        time_s = self.activity.time_s
        for load in list(self.activity.loads):
            if load not in self.activity.loads:
                continue
            if load in self.balance.loads:
                load.on = load.watts >= (LEAST_WATTS / 2 if load.on else LEAST_WATTS)
                if not load.on and not load.is_changing(time_s):
                    self.release(load)
            pause_s = _VARIABLE_PAUSE_S if load.variable else _PAUSE_S
            if not load.on and (time_s - load.stepped_s > pause_s or time_s - load.began_s > _LONGEST_USE_S):
                self.end(load)
            elif load.on and time_s - load.judged_s > _JUDGED_GROWTH * (time_s - load.began_s) + _JUDGED_S:
                assign(self.activity, load)
                self.follow_edits()

    def end(self, load: FollowedLoad) -> None:
        self.release(load)
        conclude(self.activity, load)
        self._drop(load)
        self.follow_edits()

    def end_pauses(self) -> None:
        self.follow_edits()
        while load := next((each for each in self.activity.loads if not each.on), None):
            self.end(load)

    def follow_edits(self) -> None:
        """The load of a device that has gone passes to the base."""
        self.activity.follow_edits()
        for load in [each for each in self.activity.loads if not self.activity.devices.find(each.device)]:
            self.release(load)
            self._drop(load)

    def _drop(self, load: FollowedLoad) -> None:
        self.activity.loads.remove(load)
        load.company, load.beside, load.leaders, load.pauses = (
            [],
            [],
            [],
            {},
        )  # or each load would keep all before it in memory

    def _carry_out(self, part: StepPart, volts: float, appliance: str | None) -> FollowedLoad | None:
        kind, loads = part.move.kind, [each for each in part.move.loads if each in self.activity.loads]
        if kind is MoveKind.START:
            return self._begin(part, volts, appliance)
        if kind is MoveKind.CLOUD:
            self.balance.shift_base(part.powers)
        if not loads:
            # The next reading shows what is left of it, as of an inrush whose start made no event.
            return None
        load = max(loads, key=lambda each: each.watts)
        if kind is MoveKind.STOP or (kind is MoveKind.CHANGE and self._leaves_little(load, part)):
            self._stop(loads, part)
        elif kind is MoveKind.STRAIN:
            self.balance.change(load, part.powers, part.covariance)
            load.sagged -= float(part.powers[0])
            load.strained_s = self.activity.time_s if part.powers[0] < 0 else -math.inf
        elif kind is MoveKind.RESTART:
            self._start(load, part, volts, seen=appliance is not None)
        elif kind is MoveKind.SETTLE or self._ends_inrush(load, part):
            self._settle(load, part, volts)
        else:
            self._change(load, part)
        return load

    def _begin(self, part: StepPart, volts: float, appliance: str | None) -> FollowedLoad:
        activity, start = self.activity, Signature(volts, part.powers)
        if len(activity.loads) == MOST_LOADS:
            self.end(min(activity.loads, key=lambda each: (each.on, each.stepped_s)))
        seen, noise = appliance is not None, part.covariance + IDENTITY / 4
        load = FollowedLoad(appliance or UNKNOWN, start, noise, activity.time_s, seen)
        load.company = [each for each in activity.loads if activity.is_at_work(each)]
        load.pauses = activity.pauses()
        load.leaders = [each for each in load.company if activity.may_lead(each)]
        load.beside = [each for each in load.company if each.on]
        for other in load.company:
            if activity.time_s - other.began_s < _FOLLOWING_S:
                other.company.append(load)
        assign(activity, load, rushing=seen)
        activity.loads.append(load)
        self.follow_edits()
        self._start(load, part, volts, seen=seen)
        return load

    def _start(self, load: FollowedLoad, part: StepPart, volts: float, *, seen: bool) -> None:
        self._step(load, part, change=False)
        load.sagged = 0.0
        load.latest, load.started_s = Signature(volts, part.powers), self.activity.time_s
        if seen:
            stages.note_start(self.activity, load)

    def _step(self, load: FollowedLoad, part: StepPart, *, change: bool) -> None:
        load.note_step(self.activity.time_s, part.powers, change=change)
        if load not in self.balance.loads:
            self.balance.add(load)
        self.balance.change(load, part.powers, part.covariance + along(_STEP_ERROR * part.powers))
        load.on = load.watts >= LEAST_WATTS / 2

    def _stop(self, loads: Sequence[FollowedLoad], part: StepPart) -> None:
        if len(loads) > 1:
            stages.note_joint_stop(self.activity, loads)
        else:
            error = (_STEP_ERROR * size_of(part.powers)) ** 2 * IDENTITY
            loads[0].note_stop(self.activity.time_s, -float(part.powers[0]))
            self.balance.correct(loads[0], -part.powers, part.covariance + error)
        for load in loads:
            load.note_step(self.activity.time_s, -load.powers, change=False)
            load.on = False
            if load.variable:
                self.balance.change(load, -load.powers, IDENTITY)
            else:
                self.balance.remove(load)

    def _settle(self, load: FollowedLoad, part: StepPart, volts: float) -> None:
        """Motors' inrushes are much alike, so it is the level after it that tells which device a load is."""
        rest = Signature(volts, load.latest.powers + part.powers)
        self.balance.change(
            load, rest.powers - load.powers, part.covariance + along(_STEP_ERROR * part.powers)
        )
        load.latest, load.settles_to = rest, None
        if load.pulses == 1:
            load.inrush, load.noise = load.inrush or load.start, load.noise + part.covariance
            load.recognise(rest)
            if stage := assign(self.activity, load):
                means, covariances = ClusterTable([stage]).powers(volts)
                self.balance.expect(load, means[0], covariances[0])
                load.latest = Signature(volts, load.powers.copy())

    def _leaves_little(self, load: FollowedLoad, part: StepPart) -> bool:
        """Whether what a step down seems to leave of a steady load is only an error of the balance."""
        settled = load.steady and not load.variable and self.activity.time_s - load.started_s > INRUSH_S
        share = _CYCLING_REST if load.cycling else _LEAST_REST * (1 + load.looseness)
        return load.on and settled and load.watts + part.powers[0] < -share * part.powers[0]

    def _ends_inrush(self, load: FollowedLoad, part: StepPart) -> bool:
        young = load.steady and not load.variable and self.activity.time_s - load.started_s < INRUSH_S / 3
        return young and not load.is_element and -load.watts + 1.5 * LEAST_WATTS < part.powers[0] < 0

    def _change(self, load: FollowedLoad, part: StepPart) -> None:
        was_variable = load.variable
        self._step(load, part, change=True)
        if load.powers[0] < max(LEAST_WATTS, -_LEAST_REST * part.powers[0]):
            # What seems to be left is an error of the balance, and so the base's.
            load.on = False
            self.balance.shift_base(load.powers.copy())
            self.balance.change(load, -load.powers, IDENTITY)
        if load.variable and not was_variable:
            load.lasting = []
            assign(self.activity, load)
