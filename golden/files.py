"""Writing files so that nothing is ever lost or half written."""

import json
import os
import platform
import stat
import time
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from .errors import InputError

_DAY_S = 86_400


def cache_folder(name: str) -> Path:
    """For what can be made again."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("NILM_FPGA_CACHE") or user_cache_path("nilm-fpga", appauthor=False)) / name


def check_writable(path: Path, *, overwrite: bool) -> None:
    """For use before long work, so that its result has somewhere to go."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists; name another place, or pass --force to replace it")
    if path.exists() and not path.is_file():
        return  # a pipe or a device needs nothing of its folder
    folder = next(parent for parent in _target(path).parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"cannot write {path}: {folder} is not a writable folder")


def json_bytes(content: object) -> bytes:
    return (json.dumps(content, indent=2) + "\n").encode()


def changed_files(contents: Mapping[Path, bytes]) -> dict[Path, bytes]:
    """Those that are missing, or hold something else."""
    return {
        path: data for path, data in contents.items() if not (path.is_file() and path.read_bytes() == data)
    }


def write_files(contents: Mapping[Path, bytes], *, overwrite: bool) -> None:
    """Writes each file atomically, and none if one is refused. A file that is already right is left alone."""
    changed = changed_files(contents)
    for path in changed:
        check_writable(path, overwrite=overwrite)
    for path, data in changed.items():
        with replacing(path) as partial:
            partial.write_bytes(data)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a path to write, which becomes `path` only if all goes well.

    A link's target is what gets replaced, and it keeps its permissions. A pipe or a device is written to.
    """
    earlier = path.stat() if path.exists() else None
    if earlier and not stat.S_ISREG(earlier.st_mode):
        yield path
        return
    target = _target(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    with _partial_file(target.parent) as partial:
        if earlier:  # what replaces a private file must not be open to others in the meantime either
            partial.touch(0o600)
        yield partial
        if earlier:
            _copy_rights(earlier, partial)
        partial.replace(target)


@contextmanager
def replacing_durably(path: Path) -> Iterator[BinaryIO]:
    """As `replacing`, with an open file. It returns once that is on the disk, safe from a power cut."""
    with replacing(path) as partial, partial.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
    if os.name == "posix":
        folder = os.open(path.resolve().parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _target(path: Path) -> Path:
    target = Path(os.path.realpath(path))
    if target.is_symlink():
        raise InputError(f"cannot write {path}: its links go round in a loop")
    return target


def _copy_rights(earlier: os.stat_result, path: Path) -> None:
    # Only root can give a file away, and some file systems have no rights at all.
    for owner in (-1, earlier.st_uid) if os.name == "posix" else ():
        with suppress(OSError):
            os.chown(path, owner, earlier.st_gid)
    with suppress(OSError):
        path.chmod(stat.S_IMODE(earlier.st_mode))


@contextmanager
def _partial_file(folder: Path) -> Iterator[Path]:
    """A new name. First it removes the partial files of writers that were killed, or lost their power.

    Every writer shares a lock on the folder, which ends with its process. Only its own host sees that lock,
    so the name of a file that it guards begins with a mark of the host.
    """
    mark = f"{zlib.crc32(platform.node().encode(errors='replace')):08x}"
    with _locked(folder, alone=True) as is_idle:
        for left in folder.glob(f".{'[0-9a-f]' * 32}.partial"):
            with suppress(OSError):
                if (
                    is_idle and left.name[1:].startswith(mark)
                ) or left.stat().st_mtime < time.time() - _DAY_S:
                    left.unlink()
    with _locked(folder, alone=False) as is_guarded:
        partial = folder / f".{(mark * is_guarded + uuid4().hex)[:32]}.partial"
        try:
            yield partial
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def _locked(folder: Path, *, alone: bool) -> Iterator[bool]:
    """Gives whether it got the lock, for which it never waits. Windows has none."""
    with ExitStack() as held:
        is_held = False
        with suppress(ImportError, OSError):
            import fcntl

            held.callback(os.close, handle := os.open(folder, os.O_RDONLY))
            fcntl.flock(handle, (fcntl.LOCK_EX if alone else fcntl.LOCK_SH) | fcntl.LOCK_NB)
            is_held = True
        yield is_held
