"""Area on the 7 series, in the units that every core's estimate uses."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from .cnn.geometry import LUT_MEMORY_DEPTH, beats

_BLOCK_SHAPES = {1: 16384, 2: 8192, 4: 4096, 9: 2048, 18: 1024, 36: 512}  # of half a BRAM36: width → depth
_BLOCK_WORTH_LUTS = 130  # where Yosys turns from LUT memory to block RAM


@dataclass(frozen=True)
class Area:
    lut: float = 0
    dsp: int = 0
    bram36: float = 0

    def __add__(self, other: "Area") -> "Area":
        return Area(self.lut + other.lut, self.dsp + other.dsp, self.bram36 + other.bram36)

    def __mul__(self, count: int) -> "Area":
        return Area(self.lut * count, self.dsp * count, self.bram36 * count)


def total(areas: Iterable[Area]) -> Area:
    return sum(areas, Area())


class Cost(NamedTuple):
    latency: int
    interval: int
    area: Area


def multiplexer_luts(width: int, choices: int) -> float:
    return width * beats(choices - 1, 3)


def store_area(width: int, depth: int) -> Area:
    return block_area(width, depth) if depth > LUT_MEMORY_DEPTH else memory_area(width, depth)


def memory_area(width: int, depth: int) -> Area:
    if depth == 1:
        return Area()
    blocks = block_area(width, depth)
    return (
        blocks if _storing_luts(width, depth) > _BLOCK_WORTH_LUTS * blocks.bram36 else lut_area(width, depth)
    )


def lut_area(width: int, depth: int) -> Area:
    return Area(_storing_luts(width, depth) + multiplexer_luts(width, beats(depth, 64)))


def _storing_luts(width: int, depth: int) -> int:
    return 4 * beats(width, 6) if depth <= 32 else 4 * beats(width, 3) * beats(depth, 64)


def block_area(width: int, depth: int) -> Area:
    halves = min(beats(width, wide) * beats(depth, deep) for wide, deep in _BLOCK_SHAPES.items())
    return Area(bram36=halves / 2)
