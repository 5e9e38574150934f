"""Energy sample by sample, which goes on through the dips and breaks that no window covers."""

from amaranth import Cat, Const, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...golden.frontend.settings import SAMPLE
from ...golden.house.tally import SUM, Tally
from ...golden.plan.classifier.latency import CARRY, REGISTER
from ..arith.products import SumOfProducts
from ..arith.wide import split_add
from ..frontend.formats import ALIGNED
from ..stream.pipeline import Pipeline
from ..stream.ports import AlwaysReadyStream, always_ready

TALLY_BITS = len(Tally._fields) * SUM.bits


class KeepTally(wiring.Component):
    """Counts the live samples since the reset, and sums their voltage, current and product in `tally`.

    In the cycle in which a sample comes and in the next, `tally` holds all those before it. Samples must be
    `latency.sum_of_products(SAMPLE.bits)` cycles apart, which is less than any conversion of a Pmod AD1.
    """

    i: AlwaysReadyStream
    tally: Signal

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
