"""Reading one house's meter log."""

from pathlib import Path

from ...golden.errors import InputError
from .hints import NO_HINTS, Hints
from .log import Log
from .mains import listed
from .series import Progress
from .sources import find_sources, house_names


def read_log(
    path: Path, hints: Hints = NO_HINTS, *, appliances: bool = False, progress: Progress = None
) -> Log:
    """`progress` is given the fraction read. Raises `InputError`, naming the file, cause and remedy."""
    sources = find_sources(Path(path), hints)
    if len({source.house for source in sources}) > 1:
        raise InputError(f"{path}: holds several houses ({house_names(sources)}); choose one with --house")
    if len(sources) > 1:
        files = listed([str(source.path.relative_to(path)) for source in sources])
        raise InputError(f"{path}: holds several logs of {sources[0].house.name} ({files}); name one of them")
    log = sources[0].read(hints, appliances=appliances, progress=progress)
    if progress:
        progress(1.0)
    return log
