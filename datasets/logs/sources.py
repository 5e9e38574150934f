"""Finding the houses in a file or a folder tree, without reading their power yet."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ...golden.errors import InputError
from ..contents import naming
from .assemble import LogChannels, assemble
from .channels import LABELS, identify_folder, read_folder
from .hints import Hints
from .log import Log
from .mains import listed
from .public import REFIT_COLUMNS, HouseName, identify, own_name
from .series import Progress
from .table import open_table
from .text import read_text

_HDF5 = re.compile(r".*\.(h5|hdf5?)", re.IGNORECASE)
_TEXT = re.compile(r".*\.[ct]sv(\.gz)?", re.IGNORECASE)


class LogSource(NamedTuple):
    path: Path
    house: HouseName
    reader: Callable[[HouseName, Hints, bool, Progress], LogChannels]

    def read(self, hints: Hints, *, appliances: bool, progress: Progress = None) -> Log:
        with naming(self.path):
            return assemble(self.reader(self.house, hints, appliances, progress), self.house, hints)


def find_sources(path: Path, hints: Hints) -> list[LogSource]:
    """Those of `hints.house`, if it is given. Never none."""
    with naming(path):
        hints.check()
    sources = _told_apart(list(_in_folder(path, set())), path) if path.is_dir() else _in_file(path)
    with naming(path):
        if not sources and any(path.glob("**/current_1.dat")):
            raise InputError("is REDD's high_freq, which holds waveforms; give its low_freq folder instead")
        if not sources:
            raise InputError(f"holds no CSV file, NILMTK file or folder with a {LABELS}")
        if hints.house is None:
            return sources
        wanted = hints.house.casefold()
        number = re.escape(re.sub(r"^(house|building)[ _-]?", "", wanted))
        numbered = re.compile(rf"(.*(house|building)[ _-]?)?{number}", re.IGNORECASE)
        chosen = [s for s in sources if s.house.name.casefold() == wanted]
        if not (chosen := chosen or [s for s in sources if numbered.fullmatch(s.house.house)]):
            raise InputError(f"--house {hints.house!r} is none of {house_names(sources)}")
        return chosen


def house_names(sources: list[LogSource]) -> str:
    return listed(list(dict.fromkeys(source.house.name for source in sources)))


def _told_apart(sources: list[LogSource], root: Path) -> list[LogSource]:
    """A user's houses of one name are named by their paths, with the suffix if need be."""

    def by_path(source: LogSource, suffix: bool) -> LogSource:
        relative = source.path.relative_to(root)
        name = relative.name if suffix or source.path.is_dir() else own_name(source.path)
        building = [source.house.house.rpartition("/")[2]] if _HDF5.fullmatch(relative.name) else []
        return source._replace(house=HouseName("", relative.parent.joinpath(name, *building).as_posix()))

    for suffix in (False, True):
        counts = Counter(source.house for source in sources)
        sources = [by_path(s, suffix) if counts[s.house] > 1 and not s.house.data_set else s for s in sources]
    return sources


def _in_folder(folder: Path, seen: set[Path]) -> Iterator[LogSource]:
    if folder.resolve() in seen:  # a link back up
        return
    seen.add(folder.resolve())
    with naming(folder):
        if (folder / LABELS).is_file():
            yield LogSource(folder, identify_folder(folder), partial(read_folder, folder))
            return
        paths = sorted(folder.iterdir(), key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(9), path.name))
    for path in (path for path in paths if not path.name.startswith((".", "__"))):
        if path.is_dir():
            yield from _in_folder(path, seen)
        elif _TEXT.fullmatch(path.name) or _HDF5.fullmatch(path.name):
            yield from _in_file(path)


def _in_file(path: Path) -> list[LogSource]:
    if path.name == LABELS and path.is_file():
        return list(_in_folder(path.parent, set()))
    with naming(path):
        if _HDF5.fullmatch(path.name):
            from .nilmtk import find_buildings, read_building  # h5py and its filters load slowly

            buildings = find_buildings(path).items()
            return [LogSource(path, house, partial(read_building, path, key)) for key, house in buildings]
        house = identify(path)
        # Only a numbered house can be REFIT's, so other files are not opened twice.
        numbered = not house.data_set and identify(path, "refit").data_set
        if numbered and REFIT_COLUMNS.issubset(map(str.casefold, open_table(path).names)):
            house = identify(path, "refit")
        return [LogSource(path, house, partial(read_text, path))]
