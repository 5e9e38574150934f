"""WHITED and COOLL as published. Their samples run from −1 to 1, and a file's name leads to its scales."""

import re
from collections.abc import Iterator
from pathlib import Path

from ...golden.errors import InputError
from ..contents import naming, read_contents

# Such as Kettle_1800W_r1_MK2_20151009173102.flac: the voltage and then the current, from one of three kits.
_WHITED = re.compile(r".+_r\d+_MK([123])_\d{14}\.[\w.]+", re.IGNORECASE)
_KITS = {"1": (1033.64, 61.4835), "2": (861.15, 60.2), "3": (988.926, 60.9562)}
# Such as scenarioV1_17.flac and scenarioC1_17.flac: a file for each channel.
_COOLL = re.compile(r"scenario([CV])(\d_(\d+)\.[\w.]+)")
_COOLL_SCALES = "scaleFactors.txt"  # a line for each measurement: the current's factor, and the voltage's


def full_scales(path: Path) -> tuple[float, ...]:
    """Of each channel, in volts or amperes. Empty for a file of neither set, or without COOLL's table."""
    if kit := _WHITED.fullmatch(path.name):
        return _KITS[kit[1]]
    if not (found := _COOLL.fullmatch(path.name)) or not (table := _nearby(path, _COOLL_SCALES)):
        return ()
    with naming(table):
        lines = dict(enumerate(read_contents(table).splitlines(), 1))
        try:
            amperes, volts = map(float, lines[int(found[3])].replace(b",", b" ").split())
        except (KeyError, ValueError):
            raise InputError(f"line {int(found[3])} does not hold two scale factors") from None
    return (volts if found[1] == "V" else amperes,)


def cooll_pair(path: Path) -> tuple[Path, Path] | None:
    """The voltage's file and the current's, if `path` is either."""
    if not (found := _COOLL.fullmatch(path.name)) or not path.is_file():
        return None
    name = f"scenario{'C' if found[1] == 'V' else 'V'}{found[2]}"
    if not (other := _nearby(path, name)):
        raise InputError(f"holds one channel of COOLL; put {name} and {_COOLL_SCALES} beside it")
    return (path, other) if found[1] == "V" else (other, path)


def _nearby(path: Path, name: str) -> Path | None:
    """COOLL comes in eight archives, which may each be unpacked into a folder of its own."""

    def places() -> Iterator[Path]:
        folders = path.absolute().parents
        yield from (folder / name for folder in folders[:3])
        for folder in folders[1:2]:
            yield from sorted(folder.glob(f"*/{name}"))

    return next(filter(Path.is_file, places()), None)
