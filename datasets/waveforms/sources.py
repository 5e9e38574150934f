"""A long waveform file of any format as one table after another, in bounded memory."""

import gzip
import os
import tempfile
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from numpy.lib.format import MAGIC_PREFIX

from ..contents import check_size, open_contents, read_contents
from .arrays import map_numpy
from .read import ReadOptions, format_of, read_table
from .table import Table, joined
from .text import read_text

MAX_BYTES = 256 << 30  # over two days of text at 30 kHz
_BLOCK_ROWS = 1 << 16
_BLOCK_BYTES = 1 << 16

Blocks = Iterator[tuple[Table, float]]  # each with the fraction of the file that has been read


@dataclass(frozen=True)
class Source:
    blocks: Callable[[], Blocks]
    lengths: list[int] | None = None  # of the columns, where the format tells them

    def tables(self, rows: int) -> Blocks:
        """Of exactly that many rows, but for the last."""
        parts, held = [], 0
        for block, fraction in self.blocks():
            start = 0
            while start < len(block):
                parts.append(block.part(start, start + rows - held))
                start, held = start + len(parts[-1]), held + len(parts[-1])
                if held == rows:
                    yield joined(parts), fraction
                    parts, held = [], 0
        if parts:
            yield joined(parts), 1.0


def open_source(path: Path, options: ReadOptions) -> Source:
    if not format_of(path):
        return Source(lambda: _text(path, options))
    with open_contents(path, MAX_BYTES) as (stream, _):
        is_array, zipped = stream.read(len(MAGIC_PREFIX)) == MAGIC_PREFIX, isinstance(stream, gzip.GzipFile)
        if is_array and zipped:
            return _unzipped(stream)
    if is_array:
        return _sliced(lambda start, stop: map_numpy(path, start, stop)[0], map_numpy(path, 0, 0)[1])
    table = read_table(path, options)
    return _sliced(table.part, [len(column.values) for column in table.columns])


def _text(path: Path, options: ReadOptions) -> Blocks:
    with open_contents(path, MAX_BYTES) as (stream, fraction):
        for table in read_text(stream, lambda: read_contents(path), needs_names=options.columns is None):
            check_size(stream.tell(), MAX_BYTES)
            yield table, fraction()


def _unzipped(stream: BinaryIO) -> Source:
    """An array's series may lie one after another, so it waits in a temporary file to be mapped."""
    handle, name = tempfile.mkstemp(".npy")

    def part(start: int, stop: int) -> Table:
        return map_numpy(Path(name), start, stop)[0]

    weakref.finalize(part, os.unlink, name)
    stream.seek(0)
    with os.fdopen(handle, "wb") as copy:
        while block := stream.read(_BLOCK_BYTES):
            check_size(stream.tell(), MAX_BYTES)
            copy.write(block)
    return _sliced(part, map_numpy(Path(name), 0, 0)[1])


def _sliced(part: Callable[[int, int], Table], lengths: list[int]) -> Source:
    def blocks() -> Blocks:
        for start in range(0, max(lengths), _BLOCK_ROWS):
            yield part(start, start + _BLOCK_ROWS), min((start + _BLOCK_ROWS) / max(lengths), 1.0)

    return Source(blocks, lengths)
