"""Following a house: whose each step is, what runs now, and what each device has used."""

import math
from collections import defaultdict, deque
from dataclasses import dataclass, replace

from ...golden.decision import UNKNOWN
from .device_set import DeviceSet
from .household import Household
from .signature import Signature
from .switchboard import Attribution

KEPT_RUNS = 2_000
READING_S = 5.5  # the usual time between two readings of the house

_PROMPT_S = 1.5  # the time after an event or a surprise
_STEADY_S, _STEADY_WATTS = 40.0, 5.0  # while the power keeps within this, readings may be that far apart
_BRIDGED_S = 300.0  # after a shorter gap, the balance shows what has switched
_KEPT_LEVELS = 64  # more than ever wait for `joules`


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
        self._household = Household(DeviceSet() if devices is None else devices)
        self._settled_s = self._read_s = -math.inf
        self._read_watts = math.inf
        self._levels: deque[tuple[float, dict[int, float]]] = deque([(-math.inf, {})], _KEPT_LEVELS)
        self._open_runs: dict[int, DeviceRun] = {}
        self._runs: deque[DeviceRun] = deque(maxlen=KEPT_RUNS)

    @property
    def devices(self) -> DeviceSet:
        return self._household.activity.devices

    @devices.setter
    def devices(self, devices: DeviceSet) -> None:
        self._household.activity.devices = devices

    def switch(
        self,
        time_s: float,
        settled_s: float,
        step: Signature,
        appliance: str = UNKNOWN,
        phases: tuple[int, ...] = (),
    ) -> Attribution:
        """Takes a step that began at `time_s`, and was measured in the window that ended at `settled_s`.

        A step down has negative watts. A step up that fits no device makes a new one.
        """
        self._advance(time_s)
        self._settled_s = settled_s
        attribution = self._household.switch(step, settled_s - time_s, appliance, phases)
        self._record()
        return attribution

    def wants(self, time_s: float, watts: float) -> bool:
        """Whether `observe` would use the window that ended then, in which the house drew `watts`."""
        if self._household.is_surprised or self._read_s < self._settled_s:
            wait_s = _PROMPT_S
        else:
            wait_s = _STEADY_S if abs(watts - self._read_watts) < _STEADY_WATTS else READING_S
        return time_s > self._settled_s and time_s - self._read_s >= wait_s

    def observe(self, time_s: float, house: Signature) -> None:
        """Holds the running devices against the whole house, in a window without an event that ended then."""
        if self.wants(time_s, house.watts):
            self._advance(time_s)
            self._household.observe(house, min(time_s - self._read_s, 2 * _STEADY_S))
            self._read_s, self._read_watts = time_s, house.watts
            self._record()

    def resume(self, lost_s: float, time_s: float) -> None:
        """After a gap from `lost_s` until `time_s`. Over a long one, nobody knows what has kept running."""
        self._advance(lost_s)
        if time_s - lost_s > _BRIDGED_S:
            self._household.restart(time_s)
            self._settled_s = time_s
            self._record(lost_s)

    def finish(self) -> None:
        """When the watch ends: learns from the loads that have stopped, without waiting for them to go on."""
        self._household.activity.follow_owner()
        self._household.board.end_pauses()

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
        """The load that never switches off, which is no device's. None for a minute or so at first."""
        return self._household.base.always_on_watts

    @property
    def runs(self) -> list[DeviceRun]:
        """The latest KEPT_RUNS that have ended, and then those that have not, under their present ids."""
        return [
            replace(run, device=device.id)
            for run in (*self._runs, *self._open_runs.values())
            if (device := self.devices.find(run.device))
        ]

    def _advance(self, time_s: float) -> None:
        seconds = max(time_s - self._household.activity.time_s, 0)
        self._household.advance(time_s)
        for device_id, run in self._open_runs.items():
            self._open_runs[device_id] = replace(
                run, joules=run.joules + self._levels[-1][1][device_id] * seconds
            )

    def _record(self, time_s: float | None = None) -> None:
        time_s, watts = (
            self._household.activity.time_s if time_s is None else time_s,
            defaultdict[int, float](float),
        )
        phase_error = self._household.activity.phase_error
        for load in self._household.board.balance.loads:
            if load.on:
                watts[load.device] += max(load.watts + phase_error * float(load.powers[1]), 0)
        self._levels.append((time_s, dict(watts)))
        for device_id in self._open_runs.keys() - watts.keys():
            self._runs.append(replace(self._open_runs.pop(device_id), end_s=time_s))
        for device_id in watts.keys() - self._open_runs.keys():
            self._open_runs[device_id] = DeviceRun(device_id, time_s, None, 0.0)

    def _by_present_id(self, watts: dict[int, float]) -> dict[int, float]:
        present: dict[int, float] = defaultdict(float)
        for device_id, each in watts.items():
            if device := self.devices.find(device_id):
                present[device.id] += each
        return dict(present)
