"""How a layer's work falls into beats. The RTL and the timing model are both built from these numbers.

A map streams in reading order, some whole pixels a beat. Each row starts on a new beat, so the last
beat of a row may have spare places, whose content means nothing.
"""

import math
from dataclasses import dataclass
from functools import cached_property

from ...arith.requantise import MULTIPLIER, biased, centre
from ...errors import InputError
from ...integers import Format
from .. import latency
from ..products import WIDE_BITS, Products


def divisors(number: int) -> list[int]:
    return [divisor for divisor in range(1, number + 1) if number % divisor == 0]


def beats(size: int, pixels: int) -> int:
    """In one row."""
    return -(-size // pixels)


@dataclass(frozen=True)
class Sweep:
    """A window's path over a map. It moves in steps, each of which takes in one beat of the row."""

    size: int
    kernel: int
    stride: int
    pixels: int  # in a beat

    @property
    def windows(self) -> int:
        """Side by side in a beat of output."""
        return self.pixels // math.gcd(self.pixels, self.stride)

    @property
    def tiles(self) -> bool:
        """Whether pixels come singly, and each belongs to one window at most, with none between windows.

        A row must also outlast the update of a tile's largest value, which the next row reads.
        """
        return self.pixels == 1 and self.stride == self.kernel and self.size > latency.TILE_POOL

    @property
    def reach(self) -> int:
        """Beats of input that one beat of windows covers."""
        return beats((self.windows - 1) * self.stride + self.kernel, self.pixels)

    @property
    def row_beats(self) -> int:
        return beats(self.size, self.pixels)

    @property
    def emitting_rows(self) -> range:
        return range(self.kernel - 1, self.size, self.stride)

    @property
    def emitting_steps(self) -> range:
        hop = self.windows * self.stride // self.pixels
        return range(self.reach - 1, self.reach - 1 + hop * beats(len(self.emitting_rows), self.windows), hop)

    @property
    def row_steps(self) -> int:
        """More than `row_beats` where the last windows must be pushed out with no input behind them."""
        return max(self.row_beats, self.emitting_steps[-1] + 1)


@dataclass(frozen=True)
class Pacing:
    """How a stage takes its input: in the steps of `sweep`, each of which is one of the `parts` of a beat."""

    sweep: Sweep
    parts: int
    window_cycles: int  # that a step lasts if it completes windows; any other lasts one

    @property
    def beat_ends(self) -> list[int]:
        """The steps of a row that take the last part of a beat."""
        return [*range(self.parts - 1, self.sweep.row_beats - 1, self.parts), self.sweep.row_beats - 1]


@dataclass(frozen=True)
class Unroll:
    """A linear layer has `pixels` × `lanes` × `terms` multipliers."""

    pixels: int = 1  # of input, in a beat
    lanes: int = 1  # output channels at once
    terms: int = 1  # of each sum at once
    products_per_dsp: int = 2
    lut_terms: int = 0  # of `terms`, those that are multiplied in LUTs
    scan: bool = False  # windows come from a stored map, and not from a line buffer
    serial_scaling: bool = False  # requantising takes a cycle for each bit of the multiplier, and no DSP

    def __post_init__(self) -> None:
        if not all(type(factor) is int and factor > 0 for factor in (self.pixels, self.lanes, self.terms)):
            raise InputError("pixels, lanes and terms must be whole numbers from 1")
        if type(self.products_per_dsp) is not int or self.products_per_dsp not in (1, 2):
            raise InputError("products_per_dsp must be 1 or 2")
        if type(self.lut_terms) is not int or not 0 <= self.lut_terms <= self.terms:
            raise InputError("lut_terms must be a whole number from 0 to terms")
        if type(self.scan) is not bool or type(self.serial_scaling) is not bool:
            raise InputError("scan and serial_scaling must be true or false")


@dataclass(frozen=True)
class Folding:
    """A linear layer on its multipliers.

    It works on one vector at a time: a window of a convolution, or one pixel of a dense layer's input.
    For each it passes over the groups of lanes and, within each of those, the groups of terms.
    """

    unroll: Unroll
    source: Format
    outputs: int
    length: int  # of a vector
    beat_terms: int  # of a vector in one beat: all, or one pixel's from a scan
    vectors: int  # in each sum
    windows: int  # vectors side by side

    def __post_init__(self) -> None:
        for name, factor, whole in (
            ("lanes", self.unroll.lanes, self.outputs),
            ("terms", self.unroll.terms, self.beat_terms),
        ):
            if whole % factor:
                raise InputError(f"{name} must divide {whole}, and {factor} does not")
        if self.sum_spacing < self.scaling_cycles:
            raise InputError(
                f"serial_scaling needs {self.scaling_cycles} cycles for each sum, and has {self.sum_spacing}"
            )

    @property
    def lane_folds(self) -> int:
        return self.outputs // self.unroll.lanes

    @property
    def term_folds(self) -> int:
        return self.length // self.unroll.terms

    @property
    def cycles(self) -> int:
        """For each vector."""
        return self.lane_folds * self.term_folds

    @property
    def contexts(self) -> int:
        """A dense layer's groups of lanes each keep their sums from one vector to the next."""
        return self.lane_folds if self.vectors > 1 else 1

    @cached_property
    def products(self) -> Products:
        operand = Format(self.source.bits, self.source.signed or centre(self.source) > 0)
        return Products(operand, self.unroll.terms - self.unroll.lut_terms, self.unroll.lut_terms)

    @property
    def biased(self) -> Format:
        return biased(self.source, self.vectors * self.length)

    @property
    def scaling_cycles(self) -> int:
        return MULTIPLIER.bits if self.unroll.serial_scaling else 1

    @property
    def sum_spacing(self) -> int:
        """The fewest cycles between two groups of finished sums."""
        return self.term_folds * (self.vectors if self.lane_folds == 1 else 1)

    @cached_property
    def requantised_lanes(self) -> int:
        """The fewest that pass on one group of sums before the next is ready."""
        turns = self.sum_spacing // self.scaling_cycles
        return next(lanes for lanes in divisors(self.unroll.lanes) if self.unroll.lanes <= lanes * turns)

    @property
    def scaling_turns(self) -> int:
        """The cycles that one group of sums takes to enter the requantisers."""
        return self.unroll.lanes // self.requantised_lanes * self.scaling_cycles

    @property
    def feed_latency(self) -> int:
        return latency.parameter_read(self.vectors * self.cycles)

    @property
    def latency(self) -> int:
        """From the first cycle of a sum's last vector to the pixel that it completes."""
        sums = self.cycles - 1 + self.feed_latency + latency.mac(self.products)
        turns = latency.SERIALISE + self.scaling_turns - self.scaling_cycles if self.scaling_turns > 1 else 0
        scaling = latency.requantise(
            self.outputs // self.requantised_lanes, serial=self.unroll.serial_scaling
        )
        return sums + turns + scaling + latency.GATHER

    @property
    def scaling_dsps(self) -> int:
        each = 0 if self.unroll.serial_scaling else 1 + (self.biased.bits > WIDE_BITS)
        return self.windows * self.requantised_lanes * each

    @property
    def dsps(self) -> int:
        lanes = beats(self.unroll.lanes, self.unroll.products_per_dsp)
        return self.windows * lanes * self.products.dsp_terms + self.scaling_dsps
