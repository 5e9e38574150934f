"""Following a house: whose each step is, what runs now, and what each device has used."""

import math
from collections import defaultdict, deque
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...golden.decision import UNKNOWN
from .activity import EPISODE_PAUSE_S, Episode, Episodes
from .always_on import AlwaysOn
from .balance import Balance, RunningLoad
from .clusters import Cluster
from .device import LearntDevice
from .device_set import DeviceSet
from .explanations import Explainer, Explanation
from .signature import COMPONENTS, Signature

KEPT_RUNS = 2_000
MOST_LOADS = 24
READING_S = 5.5  # the least time between two readings of the house

_KEPT_LEVELS = 64  # more than ever wait for `joules`
_LEAST_WATTS = 10.0  # a load that has fallen below this has stopped
_NOISE_VA, _NOISE_MEMORY_S = 0.7, 60.0


class Attribution(NamedTuple):
    """Whose a step is."""

    device: LearntDevice | None  # None for a step down that fits nothing known
    appliance: str  # the step's class; for a step down, that of the step up which it ends


@dataclass(frozen=True)
class DeviceRun:
    """A time in which a device drew power, in any of its stages."""

    device: int
    start_s: float
    end_s: float | None  # None while it runs
    joules: float


class DeviceTracker:
    """Learns into `devices`. Its memory, and its time for each call, do not grow with time.

    Times are seconds on any one clock. Give it each event at once, with `switch`. Give it the other windows
    with `observe`, late enough for every event that began in them to have been given.

    Between two calls `devices` may be edited, or be replaced by a set with the same ids. A new tracker on
    stored devices knows them all, but takes what is already running for part of the base load.
    """

    def __init__(self, devices: DeviceSet | None = None) -> None:
        self.devices = DeviceSet() if devices is None else devices
        self._balance, self._always_on = Balance(), AlwaysOn()
        self._episodes: Episodes = {}
        self._noise = np.full(COMPONENTS, _NOISE_VA**2)
        self._unexplained = np.zeros(COMPONENTS)
        self._time_s = self._settled_s = self._read_s = -math.inf
        self._levels: deque[tuple[float, dict[int, float]]] = deque([(-math.inf, {})], _KEPT_LEVELS)
        self._open_runs: dict[int, DeviceRun] = {}
        self._runs: deque[DeviceRun] = deque(maxlen=KEPT_RUNS)

    def switch(
        self, time_s: float, settled_s: float, step: Signature, appliance: str = UNKNOWN
    ) -> Attribution:
        """Takes a step that began at `time_s`, and was measured in the window that ended at `settled_s`.

        A step down has negative watts. A step up that fits no device makes a new one.
        """
        self._advance(time_s, step.volts)
        self._settled_s = settled_s
        attribution = self._apply(self._explain(step), step, appliance)
        self._record()
        return attribution

    def wants(self, time_s: float) -> bool:
        """Whether `observe` would use the window that ends then. It needs only one in several seconds."""
        return time_s > self._settled_s and time_s >= self._read_s + READING_S

    def observe(self, time_s: float, house: Signature) -> None:
        """Holds the running devices against the whole house, in a window without an event that ended then."""
        if not self.wants(time_s):
            return
        seconds = min(time_s - self._read_s, 60) if self._balance.known else READING_S
        self._advance(time_s, house.volts)
        self._read_s = time_s
        surprise = self._balance.observe(house, time_s, seconds, self._noise)
        if surprise is not None:
            self._unexplained += surprise
        elif self._unexplained.any():
            self._mend(Signature(house.volts, self._unexplained))
            self._unexplained = np.zeros(COMPONENTS)
        for load in [each for each in self._balance.loads if each.watts < _LEAST_WATTS / 2]:
            self._balance.release(load)
        self._always_on.add(float(self._balance.base[0]), seconds)
        self._record()

    def interrupt(self, time_s: float) -> None:
        """Ends every run, for when nothing is known of the house from then on: a long gap, or the end."""
        self._advance(time_s, 0)
        self._balance, self._unexplained = Balance(), np.zeros(COMPONENTS)
        self._record()
        self._time_s = self._read_s = -math.inf

    def joules(self, start_s: float, end_s: float) -> dict[int, float]:
        """What each device drew in that time, by its present id. Ask for the intervals in their order.

        This is consumption: with solar panels, it may add up to more than the house imported.
        """
        while len(self._levels) > 1 and self._levels[1][0] <= start_s:
            self._levels.popleft()
        joules: dict[int, float] = defaultdict(float)
        for since_s, watts in reversed(self._levels):
            if (seconds := end_s - max(since_s, start_s)) > 0:
                for device_id, each in self._by_present_id(watts).items():
                    joules[device_id] += each * seconds
                end_s -= seconds
        return dict(joules)

    @property
    def running(self) -> dict[int, float]:
        """The watts of each device that runs now, by its id."""
        return self._by_present_id(self._levels[-1][1])

    @property
    def always_on_watts(self) -> float | None:
        """The load that never switches off, which is no device's. None before the first `observe`."""
        return self._always_on.watts

    @property
    def runs(self) -> list[DeviceRun]:
        """The latest KEPT_RUNS that have ended, and then those that have not, under their present ids."""
        return [
            replace(run, device=device.id)
            for run in (*self._runs, *self._open_runs.values())
            if (device := self.devices.find(run.device))
        ]

    def _explain(self, step: Signature) -> Explanation:
        return Explainer(self.devices, self._balance, self._episodes, self._time_s, step, self._noise).best()

    def _apply(self, explanation: Explanation, step: Signature, appliance: str) -> Attribution:
        devices, balance = self.devices, self._balance
        if explanation.changed:
            return self._change(explanation.changed, explanation.reduced, step, appliance)
        started = explanation.started
        if step.watts > 0 and not started:
            started = ((devices.discover(step, appliance), step),)
        elif not started and not explanation.stopped:
            balance.shift_base(step.powers, for_good=True)
            return Attribution(explanation.unseen, appliance)

        balance.stop(explanation.stopped, None if started else -step.powers, self._noise)
        for load in explanation.stopped:
            device = devices[load.device]
            device.habits.runs += 1
            if not load.changing:
                devices.learn(device, load.start)
        for device, signature in started:
            self._start(device, signature, appliance)
        if step.watts > 0:
            started[0][0].vote(appliance, step.watts)
            return Attribution(started[0][0], appliance)
        load = max(explanation.stopped, key=lambda each: each.watts)
        devices[load.device].vote(appliance, -step.watts)
        return Attribution(devices[load.device], appliance if load.appliance == UNKNOWN else load.appliance)

    def _start(self, device: LearntDevice, step: Signature, appliance: str) -> RunningLoad:
        if len(self._balance.loads) == MOST_LOADS:
            self._balance.release(self._balance.loads[0])
        load = RunningLoad(device.id, appliance, step, self._time_s, self._time_s, step.watts)
        self._balance.start(load, self._noise)
        if device not in self._episodes:
            self._episodes[device] = Episode(self._time_s, self._time_s)
            device.habits.episodes += 1
        return load

    def _change(
        self, device: LearntDevice, loads: tuple[RunningLoad, ...], step: Signature, appliance: str
    ) -> Attribution:
        change = Cluster.of(step if step.watts > 0 else -step, of_changes=True)
        device.changes = device.changes.joined(change) if device.changes else change
        episode = self._episodes[device]
        episode.count_change(self._time_s)
        if loads:
            load, *others = loads
            for other in others:
                self._balance.fuse(load, other)
            self._balance.change(load, step.powers, self._noise)
            load.changed_s, load.changing = self._time_s, episode.is_changing(self._time_s)
            if load.watts < _LEAST_WATTS:
                self._balance.release(load)
        elif step.watts > 0:
            self._start(device, step, appliance).changing = True
        else:
            self._balance.shift_base(step.powers, for_good=True)
        return Attribution(device, appliance)

    def _mend(self, step: Signature) -> None:
        if step.watts < -_LEAST_WATTS and (explanation := self._explain(step)).stopped:
            self._balance.shift_base(-step.powers)
            self._apply(explanation, step, UNKNOWN)

    def _advance(self, time_s: float, volts: float) -> None:
        """Moves the clock on, and takes up any edits of the devices."""
        seconds = max(time_s - self._time_s, 0) if self._time_s > -math.inf else 0.0
        self._time_s = max(time_s, self._time_s)
        self.devices.watched_s += seconds
        if volts:
            self._balance.follow_voltage(volts)
        self._episodes = {
            device: episode
            for former, episode in self._episodes.items()
            if (device := self.devices.find(former.id))
        }
        for load in list(self._balance.loads):
            if device := self.devices.find(load.device):
                load.device, self._episodes[device].busy_s = device.id, self._time_s
            else:
                self._balance.release(load)
        for device, episode in list(self._episodes.items()):
            device.habits.active_s += seconds
            device.habits.last_used_s = self.devices.watched_s
            if self._time_s - episode.busy_s > EPISODE_PAUSE_S:
                del self._episodes[device]
        watts = self._levels[-1][1]
        for device_id, run in self._open_runs.items():
            self._open_runs[device_id] = replace(run, joules=run.joules + watts[device_id] * seconds)

    def _record(self) -> None:
        watts: dict[int, float] = defaultdict(float)
        for load in self._balance.loads:
            watts[load.device] += load.watts
        self._levels.append((self._time_s, dict(watts)))
        for device_id in self._open_runs.keys() - watts.keys():
            self._runs.append(replace(self._open_runs.pop(device_id), end_s=self._time_s))
        for device_id in watts.keys() - self._open_runs.keys():
            self._open_runs[device_id] = DeviceRun(device_id, self._time_s, None, 0.0)

    def _by_present_id(self, watts: dict[int, float]) -> dict[int, float]:
        present: dict[int, float] = defaultdict(float)
        for device_id, each in watts.items():
            if device := self.devices.find(device_id):
                present[device.id] += each
        return dict(present)
