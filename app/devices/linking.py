"""Finding out that two devices are one: the stages of an appliance, or one load that was learnt twice."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np

from .activity import Episodes
from .balance import RunningLoad
from .clusters import Cluster, ClusterTable, Role
from .device import Company, LearntDevice
from .device_set import DeviceSet
from .signature import Signature
from .spread import ROUGH_VARIANCES, change_variances, fit, is_distinctive, is_element

TOGETHER_S = 30.0  # loads that start within this time of each other may well stop together

_JOINT_STOPS = 3
_MOSTLY, _OFTEN = 0.75, 0.5  # shares of a device's runs or episodes
_CHANCE = 0.005  # of two devices' meetings, below which they are no coincidence
_HOST_SHARE = 0.25  # a device that is in use for more of the time runs no programme
_TRIAL_EPISODES = 3  # a host has shown its heater by then, if it has one
_LEAST_WATCHED_S = 3600.0
_LEAST_HOST_WATTS = 25.0


@dataclass(frozen=True, eq=False)
class Linker:
    """Keeps count of the company that devices keep, and merges them on that evidence.

    It never merges two named devices.
    """

    devices: DeviceSet
    episodes: Episodes
    time_s: float

    def may_start(self, device: LearntDevice, role: Role, step: Signature) -> bool:
        """Whether the company is right for an element that has the size of one of the device's.

        A kettle's element and a dishwasher's may be the same size, but the dishwasher's only heats while its
        pump runs. So an element that has only been seen with a host needs that host. And one that starts
        beside a possible host, which is too new to have shown its own heater, is kept apart for now.
        """
        if role is Role.DEPENDENT:
            return self._is_at_work(device)
        if device.name or not is_element(step.features()) or not device.is_element:
            return True
        if hosts := self._hosts_of(device):
            return any(map(self._is_at_work, hosts))
        return self._is_at_work(device) or not any(map(self._awaits_heater, self.episodes))

    def started(self, device: LearntDevice, running: set[int], *, new_episode: bool) -> None:
        for host, episode in list(self.episodes.items()):
            if host is device or not episode.is_at_work(self.time_s):
                continue
            company = device.company.setdefault(host.id, Company())
            company.hosted += new_episode
            company.host_episodes += device.id not in episode.guests
            company.overlaps += host.id in running
            episode.guests.add(device.id)
        for host in self._hosts_of(device, proven=True)[:1]:
            if device.is_element and not (device.name and host.name):
                device.clusters = [replace(each, role=Role.DEPENDENT) for each in device.clusters]
            self.merge(host, device)

    def stopped_together(self, loads: Sequence[RunningLoad]) -> None:
        for first, second in permutations(loads, 2):
            earlier, later = self.devices.find(first.device), self.devices.find(second.device)
            if (
                earlier
                and later
                and earlier is not later
                and 0 <= second.started_s - first.started_s < TOGETHER_S
            ):
                company = later.company.setdefault(earlier.id, Company())
                company.joint_stops += 1
                if company.joint_stops >= max(
                    _JOINT_STOPS, _OFTEN * max(earlier.habits.episodes, later.habits.episodes)
                ):
                    self.merge(earlier, later)

    def gather_levels(self, device: LearntDevice, step: Signature) -> None:
        """A load that runs at many levels is first taken for several, which have one shape and take turns."""
        features = step.features()
        if is_element(features):
            return
        variances = change_variances(features) + (1 / step.size) ** 2
        kin: dict[LearntDevice, list[float]] = {}
        for other, episode in self.episodes.items():
            for time_s, start in episode.starts:
                if self.time_s - time_s < 4 * TOGETHER_S and fit(start - features, variances).distance < 9:
                    kin.setdefault(other, []).append(start[0])
        sizes = np.sort([size for own in kin.values() for size in own])
        if self.is_frequent(device):
            return
        varied = is_distinctive(features) and np.count_nonzero(np.diff(sizes) > 0.15) >= 2
        if not varied and not any(self.episodes[each].is_changing(self.time_s) for each in (device, *kin)):
            return

        def belongs(each: LearntDevice) -> bool:
            variable = each.is_variable and np.isfinite(
                ClusterTable([each.changes]).fit(step, (1 / step.size) ** 2).scores[0]
            )
            return not self.is_frequent(each) and (
                each.habits.episodes == 1 or variable or len(kin.get(each, ())) >= 4
            )

        if not belongs(device):
            return
        if varied:
            change = Cluster.of(step, Role.CHANGES)
            device.changes = device.changes.joined(change) if device.changes else change
            self.episodes[device].count_change(self.time_s)
        for other in self.devices:
            if other is device:
                continue
            if other in kin:
                alike = belongs(other)
            else:
                alike = (
                    device.is_variable
                    and other.is_variable
                    and is_distinctive(features)
                    and not self.is_frequent(other)
                    and ClusterTable([other.changes]).fit(device.changes.centre).distance[0] < 3
                )
            if alike:
                self.merge(device, other)
                return

    def is_frequent(self, device: LearntDevice) -> bool:
        episodes = device.habits.episodes
        return episodes >= 4 and episodes > self.devices.watched_s / (4 * 3600)

    def absorb_stray(self, device: LearntDevice, run: Sequence[Signature], seconds: float) -> bool:
        """A new device's brief run, among the steps of a variable one and of about their shape, was its."""
        if device.name:
            return False
        best = None
        for other in self.devices:
            if other is device:
                continue
            episode = self.episodes.get(other)
            busy = (
                episode
                and len(episode.starts) >= 3
                and self.time_s - episode.starts[-3][0] < 600 + seconds
                and self.devices.watched_s > 3600
            )
            frequent = self.is_frequent(other) and not device.is_element
            for step in run:
                features = step.features()
                distances = []
                if busy and other.is_variable and seconds < 60 and not is_element(features):
                    distances.append(fit(features - other.changes.features, ROUGH_VARIANCES).distance)
                if (busy and seconds < 2 * other.habits.longest_s + 10) or (
                    frequent and not self._have_overlapped(device, other)
                ):
                    for cluster in other.clusters:
                        if cluster.count >= 3 and cluster.role is not Role.INRUSH:
                            distances.append(
                                fit(features - cluster.features, cluster.posterior[2] * 4).distance
                            )
                if distances and min(distances) < (best[0] if best else 16):
                    best = min(distances), other
        if best:
            self.devices.absorb(best[1].id, device.id)
        return bool(best)

    def merge_duplicate(self, device: LearntDevice, run: Sequence[Signature]) -> None:
        """After a run with these signatures, which fit another device that has never run beside this one."""
        if device.is_variable and not self.is_frequent(device):
            return
        main = _main(device)
        for other in self.devices:
            if (
                other is device
                or not other.established
                or (other.is_variable and not self.is_frequent(other))
            ):
                continue
            theirs = _main(other)
            overlaps = sum(
                one.company.get(two.id, Company()).overlaps for one, two in permutations((device, other))
            )
            expected = device.habits.episodes * self._share(other) + other.habits.episodes * self._share(
                device
            )
            difference = main.features - theirs.features
            if abs(difference[0]) > 0.4:
                continue
            distance = min(
                ClusterTable([theirs]).fit(main.centre).distance[0],
                ClusterTable([main]).fit(theirs.centre).distance[0],
            )
            if is_element(main.features):
                ratio = (device.habits.longest_s + 30) / (other.habits.longest_s + 30)
                same = (
                    not overlaps
                    and distance < 5
                    and 0.4 < ratio < 2.5
                    and device.is_element
                    and other.is_element
                    and not (self._hosts_of(device) or self._hosts_of(other))
                )
            else:
                exclusive = expected > 5 and overlaps < expected / 6 and self.devices.watched_s > 3600
                ratio = (device.habits.longest_s + 30) / (other.habits.longest_s + 30)
                if not is_distinctive(main.features) and not 0.4 < ratio < 2.5:
                    continue
                same = (not overlaps and distance < 7) or (
                    exclusive and fit(difference, 4 * ROUGH_VARIANCES).distance < 9
                )
            if same:
                self.merge(device, other)
                return

    def tidy(self) -> None:
        for device in self.devices:
            habits = device.habits
            if (
                device.name
                or habits.episodes > 2
                or self.devices.watched_s - habits.last_used_s < 6 * 3600
                or device in self.episodes
            ):
                continue
            main, best = _main(device), None
            for other in self.devices:
                if (
                    other is device
                    or other.habits.episodes < 2 * habits.episodes + (not other.is_variable)
                    or (other.habits.runs < 2 * habits.runs and not other.is_variable)
                ):
                    continue
                if habits.longest_s > 2 * other.habits.longest_s + 30:
                    continue
                clusters = [
                    each
                    for each in other.clusters
                    if each.count >= 2
                    and each.role is Role.STAGE
                    and not self._have_overlapped(device, other)
                ]
                for cluster in clusters:
                    distance = fit(main.features - cluster.features, cluster.posterior[2] * 2).distance
                    if distance < (best[0] if best else 16):
                        best = distance, other
                if (
                    other.is_variable
                    and not is_element(main.features)
                    and device.company.get(other.id, Company()).hosted >= habits.episodes
                ):
                    distance = fit(main.features - other.changes.features, ROUGH_VARIANCES).distance
                    if distance < (best[0] if best else 16):
                        best = distance, other
            if best and not (device.is_element and habits.runs > 1):
                self.devices.absorb(best[1].id, device.id)
            elif habits.runs <= 1 and habits.longest_s < 60 and not device.is_variable:
                self.devices.forget(device.id)

    def merge(self, first: LearntDevice, second: LearntDevice) -> None:
        """The named one keeps its id, or else the older."""
        if not (first.name and second.name):
            kept, other = sorted([first, second], key=lambda each: (not each.name, each.id))
            self.devices.merge(kept.id, other.id)

    def _hosts_of(self, device: LearntDevice, *, proven: bool = False) -> list[LearntDevice]:
        """The devices that it has mostly been seen with, and seldom without."""
        hosts = []
        for host_id, company in device.company.items():
            if company.hosted < _MOSTLY * device.habits.episodes or not self._is_host(
                host := self.devices[host_id]
            ):
                continue
            usual = company.host_episodes >= (0.3 if host.is_variable else _OFTEN) * host.habits.episodes
            chance = self._share(host) ** company.host_episodes
            if (
                (chance < _CHANCE and company.host_episodes >= (2 if usual and host.is_variable else 3))
                if proven
                else usual
            ):
                hosts.append(host)
        return hosts

    def _awaits_heater(self, host: LearntDevice) -> bool:
        return (
            host.habits.episodes <= _TRIAL_EPISODES
            and self._is_at_work(host)
            and self._is_host(host)
            and host.watts >= _LEAST_HOST_WATTS
            and not any(is_element(each.features) for each in host.clusters)
            and not any(each.is_element and host in self._hosts_of(each) for each in self.devices)
        )

    def _is_host(self, device: LearntDevice) -> bool:
        watched = self.devices.watched_s > _LEAST_WATCHED_S
        return (
            watched
            and self._share(device) < _HOST_SHARE
            and not device.is_element
            and not self.is_frequent(device)
        )

    def _share(self, device: LearntDevice) -> float:
        return device.habits.active_s / self.devices.watched_s

    def _is_at_work(self, device: LearntDevice) -> bool:
        return device in self.episodes and self.episodes[device].is_at_work(self.time_s)

    @staticmethod
    def _have_overlapped(first: LearntDevice, second: LearntDevice) -> bool:
        pairs = ((first, second), (second, first))
        return any(one.company.get(other.id, Company()).overlaps for one, other in pairs)


def _main(device: LearntDevice) -> Cluster:
    return max(device.clusters, key=lambda each: (each.role is not Role.INRUSH, each.count))
