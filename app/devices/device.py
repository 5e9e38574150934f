"""One learnt device."""

from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from ...golden.decision import UNKNOWN
from .clusters import Cluster, ClusterTable, Role
from .signature import Signature
from .spread import is_element

MOST_CLUSTERS = 8
MOST_CLASSES = 8
MOST_FORMER_IDS = 32
BRISK_S = 60.0

_VARIABLE_COUNT = 12  # changes of level


@dataclass
class Habits:
    """How a device has been used. An episode is a spell of use: runs with only short pauses between them."""

    starts: int = 0
    runs: int = 0  # that were seen to begin and to end
    steps: int = 0  # changes of level
    episodes: int = 0
    active_s: float = 0.0  # within episodes
    longest_s: float = 0.0  # the longest that it has lately run without a step
    last_used_s: float = 0.0  # on the clock of `DeviceSet.watched_s`


@dataclass
class Company:
    """How often a device has been seen together with one other."""

    hosted: int = 0  # its episodes that began while the other was at work
    host_episodes: int = 0  # the other's episodes in which that happened
    overlaps: int = 0  # its starts while the other was running
    joint_starts: int = 0  # its starts that followed the other's within seconds
    joint_stops: int = 0  # runs that began within seconds of the other's, and ended in the same step


Counts = TypeVar("Counts", Habits, Company)


@dataclass(eq=False)
class LearntDevice:
    """Read it freely, but change it only through its `DeviceSet`."""

    id: int  # from 1, and never used again
    name: str | None = None
    clusters: list[Cluster] = field(default_factory=list)  # one for each of its stages or levels
    changes: Cluster | None = None  # of the steps that it takes while it runs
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
        stages = [each for each in self.clusters if each.role is not Role.INRUSH] or self.clusters
        often = min(max(each.count for each in stages) / 2, 3)
        return max(each.centre.watts for each in stages if each.count >= often)

    @property
    def is_element(self) -> bool:
        """Whether it is nothing but a heating element."""
        return all(is_element(each.features) for each in self.clusters)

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

    @property
    def has_many_levels(self) -> bool:
        """Whether it often changes its level while it runs."""
        return bool(self.changes and self.changes.count >= _VARIABLE_COUNT)

    @property
    def is_brisk(self) -> bool:
        """Whether it seldom keeps one level for a minute, as a washer's drum does."""
        return self.has_many_levels and self.habits.steps * BRISK_S > self.habits.active_s

    @property
    def has_dependent_stage(self) -> bool:
        return any(each.role is Role.DEPENDENT for each in self.clusters)

    @property
    def main(self) -> Cluster:
        """The stage that is seen most."""
        return max(self.clusters, key=lambda each: (each.role is not Role.INRUSH, each.count))

    @property
    def established(self) -> bool:
        """Whether it is more than one unexplained step."""
        return bool(self.name or self.habits.runs or self.habits.starts > 1 or self.changes)

    def absorb(self, cluster: Cluster) -> None:
        """Joins `cluster` to the one that it fits, or else keeps it as another stage."""
        scores = ClusterTable(self.clusters).fit(cluster.centre).scores
        scores[
            [(each.role is Role.INRUSH) != (cluster.role is Role.INRUSH) for each in self.clusters]
        ] = -np.inf
        if np.isfinite(scores).any():
            best = int(scores.argmax())
            self.clusters[best] = self.clusters[best].joined(cluster)
        else:
            self.add(cluster)

    def add(self, cluster: Cluster) -> None:
        """If there is no room, the cluster with the fewest signatures goes, and of several the oldest."""
        if len(self.clusters) == MOST_CLUSTERS:
            self.clusters.remove(min(self.clusters, key=lambda each: each.count))
        self.clusters.append(cluster)

    def learn_change(self, step: Signature) -> None:
        change = Cluster.of(step, Role.CHANGES)
        self.habits.steps += 1
        self.changes = self.changes.joined(change) if self.changes else change

    def vote(self, appliance: str, weight: float) -> None:
        if appliance != UNKNOWN:
            self.classes[appliance] = self.classes.get(appliance, 0.0) + weight
        if len(self.classes) > MOST_CLASSES:
            del self.classes[min(self.classes, key=self.classes.__getitem__)]
