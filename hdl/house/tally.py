"""The tally: energy summed sample by sample, even through dips and outages that no window covers."""

from amaranth import Cat, Const, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...golden.frontend.settings import SAMPLE
from ...golden.house.tally import SUM, Tally
from ...golden.plan.classifier.latency import CARRY, REGISTER, TALLY
from ..arith.products import SumOfProducts
from ..arith.wide import split_add
from ..frontend.formats import ALIGNED
from ..stream.pipeline import Pipeline
from ..stream.ports import AlwaysReadyStream, always_ready

TALLY_BITS = len(Tally._fields) * SUM.bits


class KeepTally(wiring.Component):
    """Accumulates the count, Σv, Σi and Σvi of all live samples since the reset.

    `i` takes the phase-corrected samples of `Align`, which are `live` once its delay lines have filled.
    `tally` has those four sums of 64 bits, from its lowest bits up. They wrap. In the cycle in which a sample
    comes and in the next, they cover exactly the samples before it. Σvi is undefined from a reset until the
    first live sample has been added.

    Latency: `TALLY`, since the multiplier is bit-serial. Samples must be that many cycles apart, which is
    less than any conversion of a Pmod AD1 takes.
    """

    i: AlwaysReadyStream
    tally: Signal
    latency = TALLY

    def __init__(self) -> None:
        super().__init__({"i": In(always_ready(ALIGNED)), "tally": Out(TALLY_BITS)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.products = products = SumOfProducts(
            first_bits=SAMPLE.bits, second_bits=SAMPLE.bits, sum_bits=SUM.bits
        )
        pipeline, sample = Pipeline(m), Signal.like(self.i.payload, reset_less=True)
        with m.If(self.i.valid):
            m.d.sync += sample.eq(self.i.payload)
        live = pipeline.valid(self.i.valid & self.i.payload.live, cycles=REGISTER)
        adding = pipeline.valid(live, cycles=CARRY)

        sums = [Signal(SUM.bits, name=name) for name in Tally._fields[:-1]]
        for total, term in zip(sums, (Const(1), sample.voltage, sample.current), strict=True):
            more = split_add(m, total, term, width=SUM.bits)
            with m.If(adding):
                m.d.sync += total.eq(more)
        m.d.comb += [
            products.i.valid.eq(live),  # no term is the last, so the sum never ends
            products.i.payload.first.eq(sample.voltage),
            products.i.payload.second.eq(sample.current),
            self.tally.eq(Cat(*sums, products.o.payload)),
        ]
        return m
