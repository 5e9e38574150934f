"""The timing, the area and the planner's choices for each layer type. `PLANNED` lists them."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import product
from math import gcd, prod
from typing import Any, ClassVar, TypeVar

from ...cnn.layers import AvgPool, Conv, Dense, Layer, Linear, MaxPool, Pool, Relu
from ...errors import InputError
from ...integers import Integers
from .. import latency
from ..area import Area, memory_area
from .datapath_area import frame_buffer_area, line_buffer_area, mac_area, requantiser_area
from .geometry import Folding, Pacing, SlidingWindow, Unroll, beats, divisors
from .pacing import StageTiming, paced, scanned
from .stage import PlannedLayer

W = TypeVar("W", bound=Linear | Pool)


class _Windowed(PlannedLayer[W]):
    """A layer that slides a window over its input."""

    @cached_property
    def window(self) -> SlidingWindow:
        return SlidingWindow(self.source.size, self.layer.kernel, self.layer.stride, self.pixels)

    @property
    def leaving(self) -> int:
        return self.window.windows

    @property
    def pacing(self) -> Pacing:
        return Pacing(self.window, self.arriving // self.pixels, 1)

    def check(self) -> None:
        # Synthesis would prune the logic that makes such pixels, and the planned area would be wrong.
        if gcd(self.pixels, self.window.stride) > self.window.kernel:
            raise InputError(
                f"its stride skips the same places in each beat of {self.pixels} pixels; give it fewer"
            )


class PlannedLinear(_Windowed[Linear]):
    """A layer that multiplies vectors by its weights. Each window is one vector."""

    UNROLLED = True
    _SCANS: ClassVar[tuple[bool, ...]]  # the values that `Unroll.scan` may have

    @property
    @abstractmethod
    def _pixel_choices(self) -> list[int]: ...

    @property
    @abstractmethod
    def _vectors_per_sum(self) -> int: ...

    @property
    def pixels(self) -> int:
        return self.unroll.pixels

    @property
    def _vector_length(self) -> int:
        return self.window.kernel**2 * self.source.channels

    @cached_property
    def folding(self) -> Folding:  # pyright: ignore[reportIncompatibleMethodOverride]
        return Folding(
            self.unroll,
            self.source.format,
            outputs=self.result.channels,
            length=self._vector_length,
            beat_terms=self.source.channels if self.unroll.scan else self._vector_length,
            vectors=self._vectors_per_sum,
            windows=self.window.windows,
        )

    @property
    def pacing(self) -> Pacing:
        if self.unroll.scan:  # the frame buffer stores a pixel in every cycle
            return Pacing(SlidingWindow(self.source.size, 1, 1, 1), self.arriving, 1)
        return replace(super().pacing, window_cycles=self.folding.cycles)

    @property
    def multiplier_cycles(self) -> int:
        return len(self.window.emitting_rows) * len(self.window.emitting_steps) * self.folding.cycles

    def check(self) -> None:
        if self.pixels not in self._pixel_choices:
            raise InputError(f"pixels must be one of {self._pixel_choices}, not {self.pixels}")
        super().check()
        if self.unroll.scan and (True not in self._SCANS or self.pixels > 1):
            raise InputError("only a convolution that takes one pixel at a time can scan")
        self.folding.check()

    def unrolls(self, latency: float) -> Iterator[Unroll]:
        products = self.layer.products_per_pixel * self.result.size**2
        for factors in product(
            self._pixel_choices, divisors(self.result.channels), divisors(self._vector_length)
        ):
            if products <= latency * prod(factors):
                for scan, serial in product(self._SCANS, (False, True)):
                    yield Unroll(*factors, scan=scan, serial_scaling=serial)

    def timing(self, arrivals: Integers) -> StageTiming:
        folding, steps = self.folding, paced(self.pacing, arrivals)
        if self.unroll.scan:
            vectors = scanned(self.window, steps, folding.cycles)
        else:
            vectors = steps.delayed(latency.WINDOW)
        last_of_each_sum = vectors.outputs[folding.vectors - 1 :: folding.vectors]
        return vectors._replace(outputs=last_of_each_sum + folding.latency)

    def datapath_area(self) -> Area:
        arithmetic = mac_area(self.folding) + requantiser_area(self.folding, self.result.format.bits)
        return arithmetic + Area(dsp=self.folding.dsps)


class PlannedConv(PlannedLinear):
    """Each window gives one pixel of the result. It comes from a line buffer, or from a frame buffer."""

    _SCANS = (False, True)

    @property
    def _pixel_choices(self) -> list[int]:
        return divisors(self.arriving)

    @property
    def _vectors_per_sum(self) -> int:
        return 1

    def datapath_area(self) -> Area:
        buffer_area = frame_buffer_area if self.unroll.scan else line_buffer_area
        return buffer_area(self.window, self.source.pixel_bits) + super().datapath_area()


class PlannedDense(PlannedLinear):
    """It stores no map: each input pixel is a vector, and the sums run on until the last pixel."""

    _SCANS = (False,)

    @cached_property
    def window(self) -> SlidingWindow:
        return SlidingWindow(self.source.size, 1, 1, self.pixels)

    @property
    def _pixel_choices(self) -> list[int]:
        return [1]

    @property
    def _vectors_per_sum(self) -> int:
        return self.source.size**2


class PlannedPool(_Windowed[Pool]):
    """Tiled windows need one running value for each tile of a row. Others need a line buffer and a tree."""

    @property
    @abstractmethod
    def latency(self) -> int:
        """From the step that completes a window to its result."""

    def timing(self, arrivals: Integers) -> StageTiming:
        return paced(self.pacing, arrivals).delayed(self.latency)

    def _buffer_area(self, running_bits: int) -> Area:
        """`running_bits` is the width of one channel's running value."""
        if not self.window.tiled:
            return line_buffer_area(self.window, self.source.pixel_bits)
        tiles = beats(self.window.size, self.window.kernel)
        return memory_area(self.source.channels * running_bits, tiles) + Area(20)


