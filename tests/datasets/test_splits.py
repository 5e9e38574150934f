from itertools import product

import pytest

from nilm_fpga.datasets.splits import split
from nilm_fpga.datasets.waveforms.labelled import Label


def labels(devices, recordings, house=lambda device: "home"):
    names = [(kind, f"{kind} {n}") for kind, n, _ in product("AB", range(devices), range(recordings))]
    return [Label(kind, device, house(device), "") for kind, device in names]


@pytest.mark.parametrize(
    ("given", "by", "folds"),
    [
        (labels(3, 2, lambda device: device[-1]), "house", 3),
        (labels(3, 2, str), "device", 6),
        (labels(3, 1, str), "recording", 6),
        (labels(7, 3), "device", 5),
        (labels(1, 9), "recording", 5),
        (labels(2, 1), "recording", 4),
    ],
)
def test_a_split_keeps_whole_what_it_says_and_leaves_every_class_to_learn(given, by, folds):
    found = split(given)
    assert (found.by, len(set(found.folds))) == (by, folds)
    placed = list(zip(given, found.folds, strict=True))
    if by != "recording":
        assert len(set(placed)) == len(set(given))
    for fold in found.folds:
        assert {label.appliance for label, own in placed if own != fold} == {"A", "B"}
