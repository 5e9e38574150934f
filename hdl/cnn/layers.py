"""A network up to its logits, every layer working at once."""

from collections.abc import Iterator

from amaranth import Module
from amaranth.lib.wiring import In

from ...golden.cnn import layers
from ...golden.cnn.network import Network
from ...golden.plan.cnn import plan
from ...golden.plan.cnn.geometry import beats
from ...golden.plan.cnn.timing import Schedule
from ..arith.store import LOAD, load_in_turn
from ..stream.fifo import Fifo
from ..stream.ports import Stage, Stream, chain, join
from ..stream.width import Split
from .linear import Linear
from .pool import MaxPool, Relu, TilePool
from .scan import Scan
from .window import Window


class Layers(Stage):
    """`load` takes the `parameter_bytes` of any network of the same shape. `timing` sizes the FIFOs."""

    load: Stream

    def __init__(self, network: Network, unrolled: plan.Plan, timing: Schedule) -> None:
        self._parts: dict[str, Stage] = {}
        self.taps: dict[str, Stream] = {}
        for stage in plan.stages(network, unrolled)[:-1]:
            name = stage.layer.name
            for role, part in _parts(stage, timing.fifo_depths.get(name)):
                self._parts[f"{name}_{role}"] = part
                self.taps[name] = part.o
        source, logits = network.source, network.steps[-1].source
        beat_bits = unrolled.pixels * source.channels * source.format.bits
        super().__init__(beat_bits, logits.channels * logits.format.bits, load=In(LOAD))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        join(m, chain(m, self.i, self._parts.items()), self.o)
        load_in_turn(m, self.load, [part.load for part in self._parts.values() if isinstance(part, Linear)])
        return m


def _parts(stage: plan.Stage, fifo_depth: int | None) -> Iterator[tuple[str, Stage]]:
    pixel_bits = stage.source.channels * stage.source.format.bits
    if fifo_depth:
        yield "fifo", Fifo(width=stage.arriving * pixel_bits, depth=fifo_depth, buffered=True)
    if stage.pixels < stage.arriving:
        row = beats(stage.source.size, stage.pixels)
        yield "split", Split(width=stage.pixels * pixel_bits, parts=stage.arriving // stage.pixels, row=row)

    if isinstance(stage.layer, layers.Linear) and stage.folding:
        if stage.sweep and stage.folding.unroll.scan:
            yield "scan", Scan(stage.sweep, width=pixel_bits, repeats=stage.folding.lane_folds)
        elif stage.sweep:
            yield "window", Window(stage.sweep, width=pixel_bits)
        yield "sums", Linear(stage.layer, stage.folding)
    elif stage.sweep:
        yield "max", (TilePool if stage.sweep.tiles else MaxPool)(stage.source, stage.sweep)
    else:
        yield "clamp", Relu(stage.source, stage.result, pixels=stage.pixels)
