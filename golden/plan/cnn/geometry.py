"""How a layer's work is divided into beats and cycles. The RTL and the timing model both use these numbers.

A feature map streams in raster order, with a whole number of pixels in each beat. Each row starts on a new
beat, so the last beat of a row may have unused places, whose content is undefined.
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
    """The beats that carry a row of `size` pixels."""
    return -(-size // pixels)


@dataclass(frozen=True)
class SlidingWindow:
    """A square window's path over a square map of `size` pixels a side.

    It moves in steps. Each step takes in one beat, and may complete several windows side by side.
    """

    size: int
    kernel: int
    stride: int
    pixels: int  # in each beat of input

    @property
    def windows(self) -> int:
        """The windows in each beat of output."""
        return self.pixels // math.gcd(self.pixels, self.stride)

    @property
    def tiled(self) -> bool:
        """Whether the windows tile the map with no overlap and no gap, and the pixels come one at a time.

        A pool then needs only a running value for each tile. A row must also last longer than the update of
        that value, because the next row reads it.
        """
        return self.pixels == 1 and self.stride == self.kernel and self.size > latency.TILE_POOL

    @property
    def reach(self) -> int:
        """The beats of input that one beat of windows spans."""
        return beats((self.windows - 1) * self.stride + self.kernel, self.pixels)

    @property
    def row_beats(self) -> int:
        return beats(self.size, self.pixels)

    @property
    def emitting_rows(self) -> range:
        """The rows in which windows end. The columns in which they end are the same."""
        return range(self.kernel - 1, self.size, self.stride)

    @property
    def emitting_steps(self) -> range:
        """The steps of such a row that complete a beat of windows."""
        hop = self.windows * self.stride // self.pixels
        return range(self.reach - 1, self.reach - 1 + hop * beats(len(self.emitting_rows), self.windows), hop)

    @property
    def row_steps(self) -> int:
        """The steps in a row: one for each beat, and any more that flush the row's last windows out."""
        return max(self.row_beats, self.emitting_steps[-1] + 1)


@dataclass(frozen=True)
class Pacing:
    """How fast a stage takes its input. Each beat is split into `parts`, each one step of `window`."""

    window: SlidingWindow
    parts: int
    window_cycles: int  # the length of a step that completes windows; any other step lasts one cycle

    @property
    def beat_ends(self) -> list[int]:
        """The steps of a row that take the last part of a beat."""
        return [*range(self.parts - 1, self.window.row_beats - 1, self.parts), self.window.row_beats - 1]


@dataclass(frozen=True)
class Unroll:
    """The parallelism of a convolution or dense layer, which has `pixels` × `lanes` × `terms` multipliers."""

    pixels: int = 1  # input pixels taken at once
    lanes: int = 1  # output channels computed at once
    terms: int = 1  # products of each sum computed at once
    products_per_dsp: int = 2
    lut_terms: int = 0  # how many of `terms` are multiplied in LUTs
    scan: bool = False  # whether windows are read from a frame buffer, in place of a line buffer
    serial_scaling: bool = False  # whether requantisation uses a bit-serial multiplier, in place of a DSP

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
    """How a convolution or dense layer shares its multipliers over time.

    The layer works on one vector at a time: a window of a convolution, or one pixel of a dense layer's input.
    For each vector, an outer loop runs over groups of `unroll.lanes` output channels, and an inner loop over
    groups of `unroll.terms` products. Each turn of the inner loop takes one cycle.
    """

    unroll: Unroll
    source: Format
    outputs: int  # channels of the result
    length: int  # values in a vector
    beat_terms: int  # values of a vector in each beat: all of them, or one pixel's from a frame buffer
    vectors: int  # vectors in each sum: 1 for a convolution, and the input's pixels for a dense layer
    windows: int  # vectors that are worked on side by side

    def check(self) -> None:
        """Raises `InputError` if the unrolling does not fit the layer."""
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
        """The turns of the outer loop."""
        return self.outputs // self.unroll.lanes

    @property
    def term_folds(self) -> int:
        """The turns of the inner loop."""
        return self.length // self.unroll.terms

    @property
    def cycles(self) -> int:
        """The cycles that each vector takes."""
        return self.lane_folds * self.term_folds

    @property
    def contexts(self) -> int:
        """The accumulators of each lane. A dense layer keeps every output's sum between vectors."""
        return self.lane_folds if self.vectors > 1 else 1

    @cached_property
    def products(self) -> Products:
        operand = Format(self.source.bits, self.source.signed or centre(self.source) > 0)
        return Products(operand, self.unroll.terms - self.unroll.lut_terms, self.unroll.lut_terms)

    @property
    def biased(self) -> Format:
        """The format of a sum with its bias."""
        return biased(self.source, self.vectors * self.length)

    @property
    def scaling_cycles(self) -> int:
        """The cycles for which a requantiser is busy with each sum."""
        return MULTIPLIER.bits if self.unroll.serial_scaling else 1

    @property
    def sum_spacing(self) -> int:
        """The fewest cycles between two groups of finished sums."""
        return self.term_folds * (self.vectors if self.lane_folds == 1 else 1)

    @cached_property
    def requantised_lanes(self) -> int:
        """The fewest requantisers, for each window, that finish a group of sums before the next comes."""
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
