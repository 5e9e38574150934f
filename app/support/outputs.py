"""Checking where a command will write, before its work starts."""

from collections.abc import Iterable
from itertools import combinations, product
from pathlib import Path

from ...golden.errors import InputError
from ...golden.files import check_writable

_NEVER_READ = (".html", ".htm", ".png")


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None], *, force: bool) -> None:
    """Refuses outputs that exist, unless `force` is given, or that name the same file twice.

    Even `force` never replaces an input, nor any data file inside an input folder.
    """
    written, read = ([path for path in paths if path] for paths in (outputs, inputs))
    for output, other in (*combinations(written, 2), *product(written, read)):
        if _same(output, other):
            raise InputError(f"{output} is named twice; every input and output must be different files")
    for output, folder in product(written, read):
        data_file = output.is_file() and output.suffix.lower() not in _NEVER_READ
        if data_file and output.resolve().is_relative_to(folder.resolve()):
            raise InputError(f"{output} may be part of {folder}, which is being read; name another place")
    for output in written:
        check_writable(output, overwrite=force)


def _same(one: Path, other: Path) -> bool:
    # Some file systems ignore letter case, so two different paths may be one file.
    return one.samefile(other) if one.exists() and other.exists() else one.resolve() == other.resolve()
