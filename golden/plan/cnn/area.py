"""What a plan costs on the 7 series, worked out without synthesis.

DSPs are counted exactly. LUTs and block RAM are estimates, whose rates come from Yosys's netlists.
"""

from typing import Protocol

import numpy as np

from ...arith.requantise import MULTIPLIER, WEIGHT, accumulator
from ...cnn.network import Network
from ...integers import Integers
from .. import latency
from ..area import Area, Cost, memory_area, parameter_ram_area, total
from ..memories import multiplexer_luts
from .geometry import Folding, Sweep, beats
from .plan import Plan, PlannedLayer, stages
from .timing import Schedule, schedule

_BOOTH_LUTS = 37  # for each product, and for each chain of them
_SHELL_LUTS = 490  # framing, credits, packets, the loader and AXI4-Lite


class Costs(Protocol):
    """Of one core, under any plan for its CNN."""

    network: Network

    def arrivals(self, pixels: int) -> Integers:
        """The cycles in which the CNN gets its image, at `pixels` a beat."""
        ...

    def __call__(self, plan: Plan) -> Cost: ...


class CnnCosts:
    def __init__(self, network: Network) -> None:
        self.network = network

    def arrivals(self, pixels: int) -> Integers:
        return latency.ADMIT_IMAGE + np.arange(self.network.source.size**2 // pixels)

    def __call__(self, plan: Plan) -> Cost:
        timing = schedule(self.network, plan)
        area = layers_area(self.network, plan, timing) + ending_area(self.network.classes, plan)
        return Cost(timing.latency, timing.interval, area)


def layers_area(network: Network, plan: Plan, timing: Schedule) -> Area:
    laid = stages(network, plan)[:-1]
    queues = (
        queue_area(stage, depth) for stage in laid if (depth := timing.queue_depths.get(stage.layer.name))
    )
    return total(queues) + total(map(stage_area, laid))


def ending_area(classes: int, plan: Plan) -> Area:
    """The softmax, and the shell around a core."""
    exponential = Area(140, 1) if plan.folded_exponential else Area(70, 5)
    return exponential + Area(290 + 14 * classes + _SHELL_LUTS, 1)


def queue_area(stage: PlannedLayer, depth: int) -> Area:
    width = stage.arriving * stage.source.channels * stage.source.format.bits
    return memory_area(width, depth) + Area(12 + 4 * depth.bit_length())


def stage_area(stage: PlannedLayer) -> Area:
    pixel = stage.source.channels * stage.source.format.bits
    area = Area(2 + multiplexer_luts(stage.pixels * pixel, stage.arriving // stage.pixels))
    if stage.sweep:
        area += _windows(stage, stage.sweep, pixel)
    if stage.folding:
        area += _products(stage.folding) + _scaling(stage.folding, stage.result.format.bits)
    return area


def _windows(stage: PlannedLayer, sweep: Sweep, pixel: int) -> Area:
    if stage.folding and stage.folding.unroll.scan:
        return memory_area(pixel, sweep.size**2) + Area(60)
    larger = 0 if stage.folding else 1.75 * pixel
    if sweep.tiles and larger:
        return memory_area(pixel, beats(sweep.size, sweep.kernel)) + Area(20 + larger)
    lines = memory_area((sweep.kernel - 1) * sweep.pixels * pixel, sweep.row_beats)
    return lines + Area(20 + larger * sweep.windows * (sweep.kernel**2 - 1))


def _products(folding: Folding) -> Area:
    unroll, products = folding.unroll, folding.products
    sums, width = unroll.lanes * folding.windows, accumulator(products.operand, folding.length).bits
    weights = parameter_ram_area(unroll.terms * WEIGHT.bits, folding.vectors * folding.cycles) + Area(1)
    operands = multiplexer_luts(unroll.terms * folding.source.bits, folding.beat_terms // unroll.terms)
    each_sum = (len(products.cascades) + len(products.chains) - 1) * 18 + len(products.cascades)
    each_sum += _BOOTH_LUTS * (products.lut_terms + len(products.chains))
    each_sum += (folding.vectors * folding.term_folds > 1) * (width + 2)
    contexts = memory_area(sums * width, folding.contexts)
    return weights * unroll.lanes + contexts + Area(40 + folding.windows * operands + sums * each_sum)


def _scaling(folding: Folding, result_bits: int) -> Area:
    lanes, biased = folding.requantised_lanes, folding.biased.bits
    width = accumulator(folding.products.operand, folding.vectors * folding.length).bits
    store = parameter_ram_area(biased + MULTIPLIER.bits + 2, folding.outputs // lanes)
    each = 14 + 2 * result_bits + multiplexer_luts(width, folding.unroll.lanes // lanes)
    each += folding.unroll.serial_scaling * (2 * biased + 14)
    return store * lanes + Area(15 + lanes * folding.windows * each, folding.dsps)
