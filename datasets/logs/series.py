"""Readings as the source gave them, parked on disk.

Where the grid starts is known only when the last row has been read, and a year of 1 s readings should not
have to fit in memory until then.
"""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import SpooledTemporaryFile
from typing import IO

import numpy as np
from numpy.typing import NDArray

from .log import Watts

Times = NDArray[np.int64]  # milliseconds
SECOND, HOUR, DAY = 1000, 3_600_000, 86_400_000
Spool = IO[bytes]


@contextmanager
def open_spool() -> Iterator[Spool]:
    with SpooledTemporaryFile(max_size=16 << 20) as spool:
        yield spool


class Series:
    """One column's readings, in the source's order."""

    def __init__(self, spool: Spool) -> None:
        self.spool = spool
        self._blocks: list[tuple[int, int]] = []

    def __len__(self) -> int:
        return sum(count for _, count in self._blocks)

    def append(self, times: Times, values: Watts) -> None:
        if len(times):
            self._blocks.append((self.spool.seek(0, io.SEEK_END), len(times)))
            self.spool.write(times.astype(np.int64).tobytes() + values.astype(np.float32).tobytes())

    def blocks(self) -> Iterator[tuple[Times, Watts]]:
        """With NaN wherever a row said that there was no reading."""
        for offset, count in self._blocks:
            self.spool.seek(offset)
            block = self.spool.read(12 * count)
            yield np.frombuffer(block, np.int64, count), np.frombuffer(block, np.float32, count, 8 * count)

    def within(self, limit: float) -> tuple["Series", int]:
        """With no reading wherever one exceeds `limit` in size, and how many did."""
        count = sum(int(np.sum(np.abs(values) > limit)) for _, values in self.blocks())
        if not count:
            return self, 0
        kept = Series(self.spool)
        for times, values in self.blocks():
            kept.append(times, np.where(np.abs(values) > limit, np.nan, values))
        return kept, count

    def times(self) -> Iterator[Times]:
        """Of the real readings."""
        for times, values in self.blocks():
            yield times[~np.isnan(values)]
