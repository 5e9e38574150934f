"""The devices that a home has learnt, and the edits that its owner may make."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple

import numpy as np

from ...golden.decision import UNKNOWN
from ...golden.errors import InputError
from ...golden.text import is_printable, without_joiners
from .clusters import Cluster, ClusterTable, Role
from .device import MOST_CLUSTERS, MOST_FORMER_IDS, Counts, LearntDevice
from .signature import Floats, Signature
from .spread import GATE, Fit

MOST_UNNAMED, MOST_NAMED = 64, 64
MOST_NAME_CHARACTERS = 64

# As shares of the gate: how near a recording must be to match, and how much further if there is one example.
_MATCH_GATE, _SOLE_GATE = 0.62, 0.26


class DeviceSet:
    """Iterating gives the devices by rising id. Each edit checks its input first, and raises `InputError`.

    A tracker may be using the set: edit it between two of the tracker's calls. The tracker adds, merges and
    drops unnamed devices by itself, so look up an id that you kept with `find`.
    """

    def __init__(self, devices: Iterable[LearntDevice] = (), next_id: int = 1, watched_s: float = 0) -> None:
        self._devices = {each.id: each for each in sorted(devices, key=lambda each: each.id)}
        self.next_id = next_id
        self.watched_s = watched_s  # for how long trackers have watched the house, over all runs
        self._table: tuple[list[tuple[LearntDevice, Cluster]], ClusterTable] | None = None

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
        entries, fit = self.fit(signature)
        # Each of a device's examples covers a part of what it may draw, so each need not reach so far.
        examples = np.array(
            [sum(each.role is Role.TAUGHT for each in device.clusters) for device, _ in entries]
        )
        near = fit.distance <= GATE * (_MATCH_GATE + _SOLE_GATE / np.maximum(examples, 1))
        near &= np.array([cluster.role is not Role.INRUSH for _, cluster in entries], bool)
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
        device.name = self._checked_name(name, device)
        return device

    def merge(self, kept_id: int, other_id: int) -> LearntDevice:
        """The first keeps its id and its name. If it has no name, it takes the other's."""
        kept, other = self[kept_id], self[other_id]
        if kept is other:
            raise InputError(f"device {kept_id} cannot be merged with itself")
        self.absorb(kept_id, other_id)
        kept.name = kept.name or other.name
        for host, company in other.company.items():
            if host != kept_id:
                kept.company[host] = _larger(company, kept.company.get(host, company))
        for cluster in other.clusters:
            kept.absorb(cluster)
        if other.changes:
            kept.changes = kept.changes.joined(other.changes) if kept.changes else other.changes
        for appliance, weight in other.classes.items():
            kept.vote(appliance, weight)
        kept.habits = _larger(kept.habits, other.habits)
        return kept

    def absorb(self, kept_id: int, stray_id: int) -> None:
        """For a device that was only another's spoilt step: its id passes on, and its signatures do not."""
        kept = self[kept_id]
        for device in self:
            # Whatever kept the stray company has kept this one's.
            if (company := device.company.get(stray_id)) and device is not kept:
                device.company[kept_id] = _larger(company, device.company.get(kept_id, company))
        stray = self.forget(stray_id)
        kept.former_ids = [*stray.former_ids, *kept.former_ids, stray.id][-MOST_FORMER_IDS:]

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

    def learn(self, device: LearntDevice, signature: Signature, role: Role = Role.STAGE) -> None:
        """Takes a signature that is known to be of that device."""
        device.absorb(Cluster.of(signature, role))
        self._table = None

    def relearn(self, device: LearntDevice, signature: Signature) -> LearntDevice:
        """For a new device whose first step has turned out to be only its inrush."""
        device.clusters = []
        self.learn(device, signature)
        return device

    def fit(
        self, signature: Signature, noise: Floats | float = 0.0
    ) -> tuple[list[tuple[LearntDevice, Cluster]], Fit]:
        """Every cluster with its device, and how the signature fits each."""
        if self._table is None:
            entries = [(device, cluster) for device in self for cluster in device.clusters]
            self._table = entries, ClusterTable([cluster for _, cluster in entries])
        return self._table[0], self._table[1].fit(signature, noise)

    def _new(self) -> LearntDevice:
        device = self._devices[self.next_id] = LearntDevice(self.next_id)
        device.habits.last_used_s = self.watched_s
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


def _larger(first: Counts, second: Counts) -> Counts:
    """The stages of one appliance share their episodes, so their counts do not add up."""
    return type(first)(*map(max, astuple(first), astuple(second)))


def is_name(name: str) -> bool:
    visible = folded(name)
    return (
        len(name) <= MOST_NAME_CHARACTERS and is_printable(name) and bool(visible) and not visible.isdecimal()
    )


def folded(name: str) -> str:
    """Names that give the same text here are one name."""
    return without_joiners(name).strip().casefold()
