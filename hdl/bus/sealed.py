"""The classifier as every board that samples has it: from a converter's codes to sealed packets."""

from amaranth import Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...golden.packets import LANE_SHIFT
from ...golden.seal import Speaker
from ..arith.parameter_ram import LOAD, LoadPort
from ..classifier.core import Classifier
from ..house.tally import LaneTallies
from ..stream.pipeline import Pipeline
from ..stream.ports import AlwaysReadyStream, Stream, always_ready, chain, fires, join
from ..stream.skid import SkidBuffer
from ..stream.values import View, bits
from .adc import AdcAdapter
from .blanking import BlankPackets
from .seal import Seal


class SealedCore(wiring.Component):
    """Runs `core` on a converter's samples, and gives the bytes of the frames that `golden.seal.sealed` has.

    A window has up to `lanes` packets of up to `words` words, which must all have left before the next one
    ends. `absent` is high from a sample that the converter did not give until the next one that it does.

    `speaker`, `identity` and `in_header` are those of `Seal`, and `registers`, `load` and `overruns` those of
    `AdcAdapter`. The attribute `packets` is the stream of packets before they are sealed.

    Latency: the sum of those of `AdcAdapter`, two `SkidBuffer`s and `Seal`. Throughput: the core's.
    """

    i: AlwaysReadyStream
    o: Stream
    absent: Signal
    registers: View
    load: LoadPort
    identity: Signal
    in_header: Signal
    overruns: Signal

    def __init__(self, core: Classifier, speaker: Speaker, *, lanes: int, words: int) -> None:
        self._core, self._adapter = core, AdcAdapter(core, packets=lanes, words=words)
        self._blanking, self._seal = BlankPackets(classes=speaker.classes), Seal(speaker)
        self._tallies = LaneTallies(lanes=lanes) if speaker.polarity else None
        self.packets = self._seal.i
        super().__init__(
            {
                "i": In(always_ready(self._adapter.i.payload.shape())),
                "o": Out(stream.Signature(8)),
                "absent": In(1),
                "registers": In(core.registers.shape()),
                "load": In(LOAD),
                "identity": self._seal.signature.members["identity"],
                "in_header": Out(1),
                "overruns": Out(32),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        adapter, blanking, seal, admitted = self._adapter, self._blanking, self._seal, self._core.admitted
        # The skid buffers keep the seal's `ready` from running back through both the others.
        before, after = (SkidBuffer(seal.i.payload.shape()) for _ in range(2))
        stages = {"adapter": adapter, "before": before, "blanking": blanking, "after": after, "seal": seal}
        join(m, chain(m, self.i, stages.items()), self.o)
        wiring.connect(m, wiring.flipped(self.load), adapter.load)
        m.d.comb += [
            adapter.registers.eq(self.registers),
            seal.identity.eq(self.identity),
            self.in_header.eq(seal.in_header),
            self.overruns.eq(adapter.overruns),
        ]

        # A sample is admitted long before the next is taken, so `absent` is still its own.
        missed = Signal()
        with m.If(admitted.valid & admitted.payload.marks.ends):
            m.d.sync += [blanking.blank.eq(missed | self.absent), missed.eq(self.absent)]
        with m.Elif(admitted.valid & self.absent):
            m.d.sync += missed.eq(1)

        if tallies := self._tallies:
            m.submodules.tallies = tallies
            in_packet = Signal()
            with m.If(fires(seal.i)):
                m.d.sync += in_packet.eq(~seal.i.payload.last)
            m.d.sync += tallies.lane.eq(seal.i.payload.data[LANE_SHIFT:])
            m.d.comb += [
                tallies.i.valid.eq(admitted.valid),
                tallies.i.payload.sample.eq(admitted.payload.sample),
                bits(tallies.i.payload.clamps).eq(self._core.clamps),
                tallies.ends.eq(admitted.payload.marks.ends),
                seal.tally.eq(tallies.tally),
                seal.ended.eq(Pipeline(m).valid(fires(seal.i) & ~in_packet, cycles=1)),
            ]
        return m
