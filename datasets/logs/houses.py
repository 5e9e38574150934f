"""Reading every house of a data set, with its appliances."""

from collections.abc import Callable
from pathlib import Path

from ...golden.progress import counted
from .hints import NO_HINTS, Hints
from .log import Log
from .sources import find_sources


def read_houses(
    path: Path, hints: Hints = NO_HINTS, *, keep: Callable[[str, str], bool] = lambda data_set, house: True
) -> list[Log]:
    """One log for each file, folder or building. `keep(data_set, house)` is asked before any is read."""
    sources = [s for s in find_sources(Path(path), hints) if keep(s.house.data_set, s.house.house)]
    return [source.read(hints, appliances=True) for source in counted(sources, "reading logs")]
