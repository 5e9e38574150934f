"""Activation functions, which work on each value by itself."""

from amaranth import Cat, Module, Mux

from ...golden.cnn import layers
from ...golden.cnn.layers import MapShape
from ...golden.plan import latency
from ...golden.plan.cnn.layers import PlannedRelu
from ..stream.pipeline import Pipeline
from ..stream.ports import Pipe
from ..stream.values import array, bits, shape_of
from .parts import Builders, Parts


class Relu(Pipe):
    """max(x, 0) for every channel of the `pixels` pixels in a beat.

    `source` and `result` are the shapes of the input and output maps. The result is unsigned, so a signed
    input loses its sign bit. An unsigned input is only delayed.

    Latency: `latency.RELU`. Throughput: one beat a cycle.
    """

    latency = latency.RELU

    def __init__(self, source: MapShape, result: MapShape, *, pixels: int) -> None:
        count = pixels * source.channels
        super().__init__(array(shape_of(source.format), count), array(shape_of(result.format), count))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pipeline = Pipeline(m)
        rectified = Cat(
            Mux(value[-1], 0, value[:-1]) if value.shape().signed else value for value in self.i.payload
        )
        m.d.comb += [
            bits(self.o.payload).eq(pipeline.register(rectified, "rectified")),
            self.o.valid.eq(pipeline.valid(self.i.valid, cycles=self.latency)),
        ]
        return m


def _relu(stage: PlannedRelu) -> Parts:
    yield "clamp", Relu(stage.source, stage.result, pixels=stage.pixels)


BUILDERS: Builders = {layers.Relu: _relu}
