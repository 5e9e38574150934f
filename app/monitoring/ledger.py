"""Which recordings the totals hold, and what each added, so that one can be taken back."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import BinaryIO

from ...datasets.contents import MAX_RECORDING_BYTES, open_contents
from ...golden.errors import InputError
from .overlap import Fingerprint, OverlapSearch, Stretch, uncovered
from .totals import Totals

MOST_RECORDINGS = 10_000

_CHUNK_BYTES = 2**20


@dataclass(frozen=True)
class Entry:
    """One counted recording, and what it added to the totals."""

    name: str
    fingerprint: Fingerprint
    counted: tuple[Stretch, ...]  # the rows that no earlier entry held
    totals: Totals = field(compare=False)  # it stays the same entry when devices are merged


@dataclass(frozen=True)
class Standing:
    """How a recording that has just been read overlaps those that are already counted."""

    fingerprint: Fingerprint
    placed: list[tuple[Entry, int]]  # those that share rows with it, and the row of each at which it begins

    @staticmethod
    def of(search: OverlapSearch, entries: Sequence[Entry]) -> "Standing":
        pairs = zip(entries, search.offsets(), strict=True)
        return Standing(
            search.fingerprint, [(entry, offset) for entry, offset in pairs if offset is not None]
        )

    def own(self, name: str) -> list[Entry]:
        """The entries that this same recording made, including those from before its file grew."""
        rows = self.fingerprint.rows
        return [
            each
            for each, offset in self.placed
            if offset == 0
            and (each.fingerprint.rows == rows or (each.fingerprint.rows < rows and each.name == name))
        ]

    @property
    def new(self) -> list[Stretch]:
        """The rows that no entry has counted yet."""
        held = [
            (start - offset, stop - offset) for each, offset in self.placed for start, stop in each.counted
        ]
        return uncovered(self.fingerprint.rows, held)

    def without(self, entries: Sequence[Entry]) -> "Standing":
        return replace(self, placed=[pair for pair in self.placed if pair[0] not in entries])


def is_among(path: Path, files: Mapping[str, int]) -> bool:
    """Whether the file, or what it unzips to, is one that version 1 of the state knew by its SHA-256.

    One that has grown since is refused, for that version did not keep its number of rows.
    """
    if not files:
        return False
    with path.open("rb") as stored, open_contents(path, MAX_RECORDING_BYTES) as (unzipped, _):
        streams = [stored] if stored.peek(2)[:2] != b"\x1f\x8b" else [stored, unzipped]
        return any(_is_among(stream, path, files) for stream in streams)


def _is_among(stream: BinaryIO, path: Path, files: Mapping[str, int]) -> bool:
    digest = hashlib.sha256()
    for size in sorted(set(files.values())):
        for chunk in iter(partial(_next_chunk, stream, size), b""):
            digest.update(chunk)
        if digest.hexdigest() in files:
            if stream.read(1):
                raise InputError(f"{path} begins with a file that is already counted; give only what is new")
            return True
    return False


def _next_chunk(stream: BinaryIO, end: int) -> bytes:
    return stream.read(max(min(end - stream.tell(), _CHUNK_BYTES), 0))
