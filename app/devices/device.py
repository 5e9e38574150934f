"""One learnt device."""

from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from ...golden.decision import UNKNOWN
from .clusters import Cluster, ClusterTable, Role

MOST_CLUSTERS = 8
MOST_CLASSES = 8
MOST_FORMER_IDS = 128
MEETING_S = 3600.0  # uses within this time of each other are one piece of evidence

_TAUGHT_WORTH = 3  # signatures more, that a taught example counts for when one cluster must go


@dataclass
class Habits:
    """How a device has been used. An episode is a spell of uses with only short pauses between them."""

    starts: int = 0
    runs: int = 0  # uses that have ended
    clear_runs: int = 0  # those that surely were a load's
    episodes: int = 0
    active_s: float = 0.0  # within episodes
    joules: float = 0.0
    first_used_s: float = 0.0  # on the clock of `DeviceSet.watched_s`
    last_used_s: float = 0.0


@dataclass
class Company:
    """How often a device has been seen together with one other."""

    hosted: int = 0  # its uses that met the other at work
    meetings: int = 0  # those of them that were MEETING_S or more after the one before
    met_s: float = 0.0  # the last of them
    overlaps: int = 0  # its uses that began while the other was running
    joint_starts: int = 0  # its starts that followed the other's within seconds
    joint_stops: int = 0  # runs that began within seconds of the other's, and ended in the same step


Counts = TypeVar("Counts", Habits, Company)


@dataclass(eq=False)
class LearntDevice:
    """Read it freely, but change it only through its `DeviceSet`."""

    id: int  # from 1, and never used again
    name: str | None = None
    clusters: list[Cluster] = field(default_factory=list)  # one for each of its stages or levels
    classes: dict[str, float] = field(default_factory=dict)  # the classifier's votes, weighted by watts
    former_ids: list[int] = field(default_factory=list)  # of the latest devices that were merged into it
    habits: Habits = field(default_factory=Habits)
    company: dict[int, Company] = field(default_factory=dict)  # by the other's id

    @property
    def appliance(self) -> str:
        """The class that most of its steps got: a first guess at what it is."""
        return max(self.classes, key=self.classes.__getitem__, default=UNKNOWN)

    @property
    def watts(self) -> float:
        """Of its largest stage, leaving out those that are seldom seen."""
        stages = self.stages
        often = min(max(each.count for each in stages) / 2, 3)
        return max(each.centre.watts for each in stages if each.count >= often)

    @property
    def stages(self) -> list[Cluster]:
        return [each for each in self.clusters if each.role is not Role.INRUSH] or self.clusters

    @property
    def has_element(self) -> bool:
        return any(each.is_element for each in self.stages)

    @property
    def label(self) -> str | int:
        """What results call it: its name, or else its id."""
        return self.name or self.id

    @property
    def title(self) -> str:
        """For display: its name, or else such as "Heater 2, 1.9 kW", where 2 is its id."""
        kind = "Device" if self.appliance == UNKNOWN else self.appliance
        size = f"{self.watts / 1000:.1f} kW" if round(self.watts) >= 1000 else f"{self.watts:.0f} W"
        return self.name or f"{kind} {self.id}, {size}"

    def absorb(self, cluster: Cluster) -> None:
        """Joins `cluster` to the one that it fits, or else keeps it as another stage."""
        scores = ClusterTable(self.clusters).fit(cluster.centre).scores
        scores[[not _is_one_kind(each.role, cluster.role) for each in self.clusters]] = -np.inf
        if np.isfinite(scores).any():
            best = int(scores.argmax())
            self.clusters[best] = self.clusters[best].joined(cluster)
        else:
            self.add(cluster)

    def add(self, cluster: Cluster) -> None:
        """If there is no room, the cluster with the fewest signatures goes, and of several the oldest."""
        if len(self.clusters) == MOST_CLUSTERS:
            self.clusters.remove(min(self.clusters, key=_worth))
        self.clusters.append(cluster)

    def vote(self, appliance: str, weight: float) -> None:
        if appliance != UNKNOWN and weight > 0:  # a share of a confused step may come out below zero
            self.classes[appliance] = self.classes.get(appliance, 0.0) + weight
        if len(self.classes) > MOST_CLASSES:
            del self.classes[min(self.classes, key=self.classes.__getitem__)]


def _worth(cluster: Cluster) -> float:
    return cluster.count + _TAUGHT_WORTH * (cluster.role is Role.TAUGHT)


def _is_one_kind(first: Role, second: Role) -> bool:
    return first is second or {first, second} == {Role.STAGE, Role.TAUGHT}
