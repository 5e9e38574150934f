"""The devices that a home has learnt, and the edits that its owner may make."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...golden.decision import UNKNOWN
from ...golden.errors import InputError
from ...golden.text import is_printable, without_joiners
from .clusters import Cluster, Role
from .device import MEETING_S, MOST_CLUSTERS, MOST_FORMER_IDS, Company, Counts, LearntDevice
from .signature import Signature
from .spread import GATE
from .stage_table import StageTable

MOST_UNNAMED, MOST_NAMED = 64, 64
MOST_NAME_CHARACTERS = 64

# As shares of the gate: how near a recording must be to match, and how much further if there is one example.
_MATCH_GATE, _SOLE_GATE = 0.62, 0.26


class DeviceSet:
    """Iterating gives the devices by rising id. Each edit checks its input first, and raises `InputError`.

    A tracker may be using the set: edit it between two of the tracker's calls. The tracker adds, merges and
    drops unnamed devices by itself, so look up an id that you kept with `find`.
    """

    def __init__(
        self,
        devices: Iterable[LearntDevice] = (),
        next_id: int = 1,
        watched_s: float = 0,
        recent_s: float = 0,
    ) -> None:
        self._devices = {each.id: each for each in sorted(devices, key=lambda each: each.id)}
        self.next_id = next_id
        self.watched_s = watched_s  # for how long trackers have watched the house, over all runs
        self.recent_s = recent_s  # the same, but it fades as the stages' recent uses do
        self._table: StageTable | None = None

    def __iter__(self) -> Iterator[LearntDevice]:
        return iter(list(self._devices.values()))

    def __len__(self) -> int:
        return len(self._devices)

    def __getitem__(self, device_id: int) -> LearntDevice:
        if device_id not in self._devices:
            merged = self.find(device_id)
            raise InputError(
                f"there is no device {device_id}" + (f"; it is now part of {merged.id}" if merged else "")
            )
        return self._devices[device_id]

    def find(self, device_id: int) -> LearntDevice | None:
        """The device with that id, or the one that it was merged into. None if it has been forgotten."""
        return self._devices.get(device_id) or next(
            (each for each in self._devices.values() if device_id in each.former_ids), None
        )

    def named(self, name: str) -> LearntDevice | None:
        """Neither case nor joiners count."""
        return next((each for each in self if each.name and folded(each.name) == folded(name)), None)

    def match(self, signature: Signature) -> LearntDevice | None:
        """The device that a load with positive watts is, or None if it is none of them."""
        entries, fit = self.table.entries, self.table.fit(signature)
        # Each of a device's examples covers a part of what it may draw, so each need not reach so far.
        examples = np.array(
            [sum(each.role is Role.TAUGHT for each in device.clusters) for device, _ in entries]
        )
        near = fit.distance <= GATE * (_MATCH_GATE + _SOLE_GATE / np.maximum(examples, 1))
        near &= ~self.table.inrush
        return entries[int(np.where(near, fit.log_density, -np.inf).argmax())][0] if near.any() else None

    def teach(
        self, name: str, signatures: Sequence[Signature], appliances: Sequence[str] = ()
    ) -> LearntDevice:
        """Adds examples to the device of that name, which is made if need be. `appliances` are their classes.

        An unnamed device that an example matches is the same thing, so it is merged in. If the name is new,
        that device takes it and keeps its id.
        """
        if not signatures:
            raise InputError("teaching a device takes at least one recording")
        device = self.named(name)
        name = self._checked_name(name, device)
        known = {found for each in signatures if (found := self.match(each)) and not found.name}
        for each in sorted(known, key=lambda each: each.id):
            device = self.merge(device.id, each.id) if device else each
        device = device or self._new()
        device.name = device.name or name
        for signature in signatures:
            # Examples are few and may be of different settings, so each stands alone while there is room.
            (device.add if len(device.clusters) < MOST_CLUSTERS else device.absorb)(
                Cluster.of(signature, Role.TAUGHT)
            )
        for signature, appliance in zip(signatures, appliances, strict=False):
            device.vote(appliance, signature.watts)
        self._table = None
        return device

    def rename(self, device_id: int, name: str) -> LearntDevice:
        device = self[device_id]
        device.name, self._table = self._checked_name(name, device), None
        return device

    def merge(self, kept_id: int, other_id: int) -> LearntDevice:
        """The first keeps its id and its name. If it has no name, it takes the other's."""
        kept, other = self[kept_id], self[other_id]
        if kept is other:
            raise InputError(f"device {kept_id} cannot be merged with itself")
        self._unite(kept, other, max)
        for cluster in other.clusters:
            kept.absorb(cluster)
        return kept

    def absorb(self, kept: LearntDevice, stray: LearntDevice) -> None:
        """For a device that was only another's use. Its id and its counts pass on, but not its signatures."""
        self._unite(kept, stray, operator.add)

    def forget(self, device_id: int) -> LearntDevice:
        """If it is still in the house, it will be learnt again under a new id."""
        device = self._devices.pop(self[device_id].id)
        for each in self._devices.values():
            each.company.pop(device_id, None)
        self._table = None
        return device

    def discover(self, signature: Signature, appliance: str = UNKNOWN) -> LearntDevice:
        """A new unnamed device. If there are too many, the one that has been of least use goes."""
        unnamed = [each for each in self if not each.name]
        if len(unnamed) >= MOST_UNNAMED:
            self.forget(min(unnamed, key=self._worth).id)
        device = self._new()
        device.add(Cluster.of(signature))
        device.vote(appliance, signature.watts)
        return device

    def learn(self, device: LearntDevice, cluster: Cluster, stage: Cluster | None = None) -> None:
        """Takes what is known to be of that device, and with `stage` of that one of its clusters."""
        if stage:
            device.clusters[device.clusters.index(stage)] = stage.joined(cluster)
        else:
            device.absorb(cluster)
        self._table = None

    def relearn(self, device: LearntDevice, clusters: Iterable[Cluster]) -> None:
        device.clusters, self._table = list(clusters), None

    def fade(self, share: float) -> None:
        """Keeps that share of what is known of how often each stage is used."""
        self.recent_s *= share
        for device in self:
            faded = [each.with_usage(recent=each.usage.recent * share) for each in device.clusters]
            self.relearn(device, faded)

    @property
    def table(self) -> StageTable:
        self._table = self._table or StageTable(self)
        return self._table

    def _unite(self, kept: LearntDevice, other: LearntDevice, combine: Callable[[Any, Any], Any]) -> None:
        """Counts add up over separate uses, but not over stages that share their episodes."""
        for device in self:
            if device is not kept and (company := device.company.get(other.id)):
                device.company[kept.id] = _in_company(
                    company, device.company.get(kept.id, Company()), combine
                )
        for host, company in other.company.items():
            if host != kept.id:
                kept.company[host] = _in_company(company, kept.company.get(host, Company()), combine)
        for appliance, weight in other.classes.items():
            kept.vote(appliance, weight)
        first, second = kept.habits, other.habits
        kept.habits = replace(
            _combined(first, second, combine),
            runs=first.runs + second.runs,
            joules=first.joules + second.joules,
            first_used_s=min(first.first_used_s, second.first_used_s),
            last_used_s=max(first.last_used_s, second.last_used_s) if second.runs else first.last_used_s,
        )
        self.forget(other.id)
        kept.name = kept.name or other.name
        kept.former_ids = [*other.former_ids, *kept.former_ids, other.id][-MOST_FORMER_IDS:]

    def _new(self) -> LearntDevice:
        device = self._devices[self.next_id] = LearntDevice(self.next_id)
        device.habits.first_used_s = device.habits.last_used_s = self.watched_s
        self.next_id, self._table = self.next_id + 1, None
        return device

    def _worth(self, device: LearntDevice) -> float:
        return (device.habits.runs + 0.1) / (self.watched_s - device.habits.last_used_s + 1)

    def _checked_name(self, name: str, device: LearntDevice | None) -> str:
        name = name.strip()
        if not is_name(name):
            raise InputError(
                f"a device's name has 1 to {MOST_NAME_CHARACTERS} printable characters, "
                f"and is not a number, which would read as an id: {name[:80]!r}"
            )
        if (holder := self.named(name)) and holder is not device:
            raise InputError(
                f"device {holder.id} is already called {holder.name!r}; merge them if they are one"
            )
        if not (device and device.name) and sum(bool(each.name) for each in self) >= MOST_NAMED:
            raise InputError(f"at most {MOST_NAMED} devices can have names; forget one first")
        return name


def _combined(first: Counts, second: Counts, combine: Callable[[Any, Any], Any]) -> Counts:
    return type(first)(*map(combine, vars(first).values(), vars(second).values()))


def _in_company(first: Company, second: Company, combine: Callable[[Any, Any], Any]) -> Company:
    company = replace(_combined(first, second, combine), met_s=max(first.met_s, second.met_s))
    if abs(first.met_s - second.met_s) < MEETING_S and company.meetings > max(
        first.meetings, second.meetings
    ):
        company.meetings -= 1  # both have counted the last one
    return company


def is_name(name: str) -> bool:
    visible = folded(name)
    return (
        len(name) <= MOST_NAME_CHARACTERS and is_printable(name) and bool(visible) and not visible.isdecimal()
    )


def folded(name: str) -> str:
    """Names that give the same text here are one name."""
    return without_joiners(name).strip().casefold()
