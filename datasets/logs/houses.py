"""Reading every house of a data set, with its appliances."""

from collections.abc import Callable
from pathlib import Path

from .hints import NO_HINTS, Hints
from .log import Log
from .sources import find_sources


def read_houses(
    path: Path, hints: Hints = NO_HINTS, *, keep: Callable[[str, str], bool] = lambda data_set, house: True
) -> list[Log]:
    """One log for each file, folder or building. `keep(data_set, house)` is asked before any is read."""
    sources = find_sources(Path(path), hints)
    return [s.read(hints, appliances=True) for s in sources if keep(s.house.data_set, s.house.house)]
