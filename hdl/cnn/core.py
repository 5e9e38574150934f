"""The `cnn` core: images in, packets out."""

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...golden.cnn.network import INPUT, OUTPUT, Network
from ...golden.frontend.image import PIXEL
from ...golden.packets import WORD_BYTES, PacketType, body_bytes
from ...golden.plan.cnn.plan import Plan
from ...golden.plan.cnn.timing import schedule
from ..arith.softmax import Softmax
from ..arith.store import LOAD
from ..bus.frames import FLAG_BITS, FixLength, Packetise, framed
from ..stream.fifo import Fifo
from ..stream.ports import Stage, Stream, chain, join, widened
from .layers import Layers


class Cnn(Stage):
    """Takes images in reading order, `plan.pixels` bytes a beat, and gives one packet for each.

    `load` takes the `parameter_bytes` of any network of the same shape, while no image is under way.
    `busy` is high from the cycle after an image's first beat until its packet has left.
    `taps` has each stage's output, for simulation. `golden.plan.cnn.timing` gives latency and throughput.
    """

    load: Stream
    busy: Signal

    def __init__(self, network: Network, plan: Plan) -> None:
        timing, width, kind = schedule(network, plan), plan.pixels * PIXEL.bits, PacketType.CLASSIFICATION
        self._frames = FixLength(width=width, beats=network.source.size**2 // plan.pixels)
        self._flags = Fifo(width=FLAG_BITS, depth=timing.latency // timing.interval + 2)
        self._layers = Layers(network, plan, timing)
        self._softmax = Softmax(classes=network.classes, folded=plan.folded_exponential)
        self._packets = Packetise(kind, body_bytes=body_bytes(kind, network.classes))
        super().__init__(framed(width), framed(8 * WORD_BYTES), load=In(LOAD), busy=Out(1))
        self.taps = {
            INPUT: self._frames.o,
            **self._layers.taps,
            network.layers[-1].name: self._softmax.o,
            OUTPUT: self.o,
        }

    def elaborate(self, platform: object) -> Module:
        m = Module()
        results = chain(
            m, self.i, [("frames", self._frames), ("layers", self._layers), ("softmax", self._softmax)]
        )
        wiring.connect(m, wiring.flipped(self.load), self._layers.load)
        m.submodules.packets = packets = self._packets
        join(m, chain(m, self._frames.flags, [("flags", self._flags)]), packets.flags)
        m.d.comb += [
            packets.i.payload.eq(Cat(widened(self._softmax.winner, 16), results.payload)),
            packets.i.valid.eq(results.valid),
            results.ready.eq(packets.i.ready),
            self.busy.eq(self._frames.busy | self._flags.o.valid | packets.o.valid),
        ]
        join(m, packets.o, self.o)
        return m
