"""The loads that run in a house, and what each step and each reading does to them and to the devices."""

import math
from typing import NamedTuple

import numpy as np

from ...golden.decision import UNKNOWN
from .activity import EPISODE_PAUSE_S, Episode, Episodes
from .always_on import AlwaysOn
from .balance import Balance, RunningLoad
from .clusters import Cluster, ClusterTable, Role
from .device import LearntDevice
from .device_set import DeviceSet
from .explanations import LEAST_WATTS, Explainer, Explanation, is_same_stage
from .linking import Linker
from .signature import COMPONENTS, Floats, Signature, features_of
from .spread import fit, is_distinctive, is_element, prior_variances

MOST_LOADS = 24

_NOISE_VA, _NOISE_MEMORY_S = 0.7, 60.0
_DAY_S = 86_400.0


class Attribution(NamedTuple):
    """Whose a step is."""

    device: LearntDevice | None  # None where that is not known, as for a load that ran from the start
    appliance: str  # the step's class; for a step down, that of the step up which it ends


class Household:
    def __init__(self, devices: DeviceSet) -> None:
        self.devices, self.balance, self.always_on = devices, Balance(), AlwaysOn()
        self.time_s = -math.inf
        self._episodes: Episodes = {}
        self._restlessness = np.zeros(COMPONENTS)
        self._unexplained, self._surprises, self._surprised_s = np.zeros(COMPONENTS), 0, 0.0
        self._exported_s = -math.inf
        self._dark, self._flat = False, (0.0, 0.0)

    @property
    def calm(self) -> bool:
        return not self._surprises

    @property
    def _noise(self) -> Floats:
        return _NOISE_VA**2 + 0.1 * self._restlessness

    @property
    def _linker(self) -> Linker:
        return Linker(self.devices, self._episodes, self.time_s)

    @property
    def _generating(self) -> bool:
        return self.time_s - self._exported_s < 2 * _DAY_S

    @property
    def _sunny(self) -> bool:
        return (
            self._generating and self.balance.base[0] < 0.7 * (self.always_on.watts or 0) and not self._dark
        )

    def advance(self, time_s: float) -> None:
        """Moves the clock on, and takes up any edits of the devices."""
        seconds = max(time_s - self.time_s, 0) if self.time_s > -math.inf else 0.0
        self.time_s = max(time_s, self.time_s)
        self.devices.watched_s += seconds
        self._follow_edits()
        for load in self.balance.loads:
            episode = self._episodes[self.devices[load.device]]
            episode.busy_s = self.time_s
            load.changing &= episode.is_changing(self.time_s) or self.time_s - load.changed_s < 300
        for device, episode in list(self._episodes.items()):
            device.habits.active_s += seconds * episode.is_at_work(self.time_s)
            device.habits.last_used_s = self.devices.watched_s
            if self.time_s - episode.busy_s > EPISODE_PAUSE_S:
                del self._episodes[device]
                if not device.established:
                    self.devices.forget(device.id)
        if int(self.time_s / 3600) != int((self.time_s - seconds) / 3600):
            self._linker.tidy()

    def interrupt(self, time_s: float) -> None:
        self.time_s = time_s
        self.balance, self._surprises, self._unexplained = Balance(), 0, np.zeros(COMPONENTS)

    def switch(self, step: Signature, appliance: str) -> Attribution:
        self.balance.follow_voltage(step.volts)
        explanation = Explainer(self._linker, self.balance, step, self._noise).best()
        features = (step if step.watts > 0 else -step).features()
        stop = (
            explanation.stopped
            and not explanation.rough
            and not is_distinctive(explanation.stopped[0].start.features())
        )
        cloud = (
            self._sunny
            and not is_distinctive(features)
            and step.size < min(6 * self._restlessness[0] ** 0.5, 500)
            and not stop
        )
        if cloud or (self._sunny and not explanation and step.size < 100):
            self.balance.shift_base(step.powers)
            self._restlessness[0] += 0.1 * step.watts**2
            return Attribution(None, appliance)
        if not explanation and step.watts > 0:
            explanation = Explanation(0, started=(self.devices.discover(step), step))
        device, appliance = self._apply(explanation, step, appliance, seen=True)
        self._follow_edits()
        return Attribution(device and self.devices.find(device.id), appliance)

    def observe(self, house: Signature, seconds: float) -> None:
        balance = self.balance
        seconds *= balance.known
        balance.follow_voltage(house.volts)
        if house.watts < -LEAST_WATTS:
            self._exported_s = self.time_s
        if abs(balance.base[0] - self._flat[1]) > 15 or house.watts < 0.7 * (self.always_on.watts or 0):
            self._flat = self.time_s, float(balance.base[0])
        self._dark = self.time_s - self._flat[0] > 600
        if balance.known:
            square = np.minimum(balance.residual(house) ** 2, 9 * self._restlessness + 100)
            self._restlessness += (square - self._restlessness) * -math.expm1(-seconds / _NOISE_MEMORY_S)
        noise = np.full(COMPONENTS, _NOISE_VA**2) + (0.002 * house.powers) ** 2
        surprise = balance.observe(house, self.time_s, seconds, noise, sunny=self._sunny)
        if surprise is not None:
            self._surprised_s = self._surprised_s if self._surprises else self.time_s - seconds
            self._unexplained, self._surprises = self._unexplained + surprise, self._surprises + 1
        if self._surprises:
            self._mend(Signature(house.volts, self._unexplained), settled=surprise is None)
        else:
            self._audit(house)
        for load in [each for each in balance.loads if each.watts < LEAST_WATTS / 2]:
            balance.release(load)
        self._follow_edits()
        self.always_on.add(float(balance.base[0]), seconds)

    def _mend(self, step: Signature, *, settled: bool) -> None:
        explanation = Explanation()
        if abs(step.watts) > LEAST_WATTS:
            explainer = Explainer(
                Linker(self.devices, self._episodes, self._surprised_s), self.balance, step, self._noise + 4
            )
            explanation = explainer.best() if settled else explainer.simple()
            cloud = self._sunny and step.powers[1:] @ step.powers[1:] < (0.1 * step.watts) ** 2
            if cloud and not (settled and self._surprises == 1 and abs(step.watts) > 500):
                explanation = Explanation()
            if not settled and not (explanation.changed or explanation.settled):
                explanation = Explanation()
            if explanation.started and step.watts < 2 * LEAST_WATTS and not explanation.settled:
                explanation = Explanation()
            if settled and not explanation and not cloud and not self._generating and step.watts > 100:
                explanation = Explanation(0, started=(self.devices.discover(step), step))
        if explanation:
            self.balance.shift_base(-step.powers)
            self._apply(explanation, step, UNKNOWN, seen=False)
        if explanation or settled:
            self._unexplained, self._surprises = np.zeros(COMPONENTS), 0

    def _audit(self, house: Signature) -> None:
        balance = self.balance
        for load in balance.loads:
            if load.rushing and self.time_s - load.started_s > 10:
                now = Signature(house.volts, load.powers.copy())
                device = Explainer(self._linker, balance, now, self._noise).steady_start(load)
                load.rushing = False
                load.recognise(now)
                self._hand_over(load, device or self.devices.discover(now))
                return
            habits = self.devices[load.device].habits
            steady_s = self.time_s - load.changed_s
            if load.rivals:
                all_ = {found for each in (load.device, *load.rivals) if (found := self.devices.find(each))}
                left = sorted(
                    (each for each in all_ if steady_s < 1.3 * each.habits.longest_s + 20),
                    key=lambda each: each.id,
                )
                if len(left) <= 1:
                    load.rivals = ()
                    self._hand_over(load, max(left or all_, key=lambda each: each.habits.longest_s))
                continue
            device = self.devices[load.device]
            if (
                habits.runs >= 2
                and not device.name
                and load.seen
                and not load.changing
                and load.changed_s == load.started_s
                and not is_distinctive(load.start.features())
                and steady_s > 3 * habits.longest_s + 120
                and not any(each.role is Role.DEPENDENT for each in device.clusters)
            ):
                longer = [
                    each
                    for _, each in Explainer(self._linker, balance, load.start, self._noise)._starts(
                        load.start, load
                    )
                    if each.habits.longest_s > steady_s / 2
                ]
                self._hand_over(load, longer[0] if longer else self.devices.discover(load.start))
                return
            if habits.runs >= 3 and steady_s > 3 * habits.longest_s + 300:
                habits.longest_s *= 1.5
                balance.release(load)
                return
            if habits.runs < 3 and self._sunny and steady_s > 3600:
                balance.release(load)
                return
            if load.base is None:
                load.base = balance.base.copy()
            fall = load.base - balance.base
            expected = features_of(load.powers)
            if self._generating:
                other = load.powers[1:]
                gone = (
                    other @ other > 15**2
                    and other @ other > (0.2 * load.watts) ** 2
                    and (fall[1:] - other) @ (fall[1:] - other) < 0.1 * other @ other
                )
            else:
                gone = fall[0] > max(load.watts / 2, 2 * LEAST_WATTS) and np.isfinite(
                    fit(
                        features_of(fall) - expected, 2 * prior_variances(expected) + 16 / load.watts**2
                    ).scores
                )
            if gone:
                balance.release(load)
                return
        deficit = (self.always_on.watts or 0) * 0.75 - balance.base[0]
        if (self._dark or not self._generating) and deficit > LEAST_WATTS and balance.loads:
            full = (self.always_on.watts or 0) - balance.base[0]
            load = min(balance.loads, key=lambda each: abs(math.log((each.watts + 1) / full)))
            if load.watts < 2 * full:
                balance.release(load)

    def _apply(
        self, explanation: Explanation, step: Signature, appliance: str, *, seen: bool
    ) -> tuple[LearntDevice | None, str]:
        if explanation.changed:
            self._change(explanation.changed, explanation.changed_loads, step, seen=seen)
            return explanation.changed, appliance
        if load := explanation.settled:
            rest = Signature(step.volts, load.start.powers + step.powers)
            return self._settle(load, explanation.started and explanation.started[0], rest), load.appliance
        device = explanation.unseen
        if not explanation.stopped and not explanation.started:
            self.balance.shift_base(step.powers, for_good=step.watts < 0 and not self._sunny)
        if explanation.started:
            device = explanation.started[0]
            load = self._start(*explanation.started, appliance)
            own = ClusterTable(device.clusters).fit(load.start).log_density
            load.rivals = explanation.rivals
            twins = [
                each
                for each in self.balance.loads[:-1]
                if each.device == device.id and is_same_stage(each, load.start)
            ]
            if len(twins) > (not self._generating):
                self.balance.release(twins[0])
            load.seen, load.rushing = seen, device.clusters[int(own.argmax())].role is Role.INRUSH
        if explanation.stopped:
            largest = max(explanation.stopped, key=lambda each: each.watts)
            device = self.devices[largest.device]
            device.vote(appliance, -step.watts)
            self._stop(
                explanation.stopped,
                None if explanation.started or explanation.rough else -step,
                seen=seen and not explanation.rough,
            )
            return device, appliance if largest.appliance == UNKNOWN else largest.appliance
        if device:
            device.vote(appliance, abs(step.watts))
        if explanation.started and device and seen:
            episode = self._episodes[device]
            running = {each.device for each in self.balance.loads}
            self._linker.started(device, running, new_episode=episode.began_s == self.time_s)
            self._follow_edits()
            self._gather(self.devices.find(device.id), explanation.started[1])
        return device, appliance

    def _start(self, device: LearntDevice, step: Signature, appliance: str) -> RunningLoad:
        if len(self.balance.loads) == MOST_LOADS:
            self.balance.release(self.balance.loads[0])
        load = RunningLoad(device.id, appliance, step, self.time_s, self.time_s, step.watts)
        self.balance.start(load, self._noise)
        self._join_episode(device)
        return load

    def _join_episode(self, device: LearntDevice) -> Episode:
        if device not in self._episodes:
            self._episodes[device] = Episode(self.time_s, self.time_s)
            device.habits.episodes += 1
        return self._episodes[device]

    def _stop(self, loads: tuple[RunningLoad, ...], drop: Signature | None, *, seen: bool) -> None:
        self.balance.stop(loads, drop.powers if drop else None, self._noise)
        for load in loads:
            device = self.devices[load.device]
            if load.rivals:
                continue
            if not seen and not device.established and load.seen and self.time_s - load.started_s < 60:
                continue
            device.habits.runs += 1
            self._note_steady(load)
            if load.seen and not load.changing and not load.rushing:
                dependent = is_element(load.start.features()) and any(
                    each.role is Role.DEPENDENT for each in device.clusters
                )
                self.devices.learn(device, load.start, Role.DEPENDENT if dependent else Role.STAGE)
            if load.inrush:
                self.devices.learn(device, load.inrush, Role.INRUSH)
        if len(loads) > 1:
            self._linker.stopped_together([each for each in loads if not each.changing and each.seen])
        else:
            load = loads[0]
            device, run = self.devices[load.device], [load.start, *([drop] if drop else [])]
            if (
                device.habits.runs <= 1
                and not device.is_variable
                and self._linker.absorb_stray(device, run, self.time_s - load.started_s)
            ):
                return
            if drop and seen and not load.changing:
                if (
                    load.changed_s - load.started_s < 10
                    and not is_element(drop.features())
                    and drop.watts > 0.6 * load.start.watts
                ):
                    self.devices.learn(device, drop)
                self._linker.merge_duplicate(device, run)

    def _note_steady(self, load: RunningLoad) -> None:
        habits = self.devices[load.device].habits
        habits.longest_s = max(0.99 * habits.longest_s, self.time_s - load.changed_s)

    def _settle(self, load: RunningLoad, device: LearntDevice | None, rest: Signature) -> LearntDevice:
        first = self.devices[load.device]
        self.balance.change(load, rest.powers - load.powers, self._noise)
        load.inrush, load.rushing = load.inrush or load.start, False
        load.recognise(rest)
        if not first.established:
            if device and device is not first:
                self.devices.absorb(device.id, first.id)
            else:
                device, first.clusters = first, []
                self.devices.learn(first, rest)
        self._hand_over(load, device := device or self.devices.discover(rest))
        return device

    def _hand_over(self, load: RunningLoad, device: LearntDevice) -> None:
        load.device = device.id
        self._join_episode(device)
        self._follow_edits()

    def _change(
        self, device: LearntDevice, loads: tuple[RunningLoad, ...], step: Signature, *, seen: bool
    ) -> None:
        episode = self._episodes[device]
        if seen:
            change = Cluster.of(step if step.watts > 0 else -step, Role.CHANGES)
            device.changes = device.changes.joined(change) if device.changes else change
            device.habits.runs = max(device.habits.runs, 1)
            episode.count_change(self.time_s)
        episode.busy_s = self.time_s
        if loads:
            load, *others = loads
            self._note_steady(load)
            for other in others:
                self.balance.fuse(load, other)
            self.balance.change(load, step.powers, self._noise)
            load.changed_s, load.changing = (
                self.time_s,
                device.is_variable or episode.is_changing(self.time_s),
            )
            if load.watts < LEAST_WATTS:
                self.balance.release(load)
        elif step.watts > 0:
            self._start(device, step, UNKNOWN).changing = True
        else:
            self.balance.shift_base(step.powers, for_good=True)
        if seen:
            self._gather(device, step if step.watts > 0 else -step)

    def _gather(self, device: LearntDevice, step: Signature) -> None:
        self._episodes[device].starts.append((self.time_s, step.features()))
        self._linker.gather_levels(device, step)

    def _follow_edits(self) -> None:
        episodes: Episodes = {}
        for former, episode in self._episodes.items():
            device = self.devices.find(former.id)
            if device and episodes.setdefault(device, episode) is not episode:
                episodes[device].join(episode)
        self._episodes = episodes
        for load in list(self.balance.loads):
            if device := self.devices.find(load.device):
                load.device = device.id
            else:
                self.balance.release(load)
