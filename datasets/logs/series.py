"""Readings as the source gave them. They wait on disk, since the last row decides where the grid starts."""

import io
import weakref
from collections.abc import Callable, Iterator
from tempfile import SpooledTemporaryFile

import numpy as np
from numpy.typing import NDArray

from .log import Watts

Times = NDArray[np.int64]  # milliseconds
SECOND, HOUR, DAY = 1000, 3_600_000, 86_400_000
Progress = Callable[[float], None] | None  # is given the fraction read
_SAMPLE_READINGS = 1 << 20


class Series:
    """One column's readings, in the source's order."""

    def __init__(self) -> None:
        self._file, self.has_readings = SpooledTemporaryFile(max_size=4 << 20), False  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._blocks: list[tuple[int, int]] = []

    def __len__(self) -> int:
        return sum(count for _, count in self._blocks)

    def append(self, times: Times, values: Watts, lines: Times | None = None) -> None:
        """`lines` are the rows' numbers in a text file."""
        if len(times):
            self._blocks.append((self._file.seek(0, io.SEEK_END), len(times)))
            self._file.write(times.astype(np.int64).tobytes() + values.astype(np.float32).tobytes())
            self._file.write(b"" if lines is None else lines.astype(np.uint32).tobytes())
            self.has_readings = self.has_readings or not np.isnan(values).all()

    def line(self, row: int) -> int:
        for offset, count in self._blocks:
            if (row := row - count) < 0:
                self._file.seek(offset + 16 * count + 4 * row)
                break
        return int(np.frombuffer(self._file.read(4), np.uint32)[0])

    def blocks(self) -> Iterator[tuple[Times, Watts]]:
        """With NaN wherever a row said that there was no reading."""
        for offset, count in self._blocks:
            self._file.seek(offset)
            block = self._file.read(12 * count)
            yield np.frombuffer(block, np.int64, count), np.frombuffer(block, np.float32, count, 8 * count)

    def times(self) -> Iterator[Times]:
        """Of the real readings."""
        return (times[~np.isnan(values)] for times, values in self.blocks())

    def sample(self) -> tuple[Times, Watts]:
        """The real readings of whole days, about a million at most, in the source's order."""
        stride, parts = len(self) // _SAMPLE_READINGS + 1, []
        first = next(int(times[0]) for times in self.times() if len(times))
        for times, values in self.blocks():
            rows = ((times - first) // DAY % stride == 0) & ~np.isnan(values)
            parts.append((times[rows], values[rows]))
        return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])

    def without(self, is_wrong: Callable[[Watts], NDArray[np.bool_]]) -> tuple["Series", int]:
        """With no reading wherever one is wrong, and how many were."""
        kept, count = Series(), sum(int(is_wrong(values).sum()) for _, values in self.blocks())
        for times, values in self.blocks() if count else ():
            kept.append(times, np.where(is_wrong(values), np.nan, values))
        return kept if count else self, count