class PlannedMaxPool(PlannedPool):
    """It has comparators and multiplexers in LUTs, and no DSP."""

    _LUTS_PER_BIT = 1.75  # of a comparator and its multiplexer

    @property
    def latency(self) -> int:
        return latency.TILE_POOL if self.window.tiled else latency.window_tree(self.window.kernel)

    def datapath_area(self) -> Area:
        window = self.window
        comparators = 1 if window.tiled else window.windows * (window.kernel**2 - 1)
        logic = Area(self._LUTS_PER_BIT * self.source.pixel_bits * comparators)
        return self._buffer_area(self.source.format.bits) + logic


class PlannedAvgPool(PlannedPool):
    """It sums each window, adds a half, and divides by a constant. It needs no DSP."""

    @property
    def _division_stages(self) -> int:
        """One for each bit of the result, unless the kernel is a power of two, which needs only a shift."""
        return 0 if self.layer.kernel.bit_count() == 1 else self.source.format.bits

    @property
    def latency(self) -> int:
        summing = latency.TILE_POOL if self.window.tiled else latency.window_tree(self.window.kernel)
        return summing + latency.BIAS + self._division_stages

    def datapath_area(self) -> Area:
        window, bits, count = self.window, self.source.format.bits, self.window.kernel**2
        sum_bits = bits + (count - 1).bit_length()
        adders = 2 * sum_bits if window.tiled else (count - 1) * (bits + 1)
        divider = self._division_stages * (count.bit_length() + 2)
        return self._buffer_area(sum_bits) + Area(window.windows * self.source.channels * (adders + divider))


class PlannedRelu(PlannedLayer[Relu]):
    def timing(self, arrivals: Integers) -> StageTiming:
        return StageTiming(arrivals + latency.RELU, interval=1)

    def datapath_area(self) -> Area:
        """It is little more than a register, and flip-flops are not counted."""
        return Area()


PLANNED: dict[type[Layer], type[PlannedLayer[Any]]] = {
    Conv: PlannedConv,
    Dense: PlannedDense,
    MaxPool: PlannedMaxPool,
    AvgPool: PlannedAvgPool,
    Relu: PlannedRelu,
}
