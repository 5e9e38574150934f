"""Getting at a user's file: unzipped, bounded in size, and named in every message."""

import gzip
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from ..golden.errors import InputError

MAX_BYTES = 1 << 30
MAX_RECORDING_BYTES = 256 << 30  # for a file that is read in pieces: over two days of text at 30 kHz


@contextmanager
def naming(place: Path | str) -> Iterator[None]:
    """Heads the message of any failure within with `place`, so that readers need not carry it around."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error
    except OSError as error:
        raise InputError(f"{place}: {error.strerror or error}") from error


def check_size(size: int, limit: int | None = None) -> None:
    limit = limit or MAX_BYTES
    if size > limit:
        raise InputError(f"holds more than the limit of {limit >> 20:,} MiB; cut it into shorter files")


@contextmanager
def open_contents(path: Path, limit: int) -> Iterator[tuple[BinaryIO, Callable[[], float]]]:
    """The unzipped bytes, and a function that gives the fraction of the file read so far."""
    if not path.is_file():
        raise InputError("is not a file" if path.exists() else "no such file")
    size = path.stat().st_size
    check_size(size, limit)
    with path.open("rb") as raw:
        stream = cast(BinaryIO, gzip.open(raw)) if raw.peek(2).startswith(b"\x1f\x8b") else raw  # noqa: SIM115
        try:
            if not stream.read(1):
                raise InputError("the file is empty")
            stream.seek(0)
            yield stream, lambda: raw.tell() / size
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"the gzip file is damaged or cut short ({error})") from error


def read_contents(path: Path) -> bytes:
    with open_contents(path, MAX_BYTES) as (stream, _):
        if isinstance(stream, gzip.GzipFile):
            # A dry run, because gzip's own record of the size wraps at 4 GiB.
            check_size(stream.seek(MAX_BYTES + 1))
            stream.seek(0)
        return stream.read()
