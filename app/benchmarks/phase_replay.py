"""Running the event rules of several phases, and the tracker, on a replayed house."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...datasets.replayed import background
from ...datasets.replayed.packets import ReplayedPacket, packets
from ...datasets.replayed.polyphase import PolyphaseHouse
from ...datasets.replayed.profile import Floats, PowerProfile
from ...golden.decision import UNKNOWN
from ...golden.house.settings import Watch
from ..devices.phases import LoadStep, consumed, load_steps, whole
from ..devices.signature import Signature
from ..devices.tracker import READING_S
from .replay import TrackerInput

_LEAST_WATTS = 50.0  # of a multi-phase load's step that is scored
_WHOLE_SHARE = 0.75  # of its nominal watts; the mains alone may take a fifth off them
_EDGE_S = 0.01  # a switching takes less


@dataclass
class StepCounts:
    """Of the loads that are on more than one phase."""

    switchings: int = 0
    heard: int = 0  # those that lie within a step that the core reported
    steps: int = 0  # of such a load, within the core's
    as_one: int = 0  # those that gave one event, on the load's own phases and with its whole power


def phase_inputs(
    house: PolyphaseHouse, classify: Callable[[Floats], str], counts: StepCounts
) -> Iterator[TrackerInput]:
    """As `replay.tracker_inputs`. It adds to `counts` as it goes."""
    loads, supply = _multi_phase_loads(house), house.supply
    edges = np.sort(np.concatenate([_edges(profiles[0]) for _, profiles in loads]))
    counts.switchings += len(edges)
    on_phase = np.array(
        [
            [
                any(phase in house.connections[stage].phases for stage in each.stages)
                for each in house.appliances
            ]
            for phase in supply.phases
        ]
    )
    for packet in packets(house, READING_S):
        phases = consumed(_signatures(packet.period), supply)
        if not packet.step:
            yield TrackerInput(packet.end_s, whole(phases), None, -1, UNKNOWN)
            continue
        before = consumed(_signatures(packet.step.reference), supply)
        least = min(Watch().step_watts, abs(packet.step.changes.sum()))
        found = load_steps(phases, before, supply, least)
        _count(packet, loads, found, counts)
        counts.heard += int(np.diff(np.searchsorted(edges, packet.step.middles_s))[0])
        for step in found:
            own = np.array(step.phases) - 1
            cause = int(np.abs(packet.step.changes * on_phase[own].any(axis=0)).argmax())
            fed = packet.period[-1, 1] * len(own) / len(supply.solar) if supply.solar else 0
            period = np.array([packet.period[own[0], 0], packet.period[own, 1].sum(axis=0) + fed])
            yield TrackerInput(
                packet.end_s, step.signature, packet.began_s, cause, classify(period), step.phases
            )


Loads = Sequence[tuple[tuple[int, ...], Sequence[PowerProfile]]]  # each one's phases, and its stages


def _multi_phase_loads(house: PolyphaseHouse) -> Loads:
    """A motor's inrush is its second stage."""
    stages = defaultdict(list)
    for each in house.appliances:
        for stage in each.stages:
            if len(phases := house.connections[stage].phases) > 1 and each.kind != background.PANELS:
                stages[each, phases].append(stage.profile)
    return [(phases, profiles) for (_, phases), profiles in stages.items()]


def _edges(profile: PowerProfile) -> Floats:
    is_edge = (np.diff(profile.times) < _EDGE_S) & (np.abs(np.diff(profile.watts)) >= _LEAST_WATTS)
    return profile.times[:-1][is_edge]


def _count(packet: ReplayedPacket, loads: Loads, found: Sequence[LoadStep], counts: StepCounts) -> None:
    assert packet.step
    for phases, profiles in loads:
        watts = float(np.diff(np.sum([each.at(packet.step.middles_s) for each in profiles], axis=0))[0])
        if abs(watts) >= _LEAST_WATTS:
            counts.steps += 1
            counts.as_one += any(
                each.phases == phases and each.signature.watts / watts > _WHOLE_SHARE for each in found
            )


def _signatures(periods: Floats) -> list[Signature]:
    return [Signature.signed(v, i) for v, i in periods]
