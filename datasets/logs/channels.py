"""A house's folder in REDD or UK-DALE: `labels.dat`, and a `channel_N.dat` of times and watts for each."""

import re
from datetime import UTC
from pathlib import Path

from ...golden.errors import InputError
from ..contents import naming, read_contents
from ..delimited.cells import open_text
from ..delimited.chunks import open_table
from .assemble import Channel, Readings
from .hints import Hints
from .mains import is_appliance, listed
from .names import appliance_key
from .progress import Progress, shares
from .public import House, identify
from .series import Spool
from .text import TextReader

LABELS = "labels.dat"
# The label of each set's mains, and the Unix times between which the set was recorded.
_SETS = {"redd": ("mains", 1.29e9, 1.32e9), "ukdale": ("aggregate", 1.35e9, 1.50e9)}


def identify_folder(folder: Path) -> House:
    """A folder that was moved out of its data set is still known by its labels and its dates."""
    labels = _labels(folder)
    if (house := identify(folder)).data_set or not (
        files := list(filter(None, (_file(folder, n) for n in labels)))
    ):
        return house
    with naming(files[0].name):
        first = open_table(files[0]).sample[0][0]
    for data_set, (label, begin, end) in _SETS.items():
        if (
            label in labels.values()
            and re.fullmatch(r"[\d.]+", first)
            and begin < int(first.split(".")[0]) < end
        ):
            return identify(folder, data_set)
    return house


def read_folder(
    folder: Path, house: House, hints: Hints, spool: Spool, appliances: bool, progress: Progress
) -> Readings:
    labels = _labels(folder)
    files = {number: file for number in labels if (file := _file(folder, number))}
    mains = _mains(labels, hints)
    if missing := [f"channel_{number}.dat" for number in mains if number not in files]:
        raise InputError(
            f"lacks its mains ({' and '.join(missing)}); get the whole house, "
            "or name other channels with --mains"
        )
    groups: dict[str, list[int]] = {}
    for number, label in labels.items():
        key = house.kind(label) if house.data_set else is_appliance(label) and appliance_key(label)
        if appliances and key and number not in mains:
            groups.setdefault(key, []).append(number)
    # Half of an appliance would pass for the whole.
    groups = {key: numbers for key, numbers in groups.items() if set(numbers) <= set(files)}

    wanted = [*mains, *(number for numbers in groups.values() for number in numbers)]
    reports = shares(progress, [files[number].stat().st_size for number in wanted])
    channels = {}
    for number, report in zip(wanted, reports, strict=True):
        with naming(files[number].name):
            series = TextReader(open_table(files[number]), house, hints, spool).read_only_column(report)
        channels[number] = Channel(files[number].name, series, 1.0)
    grouped = {key: [channels[number] for number in numbers] for key, numbers in groups.items()}
    left_out = [f"{n} {label}" for n, label in labels.items() if appliances and n not in wanted]
    return Readings([channels[number] for number in mains], grouped, UTC, left_out=left_out)


def _labels(folder: Path) -> dict[int, str]:
    with naming(LABELS):
        lines = open_text(read_contents(folder / LABELS), errors="replace")
        matches = (re.fullmatch(r"(\d{1,6})[\s,;]+(.+)", line.strip()) for line in lines)
        if not (labels := {int(match[1]): match[2].casefold() for match in matches if match}):
            raise InputError("no line gives a channel's number and its name")
        return labels


def _file(folder: Path, number: int) -> Path | None:
    paths = (folder / f"channel_{number}.dat{suffix}" for suffix in ("", ".gz"))
    return next((path for path in paths if path.is_file()), None)


def _mains(labels: dict[int, str], hints: Hints) -> list[int]:
    found = []
    for wanted in hints.mains or ("mains", "aggregate"):
        name = wanted.casefold().removesuffix(".dat")
        numbers = [n for n, label in labels.items() if name in (label, str(n), f"channel_{n}")]
        if hints.mains and not numbers:
            raise InputError(
                f"--mains {wanted!r} is none of {listed([f'{n} {label}' for n, label in labels.items()])}"
            )
        found = [*found, *numbers] if hints.mains else found or numbers
    if not found:
        raise InputError(f"{LABELS} names no mains or aggregate; give the channels' numbers with --mains")
    return list(dict.fromkeys(found))
