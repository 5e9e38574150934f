"""Convolution and dense layers: vectors and stored weights, folded onto one MAC array."""

from amaranth import Cat, Module, signed
from amaranth.lib.wiring import In

from ...golden.cnn import layers
from ...golden.cnn.parameters import scaling_bytes, weight_bytes
from ...golden.integers import Format
from ...golden.plan.cnn.geometry import Folding
from ..arith.mac import Mac
from ..arith.parameter_ram import LOAD, LoadPort, load_in_turn
from ..arith.requantise import Requantise
from ..stream.ports import Pipe, chain
from ..stream.values import array, bits, shape_of
from ..stream.width import Gather, Serialise
from .feed import Feed


class Linear(Pipe):
    """The pixels of `layer`'s result, from its vectors: windows, or a dense layer's input pixels.

    Each vector must stay on `i.payload` as `Feed` says. A result stays on `o.payload` until the next one's
    first channels come. `load` replaces the weights, and then the scaling.

    Latency: `folding.latency` from a sum's last vector. Throughput: one vector in every `folding.cycles`.
    """

    load: LoadPort

    def __init__(self, layer: layers.Linear, folding: Folding) -> None:
        self._layer, self._folding, self.latency = layer, folding, folding.latency
        super().__init__(
            array(shape_of(folding.source), folding.windows, folding.beat_terms),
            array(signed(layer.bits), folding.windows, folding.outputs),
            load=In(LOAD),
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        layer, folding, unroll = self._layer, self._folding, self._folding.unroll
        lanes, windows = folding.requantised_lanes, folding.windows
        mac = Mac(
            folding.products,
            vectors=windows,
            lanes=unroll.lanes,
            length=folding.vectors * folding.length,
            contexts=folding.contexts,
            products_per_dsp=unroll.products_per_dsp,
        )
        feed = Feed(weight_bytes(layer), folding, mac)
        requantise = Requantise(
            scaling_bytes(layer, folding.source),
            source=mac.sum,
            biased=folding.biased,
            result=Format(layer.bits, signed=True),
            lanes=lanes,
            vectors=windows,
            serial=unroll.serial_scaling,
        )
        stages: dict[str, Pipe] = {"feed": feed, "mac": mac}
        if folding.scaling_turns > 1:
            stages["serialise"] = Serialise(
                requantise.i.payload.shape(), parts=unroll.lanes // lanes, hold=folding.scaling_cycles
            )
        stages["requantise"] = requantise
        stages["gather"] = Gather(requantise.o.payload.shape(), parts=folding.outputs // lanes)
        # A vector is cut into groups of terms, and the lanes into turns at the requantiser.
        gathered = chain(m, self.i, stages.items(), regroup=True)
        load_in_turn(m, self.load, [feed.load, requantise.load])

        by_channel = array(layer.bits, folding.outputs, windows)(gathered.payload)
        m.d.comb += [
            bits(self.o.payload).eq(
                Cat(channel[window] for window in range(windows) for channel in by_channel)
            ),
            self.o.valid.eq(gathered.valid),
        ]
        return m
