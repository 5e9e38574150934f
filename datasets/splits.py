"""What cross-validation leaves out: houses, or the devices or recordings of a set that has only one house."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from .waveforms.appliances import OTHER
from .waveforms.labelled import Label

HOUSE, DEVICE, RECORDING = "house", "device", "recording"
FOLDS = 5


class HeldOut(NamedTuple):
    """A whole house, or one of its devices."""

    house: str
    device: str | None = None

    def __str__(self) -> str:
        return self.device or self.house


def is_held_out(label: Label, parts: Collection[HeldOut]) -> bool:
    return HeldOut(label.house) in parts or HeldOut(label.house, label.device) in parts


class Partition(NamedTuple):
    by: str  # the largest thing that is never on both sides: a HOUSE, a DEVICE or a RECORDING
    folds: list[str]  # the name of each label's fold


def split(labels: Sequence[Label]) -> Partition:
    """Each house is a fold. A single house is dealt into up to FOLDS, with every class spread over them.

    It is dealt by device if most classes have two or more, since a class cannot be learnt without its only
    device. Otherwise it is dealt by recording.
    """
    devices = [(label.appliance, label.house, label.device) for label in labels]
    single = len(set(devices)) == len(labels)  # no device is known to have two recordings
    if len({label.house for label in labels}) > 1:
        # A manifest without houses makes each device a house of its own.
        named = any(label.house != label.device for label in labels)
        return Partition(
            HOUSE if named else RECORDING if single else DEVICE, [label.house for label in labels]
        )
    counts = Counter(appliance for appliance, *_ in set(devices) if appliance != OTHER)
    by_device = not single and 2 * sum(count > 1 for count in counts.values()) > len(counts)
    units = devices if by_device else [(*device, f"{n:09}") for n, device in enumerate(devices)]
    folds = {unit: f"fold {n % FOLDS + 1}" for n, unit in enumerate(sorted(set(units)))}
    return Partition(DEVICE if by_device else RECORDING, [folds[unit] for unit in units])
