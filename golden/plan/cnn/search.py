"""The unrollings of a network that are worth a closer look.

Layer by layer, it keeps each partial plan that no other beats in both time and price.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from math import inf, prod
from typing import NamedTuple, TypeVar

from ...cnn.layers import Conv, Linear
from ...cnn.network import ShapedLayer
from ...errors import InputError
from ...integers import Integers
from ..area import Area
from .area import Costs, queue_area, stage_area
from .geometry import Unroll, divisors
from .plan import Plan, PlannedLayer, lay, pixel_choices
from .timing import queue_depth, stage_pass

_MAX_PIXELS = 16  # in a beat of input: wider than any DMA on a Zynq-7000 can feed
_CLOSE = 0.01  # of two partial plans this near in time, only the cheaper is kept

T = TypeVar("T")


class Prices(NamedTuple):
    """In LUTs. A DSP for products can later give way to LUTs; one for scaling cannot."""

    product_dsp: float = 80  # about what its two products cost there
    scaling_dsp: float = 80
    bram36: float = 60

    def of(self, area: Area, scaling_dsps: int = 0) -> float:
        dsps = self.product_dsp * (area.dsp - scaling_dsps) + self.scaling_dsp * scaling_dsps
        return area.lut + dsps + self.bram36 * area.bram36


class Partial(NamedTuple):
    """Some first layers, with all their products on DSPs."""

    plan: Plan
    leaving: int  # pixels in a beat
    given: Integers  # the cycles of those beats
    area: Area
    scaling_dsps: int


@dataclass(frozen=True)
class PlanSearch:
    costs: Costs
    prices: Prices
    latency: float = inf
    interval: float = inf
    breadth: int | None = None  # the cheapest of each kind that are followed up

    def partials(self) -> list[Partial]:
        """Each reaches the logits."""
        network, start = self.costs.network, int(self.costs.arrivals(1)[0])
        partials = [
            Partial(Plan(pixels, {}), pixels, self.costs.arrivals(pixels), Area(), 0)
            for pixels in divisors(network.source.size)
            if pixels <= _MAX_PIXELS
        ]

        def merits(each: Partial) -> tuple[Hashable, int, float]:
            return each.leaving, int(each.given[-1]) - start, self.prices.of(each.area, each.scaling_dsps)

        for step in network.steps[:-1]:
            options = {pixels: self._options(step, pixels) for pixels in {each.leaving for each in partials}}
            longer = (self._extended(each, *option) for each in partials for option in options[each.leaving])
            partials = self._front(filter(None, longer), merits)
        return partials

    def _options(self, step: ShapedLayer, arriving: int) -> list[tuple[PlannedLayer, Area]]:
        """The ways to lay a layer that are the cheapest for their work."""

        def merits(option: tuple[PlannedLayer, Area]) -> tuple[Hashable, int, float]:
            stage, area = option
            unroll = stage.folding.unroll if stage.folding else Unroll()
            kind = stage.leaving, unroll.scan, unroll.serial_scaling
            return kind, _work(stage), self.prices.of(area, _scaling_dsps(stage))

        return self._front(((stage, stage_area(stage)) for stage in self._ways(step, arriving)), merits)

    def _ways(self, step: ShapedLayer, arriving: int) -> Iterator[PlannedLayer]:
        for unroll in self._unrolls(step, arriving):
            with suppress(InputError):
                yield lay(step, arriving, unroll)

    def _unrolls(self, step: ShapedLayer, arriving: int) -> Iterator[Unroll | None]:
        if not isinstance(step.layer, Linear):
            yield None
            return
        is_conv = isinstance(step.layer, Conv)
        products = step.layer.weight.size * step.result.size**2
        length = step.source.channels * (step.layer.kernel**2 if is_conv else 1)
        for factors in product(
            pixel_choices(step, arriving), divisors(step.result.channels), divisors(length)
        ):
            if products <= self.latency * prod(factors):
                for scan, serial in product((False, True) if is_conv else (False,), (False, True)):
                    yield Unroll(*factors, scan=scan, serial_scaling=serial)

    def _extended(self, partial: Partial, stage: PlannedLayer, area: Area) -> Partial | None:
        work, plan = stage_pass(stage, partial.given), partial.plan
        if work.given[-1] > self.latency or work.busy > self.interval:
            return None
        if work.popped is not None:
            area += queue_area(stage, queue_depth(partial.given, work.popped, int(work.popped[-1]) + 1))
        if stage.folding:
            plan = Plan(plan.pixels, {**plan.layers, stage.layer.name: stage.folding.unroll})
        scaling_dsps = partial.scaling_dsps + _scaling_dsps(stage)
        return Partial(plan, stage.leaving, work.given, partial.area + area, scaling_dsps)

    def _front(self, items: Iterable[T], merits: Callable[[T], tuple[Hashable, int, float]]) -> list[T]:
        """Of each kind, those that are clearly quicker than all that cost less."""
        kinds: dict[Hashable, list[tuple[int, T]]] = defaultdict(list)
        rated = sorted(((*merits(item), item) for item in items), key=lambda each: (each[2], each[1]))
        for kind, cycles, _, item in rated:
            if not kinds[kind] or cycles < kinds[kind][-1][0] * (1 - _CLOSE):
                kinds[kind].append((cycles, item))
        return [item for kept in kinds.values() for _, item in kept[: self.breadth]]


def _scaling_dsps(stage: PlannedLayer) -> int:
    return stage.folding.scaling_dsps if stage.folding else 0


def _work(stage: PlannedLayer) -> int:
    if not stage.folding:
        return 0
    vectors = len(stage.sweep.emitting_rows) * len(stage.sweep.emitting_steps) if stage.sweep else 1
    return vectors * stage.folding.vectors * stage.folding.cycles
