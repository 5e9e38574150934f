"""A house's folder in REDD or UK-DALE: `labels.dat`, and a `channel_N.dat` of times and watts for each."""

import re
from datetime import UTC
from pathlib import Path

from ...golden.errors import InputError
from ..contents import naming, read_contents
from ..delimited.cells import open_text
from .assemble import Channel, LogChannels, read_each
from .hints import Hints
from .mains import is_appliance, named_meters
from .names import appliance_key
from .public import HouseName, identify
from .series import Progress
from .table import open_table
from .text import read_text

LABELS = "labels.dat"
# The label of each set's mains, and the Unix times between which the set was recorded.
_SETS = {"redd": ("mains", 1.29e9, 1.32e9), "ukdale": ("aggregate", 1.35e9, 1.50e9)}


def identify_folder(folder: Path) -> HouseName:
    """A folder that was moved out of its data set is still known by its labels and its dates."""
    labels, files = _contents(folder)
    if (house := identify(folder)).data_set or not (file := next(iter(files.values()), None)):
        return house
    with naming(file.name):
        first = int(re.sub(r"\D.*", "", "0" + open_table(file).sample[0][0]))
    dated = [name for name, (_, begin, end) in _SETS.items() if begin < first < end]
    return identify(folder, *(name for name in dated if _SETS[name][0] in labels.values()))


def read_folder(
    folder: Path, house: HouseName, hints: Hints, appliances: bool, progress: Progress
) -> LogChannels:
    labels, files = _contents(folder)
    names = {n: (f"{n} {label}", label, f"channel_{n}", f"channel_{n}.dat") for n, label in labels.items()}
    usual = [label for label in ("mains", "aggregate") if label in labels.values()]
    if not (mains := named_meters(hints.mains or usual[:1], names)):
        raise InputError(f"{LABELS} names no mains or aggregate; give the channels' numbers with --mains")
    if missing := " and ".join(f"channel_{number}.dat" for number in mains if number not in files):
        raise InputError(f"lacks its mains ({missing}); get the whole house, or name others with --mains")
    groups: dict[str, list[int]] = {}
    for number, label in labels.items():
        key = house.kind(label) if house.data_set else is_appliance(label) and appliance_key(label)
        if appliances and key and number not in mains:
            groups.setdefault(key, []).append(number)
    # Half of an appliance would pass for the whole.
    groups = {key: numbers for key, numbers in groups.items() if set(numbers) <= set(files)}

    def read(number: int, report: Progress) -> Channel:
        with naming(files[number].name):
            told = Hints(mains=(open_table(files[number]).names[:2][-1],), unit="W")
            series = read_text(files[number], house, told, False, report).mains[0].series
            return Channel(files[number].name, series, 1.0)

    wanted = [*mains, *(number for numbers in groups.values() for number in numbers)]
    found = read_each({number: files[number].stat().st_size for number in wanted}, read, progress)
    grouped = {key: [found[number] for number in numbers] for key, numbers in groups.items()}
    left_out = [names[number][0] for number in labels if appliances and number not in wanted]
    return LogChannels([found[number] for number in mains], grouped, left_out, UTC)


def _contents(folder: Path) -> tuple[dict[int, str], dict[int, Path]]:
    """Each channel's label, and its file if it has one."""
    with naming(LABELS):
        lines = open_text(read_contents(folder / LABELS))
        matches = (re.fullmatch(r"(\d{1,6})[\s,;]+(.+)", line.strip()) for line in lines)
        if not (labels := {int(match[1]): match[2].casefold() for match in matches if match}):
            raise InputError("no line gives a channel's number and its name")
    paths = ((n, folder / f"channel_{n}.dat{suffix}") for n in labels for suffix in (".gz", ""))
    return labels, {number: path for number, path in paths if path.is_file()}
