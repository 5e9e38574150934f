"""Scoring what a tracker made of a replayed house."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from ...golden.transformer.appliances import READING_SECONDS
from .appliances import COLD_KINDS, KINDS
from .house import ReplayedHouse
from .profile import Floats
from .traces import DAY_READINGS

_FRIDGE_TOLERANCE = 0.15
_OVER_SHARE, _OVER_WH = 1.3, 20


class TrackedEvent(NamedTuple):
    time_s: float
    up: bool
    cause: int  # the index of an appliance
    device: int | None


@dataclass(frozen=True)
class TrackedHouse:
    """A tracker's answers. Devices that it merged are one device here."""

    events: Sequence[TrackedEvent]
    watts: Mapping[int, Floats]  # of each device, every 6 s
    kept: Collection[int]  # the devices that it still had at the end

    def owners(self, truth: Floats) -> dict[int, int]:
        """A device stands for the appliance whose steps up began most of the energy that it was given.

        A run that no event began counts for the appliance whose power was nearest to its own.
        """
        starts: dict[int | None, dict[int, int]] = defaultdict(dict)
        for event in self.events:
            if event.up:
                starts[event.device][int(event.time_s / READING_SECONDS)] = event.cause
        owners = {}
        for device, watts in self.watts.items():
            causes, runs = starts[device], np.flatnonzero(np.diff(watts > 0, prepend=False, append=False))
            for first, stop in runs.reshape(-1, 2).tolist():
                if first not in causes and first - 1 not in causes:
                    causes[first] = int(np.abs(truth[:, first:stop] - watts[first:stop]).sum(axis=1).argmin())
            readings = sorted(each for each in causes if each < len(watts))
            energies = np.add.reduceat(watts, readings)
            owners[device] = int(np.bincount([causes[each] for each in readings], energies).argmax())
        return owners


@dataclass(frozen=True)
class TrackingScores:
    """Of the measured appliances, and not of the background. Those of several houses add up."""

    house_days: int = 0
    good_fridge_days: int = 0  # house-days with every fridge and freezer within 15 %
    appliance_days: int = 0
    overcharged_days: int = 0  # appliance-days with over 130 %, and over 20 Wh too much
    kwh: float = 0
    right_kwh: float = 0
    wrong_kwh: float = 0
    events: int = 0
    right_events: int = 0
    appliances: int = 0  # that caused an event
    devices: int = 0

    def __add__(self, other: "TrackingScores") -> "TrackingScores":
        return TrackingScores(
            *(getattr(self, each.name) + getattr(other, each.name) for each in fields(self))
        )


def true_watts(house: ReplayedHouse) -> Floats:
    """As (appliance, reading)."""
    starts = np.arange(house.days * DAY_READINGS) * float(READING_SECONDS)
    return house.power(starts, starts + READING_SECONDS)[1]


def given_watts(tracked: TrackedHouse, truth: Floats, devices: Collection[int]) -> Floats:
    """What those `devices` got, by the appliance that each stands for, as (appliance, reading)."""
    given, owners = np.zeros_like(truth), tracked.owners(truth)
    for device in tracked.watts.keys() & devices:
        given[owners[device]] += tracked.watts[device]
    return given


def score(kinds: Sequence[str], truth: Floats, tracked: TrackedHouse) -> TrackingScores:
    """Energy is right as far as, in each reading, an appliance drew what its devices got. The rest is wrong.

    So is what the background's devices got in excess while a measured appliance lacked as much. The energy
    of a device that was dropped can be wrong, but never right, since no device shows it in the end.
    """
    measured, owners = np.isin(kinds, KINDS), tracked.owners(truth)
    given, kept = (given_watts(tracked, truth, devices) for devices in (tracked.watts, tracked.kept))
    excess = np.maximum(given - np.maximum(truth, 0), 0)
    right = np.minimum(kept, truth)[measured]
    lacking = (truth - np.minimum(given, truth))[measured].sum(axis=0)
    wrong = excess[measured].sum() + np.minimum(excess[~measured].sum(axis=0), lacking).sum()

    true_wh, given_wh, kept_wh = (
        each.reshape(len(kinds), -1, DAY_READINGS).sum(axis=2) * READING_SECONDS / 3600
        for each in (truth, given, kept)
    )
    near = np.abs(kept_wh - true_wh) <= _FRIDGE_TOLERANCE * true_wh
    over = (given_wh > _OVER_SHARE * true_wh) & (given_wh - true_wh > _OVER_WH)
    events = [(cause, device) for _, _, cause, device in tracked.events if measured[cause]]
    kwh = READING_SECONDS / 3.6e6
    return TrackingScores(
        true_wh.shape[1],
        int(near[np.isin(kinds, COLD_KINDS)].all(axis=0).sum()),
        over[measured].size,
        int(over[measured].sum()),
        float(truth[measured].sum() * kwh),
        float(right.sum() * kwh),
        float(wrong * kwh),
        len(events),
        sum(device in tracked.kept and owners.get(device) == cause for cause, device in events if device),
        len({cause for cause, _ in events}),
        sum(bool(measured[owners[device]]) for device in tracked.kept if device in owners),
    )
