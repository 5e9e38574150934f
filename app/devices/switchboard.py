"""Carrying out an explanation: starting, changing and stopping loads, and learning from that."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...golden.decision import UNKNOWN
from . import duplicates, stages
from .activity import HouseActivity
from .balance import Balance, RunningLoad
from .clusters import ClusterTable, Role
from .device import LearntDevice
from .explanations import INRUSH_S, Explainer, Explanation
from .signature import COMPONENTS, LEAST_WATTS, Floats, Signature
from .spread import GATE, is_element

MOST_LOADS = 24

_LEAST_SAG = 0.6  # of a start; a smaller stop is no likeness of its device


class Attribution(NamedTuple):
    """Whose a step is."""

    device: LearntDevice | None  # None where that is not known, as for a load that ran from the start
    appliance: str  # the step's class; for a step down, that of the step up which it ends


class Switchboard:
    """Keeps the running loads and the devices in step with each other."""

    def __init__(self, activity: HouseActivity) -> None:
        self.activity, self.balance = activity, Balance()
        self.noise: Floats = np.ones(COMPONENTS)  # the variance of a step's powers

    def explainer(self, step: Signature, time_s: float | None = None) -> Explainer:
        time_s = self.activity.time_s if time_s is None else time_s
        return Explainer(self.activity, self.balance, step, self.noise, time_s)

    def discovery(self, step: Signature) -> Explanation:
        return Explanation(0, started=(self.activity.devices.discover(step), step))

    def apply(self, explanation: Explanation, step: Signature, appliance: str | None) -> Attribution:
        """`appliance` is the step's class, or None for a step that only the balance has shown."""
        seen, named = appliance is not None, appliance or UNKNOWN
        if device := explanation.changed:
            self._change(device, explanation.changed_loads, step, seen=seen)
        elif load := explanation.settled:
            device, named = (
                self._settle(load, step, explanation.started and explanation.started[0]),
                load.appliance,
            )
        elif explanation.stopped and step.watts < 0:
            load = max(explanation.stopped, key=lambda each: each.watts)
            device = self.device_of(load)
            device.vote(named, -step.watts)
            named = named if load.appliance == UNKNOWN else load.appliance
            if explanation.started:
                self._start(*explanation.started, UNKNOWN, seen=False)
            exact = not explanation.started and not explanation.rough
            self._stop(explanation.stopped, -step if exact else None, seen=seen)
        elif explanation.started:
            # Whatever else is in the step is left for the next reading to find.
            device, start = explanation.started
            self._start(device, start, named, seen=seen).rivals = explanation.rivals
            if explanation.stopped:
                self._stop(explanation.stopped, None, seen=False)
            if seen:
                device = self._learn_start(device, start, named)
        else:
            device = explanation.unseen
            self.balance.shift_base(step.powers, for_good=True)
        self.follow_edits()
        return Attribution(device and self.activity.devices.find(device.id), named)

    def hand_over(self, load: RunningLoad, device: LearntDevice | None) -> LearntDevice:
        """The load has turned out to be that device's, or with None to be a new one's."""
        device = device or self.activity.devices.discover(load.start, load.appliance)
        load.device, load.rivals, load.rushing = device.id, (), False
        self.activity.enter(device)
        self.follow_edits()
        return device

    def device_of(self, load: RunningLoad) -> LearntDevice:
        return self.activity.devices[load.device]

    def follow_edits(self) -> None:
        """Takes up the devices' merges. The load of a device that has gone passes to the base."""
        self.activity.follow_edits()
        for load in list(self.balance.loads):
            if device := self.activity.devices.find(load.device):
                load.device = device.id
            else:
                self.balance.release(load)

    def _start(self, device: LearntDevice, step: Signature, appliance: str, *, seen: bool) -> RunningLoad:
        if len(self.balance.loads) == MOST_LOADS:
            self.balance.release(self.balance.loads[0])
        time_s = self.activity.time_s
        load = RunningLoad(device.id, appliance, step, time_s, time_s, step.watts, seen=seen)
        nearest = device.clusters[int(ClusterTable(device.clusters).fit(step).log_density.argmax())]
        load.rushing = nearest.role is Role.INRUSH and not is_element(step.features())
        self.balance.start(load, self.noise)
        self.activity.enter(device)
        return load

    def _learn_start(self, device: LearntDevice, step: Signature, appliance: str) -> LearntDevice:
        device.vote(appliance, step.watts)
        stages.note_start(self.activity, device, self.balance.loads)
        device = self.activity.devices.find(device.id) or device
        duplicates.gather_levels(self.activity, device, step)
        return device

    def _stop(self, loads: Sequence[RunningLoad], drop: Signature | None, *, seen: bool) -> None:
        self.balance.stop(loads, None if drop is None else drop.powers, self.noise)
        if not (loads := [each for each in loads if not each.rivals]):
            return
        for load in loads:
            self._learn_run(load, timed=seen and drop is not None)
        if len(loads) > 1:
            stages.note_joint_stop(self.activity, loads)
            return
        load, device = loads[0], self.device_of(loads[0])
        run, seconds = [load.start, *([drop] if drop else [])], self.activity.time_s - load.started_s
        first = device.habits.runs <= 1 and not device.has_many_levels
        if not (first and duplicates.absorb_stray(self.activity, device, run, seconds)) and drop and seen:
            if load.steady and not is_element(drop.features()) and drop.watts > _LEAST_SAG * load.start.watts:
                self.activity.devices.learn(device, drop)
            duplicates.merge_duplicate(self.activity, device)

    def _learn_run(self, load: RunningLoad, *, timed: bool) -> None:
        """Signatures are learnt only now, when a stop has confirmed that the start was one load's."""
        devices, device = self.activity.devices, self.device_of(load)
        device.habits.runs += 1
        if timed or not device.habits.longest_s:
            self._note_duration(load)
        element = is_element(load.start.features())
        # Each size of element that a device is given would also claim every other heater of that size.
        novel = element and not any(
            each.role is not Role.INRUSH and each.distance(load.start) <= GATE for each in device.clusters
        )
        if load.seen and not (load.changing or load.rushing or novel):
            dependent = element and device.has_dependent_stage
            devices.learn(device, load.start, Role.DEPENDENT if dependent else Role.STAGE)
        if load.inrush:
            devices.learn(device, load.inrush, Role.INRUSH)

    def _note_duration(self, load: RunningLoad) -> None:
        habits = self.device_of(load).habits
        habits.longest_s = max(habits.longest_s, self.activity.time_s - load.changed_s)

    def _settle(self, load: RunningLoad, step: Signature, device: LearntDevice | None) -> LearntDevice:
        """Motors' inrushes are much alike, so it is the level after it that tells which device a load is."""
        devices, first = self.activity.devices, self.device_of(load)
        rest = Signature(step.volts, load.start.powers + step.powers)
        self.balance.change(load, rest.powers - load.powers, self.noise)
        load.inrush = load.inrush or load.start
        load.recognise(rest)
        if not first.established and device and device is not first:
            devices.absorb(device.id, first.id)
        elif not first.established:
            device = devices.relearn(first, rest)
        return self.hand_over(load, device)

    def _change(
        self, device: LearntDevice, loads: Sequence[RunningLoad], step: Signature, *, seen: bool
    ) -> None:
        episode, size = self.activity.enter(device), step if step.watts > 0 else -step
        if seen:
            device.learn_change(size)
            episode.changes += 1
        if loads:
            load, *others = loads
            self._note_duration(load)
            for other in others:
                self.balance.fuse(load, other)
            self.balance.change(load, step.powers, self.noise)
            if (
                load.steady
                and self.activity.time_s - load.started_s < 3 * INRUSH_S
                and step.watts < 0
                and load.watts > LEAST_WATTS
            ):
                load.inrush = load.inrush or load.start
                load.recognise(Signature(step.volts, load.powers.copy()))
            load.changed_s, load.rushing = self.activity.time_s, False
            load.changing = self.activity.is_variable(device) or episode.is_changing
            if load.watts < LEAST_WATTS:
                device.habits.runs += 1
                self.balance.release(load)
        elif step.watts > 0:
            self._start(device, step, device.appliance, seen=seen).changing = True
        else:
            self.balance.shift_base(step.powers, for_good=True)
        if seen:
            duplicates.gather_levels(self.activity, device, size)
