"""Reading every house of a data set, with its appliances."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from ...golden.progress import counted
from .hints import NO_HINTS, Hints, with_either
from .log import Log
from .sources import find_sources


def read_houses(
    path: Path, hints: Hints = NO_HINTS, *, keep: Callable[[str, str], bool] = lambda data_set, house: True
) -> list[Log]:
    """One log for each file, folder or building. `keep(data_set, house)` is asked before any is read."""
    sources = [s for s in find_sources(Path(path), hints) if keep(s.house.data_set, s.house.house)]
    return [source.read(hints, appliances=True) for source in counted(sources, "reading logs")]


def read_further_houses(
    path: Path, hints: Hints, *, keep: Callable[[str, str], bool] = lambda data_set, house: True
) -> list[Log]:
    """As `read_houses`, where `hints` were given for another path and need not suit this one.

    A user's log takes them unless it is then refused. A public set's takes them only if it needs them.
    """
    sources = [s for s in find_sources(Path(path), NO_HINTS) if keep(s.house.data_set, s.house.house)]
    logs = []
    for source in counted(sources, "reading logs"):
        tries = (NO_HINTS, hints) if source.house.data_set else (hints, NO_HINTS)
        logs.append(with_either(partial(source.read, appliances=True), *tries))
    return logs
