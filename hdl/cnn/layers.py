"""A network up to its logits, every layer working at once."""

from collections.abc import Iterator

from amaranth import Module
from amaranth.lib import data
from amaranth.lib.wiring import In

from ...golden.cnn import layers
from ...golden.cnn.network import INPUT, Network
from ...golden.plan.cnn import plan
from ...golden.plan.cnn.timing import Schedule
from ..arith.parameter_ram import LOAD, LoadPort, load_in_turn
from ..stream.ports import AlwaysReadyStream, Pipe, chain, join
from ..stream.values import array, shape_of
from .linear import Linear
from .pacer import Pacer
from .pool import MaxPool, Relu, TilePool
from .scan import Scan
from .window import LineBuffer


class Layers(Pipe):
    """The logits of `network`, under the plan `unrolled`. They stay on `o.payload` until the next begin.

    `timing` sizes the queues. None fills, provided that no two beats come closer together than they do in it,
    and that includes the last beat of one image and the first of the next. `load` takes the `parameter_bytes`
    of any network of the same shape. `taps` has each layer's result, for simulation.
    """

    load: LoadPort

    def __init__(self, network: Network, unrolled: plan.Plan, timing: Schedule) -> None:
        self._parts: dict[str, Pipe] = {}
        self.taps: dict[str, AlwaysReadyStream] = {}
        for stage in plan.stages(network, unrolled)[:-1]:
            name = stage.layer.name
            for role, part in _parts(stage, timing.queue_depths.get(name)):
                self._parts[f"{name}_{role}"] = part
                self.taps[name] = part.o
        self.latency = timing.last - int(timing.cycles[INPUT][0])  # from an image's first beat
        source, logits = network.source, network.steps[-1].source
        super().__init__(array(_pixel(source), unrolled.pixels), _pixel(logits), load=In(LOAD))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # Each part nests the same numbers as suits it: by pixel, by window, or as one vector.
        join(m, chain(m, self.i, self._parts.items(), regroup=True), self.o)
        load_in_turn(m, self.load, [part.load for part in self._parts.values() if isinstance(part, Linear)])
        return m


def _pixel(feature_map: layers.MapShape) -> data.ArrayLayout:
    return array(shape_of(feature_map.format), feature_map.channels)


def _parts(stage: plan.PlannedLayer, queue_depth: int | None) -> Iterator[tuple[str, Pipe]]:
    pixel, folding = _pixel(stage.source), stage.folding
    if queue_depth:
        yield "pacer", Pacer(stage.pacing, shape=array(pixel, stage.pixels), depth=queue_depth)

    if isinstance(stage.layer, layers.Linear) and folding:
        if stage.sweep and stage.scans:
            hold = folding.beat_terms // folding.unroll.terms
            yield "scan", Scan(stage.sweep, pixel=pixel, repeats=folding.lane_folds, hold=hold)
        else:
            yield "window", LineBuffer(stage.pacing.sweep, pixel=pixel)
        yield "sums", Linear(stage.layer, folding)
    elif stage.sweep:
        yield "max", (TilePool if stage.sweep.tiles else MaxPool)(stage.source, stage.sweep)
    else:
        yield "clamp", Relu(stage.source, stage.result, pixels=stage.pixels)
