"""The tally: energy summed sample by sample, even through dips and outages that no window covers."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from ..frontend.mixing import aligned_samples
from ..frontend.settings import SAMPLE_BITS, TIME_BITS, Registers
from ..integers import Format, Integers
from .figures import HouseFigures
from .settings import ENERGY_SHIFT, POWER_UNIT_BITS

SUM = Format(64, signed=False)

_WRAP = SUM.max + 1
_CLOCK_WRAP = 2**32
_ENERGY_UNIT = 1 << 2 * SAMPLE_BITS + POWER_UNIT_BITS + ENERGY_SHIFT - TIME_BITS  # in units of `vi`


class Tally(NamedTuple):
    """Sums over every aligned sample from the reset up to the one that ends a result. They wrap."""

    samples: int = 0
    v: int = 0
    i: int = 0
    vi: int = 0

    def energy_since(self, earlier: "Tally", *, about: int = 0) -> float:
        """The net energy since `earlier`, free of both sensors' offsets and in the sensor's own direction.

        Its unit is that of `HouseFigures.imported`. `vi` wraps within weeks, so of all the energies that
        agree with it this gives the nearest to `about`.
        """
        samples, v, i, vi = (_signed(now - then) for now, then in zip(self, earlier, strict=True))
        offsets = v * i // samples if samples else 0
        return about + _signed(vi - offsets - about * _ENERGY_UNIT) / _ENERGY_UNIT


class HousePacket(Protocol):
    """What a `Tallier` needs of a result. `packets.Result` has it."""

    @property
    def house(self) -> HouseFigures | None: ...
    @property
    def lane(self) -> int: ...


class Tallier:
    """Keeps each lane's tally of one recording. It holds only the samples that no result has reached yet."""

    def __init__(self, registers: Registers) -> None:
        self.registers, self._skipped, self._tallies = registers, 0, [Tally()] * registers.lanes
        self._waiting: deque[list[tuple[Integers, Integers]]] = deque()
        self._delayed = np.zeros((2, 0), np.int64)

    def passing(self, pieces: Iterable[tuple[Integers, Integers]]) -> Iterator[tuple[Integers, Integers]]:
        """Yields the same `pieces` of codes on their way to a core, and keeps their samples for `at`."""
        for piece in pieces:
            self.keep(piece)
            yield piece

    def keep(self, piece: tuple[Integers, Integers]) -> None:
        delayed = self._delayed
        codes = np.concatenate([delayed, piece], axis=1) if delayed.size else np.asarray(piece, np.int64)
        aligned = aligned_samples(codes[0], codes[1], self.registers)
        self._skipped, self._delayed = aligned.skipped, codes[:, len(aligned.voltage) :]
        self._waiting.append(aligned.lanes)

    def at(self, result: HousePacket) -> Tally:
        """Its lane's tally at the end of `result`. Call it for each of a core's results in turn."""
        if result.lane == 0 and result.house:
            self._add((result.house.clock - self._skipped - self._tallies[0].samples) % _CLOCK_WRAP)
        elif result.lane == 0:
            self._add(self.registers.watchdog)
        return self._tallies[result.lane]

    def at_end(self, lane: int = 0) -> Tally:
        self._add(sum(len(lanes[0][0]) for lanes in self._waiting))
        return self._tallies[lane]

    def _add(self, count: int) -> None:
        while count and self._waiting:
            lanes = self._waiting.popleft()
            if count < (held := len(lanes[0][0])):
                self._waiting.appendleft([(v[count:], i[count:]) for v, i in lanes])
            pairs = zip(self._tallies, lanes, strict=True)
            self._tallies = [_added(tally, v[:count], i[:count]) for tally, (v, i) in pairs]
            count -= min(count, held)


def _added(tally: Tally, v: Integers, i: Integers) -> Tally:
    sums = zip(tally, (len(v), v.sum(), i.sum(), v @ i), strict=True)
    return Tally(*((total + int(more)) % _WRAP for total, more in sums))


def _signed(value: int) -> int:
    return (value + _WRAP // 2) % _WRAP - _WRAP // 2
