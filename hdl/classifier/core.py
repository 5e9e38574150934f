"""The `classifier` core: ADC samples in, appliance and readings out."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from ...golden.branch import IMAGE, METER
from ...golden.cnn.network import INPUT, OUTPUT
from ...golden.frontend.image import PIXEL
from ...golden.model import Model
from ...golden.packets import WORD_BYTES, Flags, PacketType, body_bytes
from ...golden.plan.classifier.timing import branch_plans, classifier_schedule
from ...golden.plan.cnn.plan import Plan
from ..arith.store import LOAD, load_in_turn
from ..bus.frames import Packetise, Shorten, framed
from ..cnn.layers import Layers
from ..frontend.core import FrontEnd
from ..frontend.formats import CODES, REGISTERS
from ..frontend.image import Canvas, Scale, Trace
from ..meter.core import Meter
from ..stream.ports import Stage, Stream, chain, fires, fork, join, widened
from ..stream.width import Gather
from .decision import Decide

SAMPLES = "samples"
_MOST_UNDER_WAY = 31  # samples and results; the pipeline that marks samples holds about half as many


class Classifier(Stage):
    """Takes codes, the voltage's in the low half of each beat, and gives one packet for each window.

    `last` ends a recording, and `registers` should change only between recordings. With a `least_step`, it
    watches a whole house. `load` takes the `classifier_bytes` of any model of the same shape. `busy` is high
    from the cycle after a sample is taken until it is known to end no result, or that result has left.
    `golden.plan.classifier.timing` gives latency and throughput.
    """

    registers: Stream
    load: Stream
    busy: Signal

    def __init__(self, model: Model, plan: Plan) -> None:
        timing, plans = classifier_schedule(model, plan), branch_plans(model, plan)
        size, classes, kind = model.settings.image_size, len(model.classes), PacketType.MEASUREMENT
        self._front_end, self._meter = FrontEnd(), Meter()
        self._drawing = {
            "scale": Scale(size=size),
            "trace": Trace(),
            "canvas": Canvas(size=size),
            "pixels": Gather(width=PIXEL.bits, parts=plan.pixels),
        }
        self._networks = {
            name: Layers(branch.network, plans[name], timing.networks[name])
            for name, branch in model.branches.items()
        }
        self._decide = Decide(
            model.decision, classes=classes, branches=len(model.branches), folded=plan.folded_exponential
        )
        self.packet_words = len(timing.house)  # at most
        self._packets = Packetise(PacketType.HOUSE, body_bytes=body_bytes(PacketType.HOUSE, classes))
        self._shorten = Shorten(kind, body_bytes=body_bytes(kind, classes))
        super().__init__(
            framed(CODES.size), framed(8 * WORD_BYTES), registers=In(REGISTERS), load=In(LOAD), busy=Out(1)
        )

        self.taps = {
            SAMPLES: self.i,
            **self._front_end.taps,
            INPUT: self._drawing["pixels"].o,
            **self._meter.taps,
        }
        for network in self._networks.values():
            self.taps |= network.taps
        self.taps |= {**self._decide.taps, OUTPUT: self.o}

    def elaborate(self, platform: object) -> Module:
        m = Module()
        front_end, meter, decide, packets = self._front_end, self._meter, self._decide, self._packets
        to_draw, to_meter = fork(m, chain(m, self.i, [("front_end", front_end)]))
        inputs = {
            IMAGE: chain(m, to_draw, self._drawing.items()),
            METER: chain(m, to_meter, [("meter", meter)]),
        }
        for (name, network), logits in zip(self._networks.items(), decide.i, strict=True):
            join(m, chain(m, inputs[name], [(f"{name}_network", network)]), logits)
        if METER not in self._networks:
            m.d.comb += meter.o.ready.eq(1)
        load_in_turn(m, self.load, [*(network.load for network in self._networks.values()), decide.load])

        m.submodules.decide, m.submodules.packets = decide, packets
        body = Cat(meter.readings.payload, widened(decide.winner, 16), decide.o.payload)
        classified = fires(packets.i) & ~front_end.blank
        m.d.comb += [
            front_end.registers.eq(self.registers),
            meter.registers.eq(self.registers),
            meter.totals.eq(front_end.totals),
            meter.duration.eq(front_end.duration),
            packets.i.valid.eq(front_end.blank | decide.o.valid & meter.readings.valid),
            packets.i.payload.eq(Cat(Mux(front_end.blank, 0, body), front_end.house)),
            packets.flags.valid.eq(1),
            packets.flags.payload.eq(
                front_end.flags | Mux(decide.unsure & ~front_end.blank, int(Flags.UNSURE), 0)
            ),
            decide.o.ready.eq(classified),
            meter.readings.ready.eq(classified),
            front_end.done.eq(fires(packets.i)),
        ]
        with m.If(fires(packets.i)):
            m.d.sync += self._shorten.brief.eq(front_end.blank | (self.registers.least_step == 0))
        join(m, chain(m, packets.o, [("shorten", self._shorten)]), self.o)
        self._count_under_way(m)
        return m

    def _count_under_way(self, m: Module) -> None:
        marked = self._front_end.marked
        marks, count = marked.payload.marks, Signal(range(_MOST_UNDER_WAY + 1))
        passed = fires(marked) & ~(marks.closes | marks.no_mains | marks.short)
        m.d.sync += count.eq(count + fires(self.i) - passed - (fires(self.o) & self.o.payload.last))
        m.d.comb += self.busy.eq(count.any())
