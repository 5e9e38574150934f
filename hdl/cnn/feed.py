"""Pairing a layer's operands with its stored weights."""

import numpy as np
from amaranth import Cat, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In

from ...golden.arith.requantise import centre
from ...golden.plan.cnn.geometry import Folding
from ..arith.mac import Mac
from ..arith.parameter_ram import LOAD, LoadPort, ParameterRam
from ..stream.counter import Counter
from ..stream.pipeline import Pipeline
from ..stream.ports import Pipe
from ..stream.values import array, bits, shape_of


class Feed(Pipe):
    """Gives `mac` all the terms of each beat, centred on zero, with their weights, in the order of `folding`.

    A beat must stay on `i.payload` until then: a whole vector for `folding.cycles`, or a scan's pixel for as
    many cycles as it has groups of terms. `load` replaces the `weights`.

    Latency: `folding.feed_latency`. Throughput: one beat out a cycle.
    """

    load: LoadPort

    def __init__(self, weights: bytes, folding: Folding, mac: Mac) -> None:
        self._folding, self._store, self.latency = folding, _Weights(weights, folding), folding.feed_latency
        terms = folding.unroll.terms
        beat = array(shape_of(folding.source), folding.windows, folding.beat_terms // terms, terms)
        super().__init__(beat, mac.i.payload.shape(), load=In(LOAD))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.store = store = self._store
        wiring.connect(m, wiring.flipped(self.load), store.load)
        folding, pipeline, running = self._folding, Pipeline(m), Signal()
        step = self.i.valid | running
        terms = Counter(m, folding.term_folds, step, name="terms")
        lanes = Counter(m, folding.lane_folds, terms, name="lanes")
        vector = Counter(m, folding.vectors, lanes, name="vector")
        if (
            folding.unroll.scan
        ):  # a beat is one pixel, which stays valid, and comes again for each group of lanes
            part = Counter(m, len(self.i.payload[0]), step, name="part")
        else:
            part = terms
            m.d.sync += running.eq(step & ~lanes.wraps)

        centres = sum(centre(folding.source) << folding.source.bits * n for n in range(folding.unroll.terms))
        operands = (
            pipeline.select(
                [bits(each) ^ centres for each in window], part.value, "operands", cycles=self.latency
            )
            for window in self.i.payload
        )
        marks = {
            "context": lanes.value if folding.contexts > 1 else Cat(),
            "first": terms.first & vector.first,
            "last": terms.last & vector.last,
        }
        beat = {name: pipeline.register(value, name, cycles=self.latency) for name, value in marks.items()}
        beat |= {"operands": Cat(operands), "weights": store.words}
        m.d.comb += [
            store.address.eq(Counter(m, store.depth, step, name="address").value),
            bits(self.o.payload).eq(Cat(beat[name] for name, _ in self.o.payload.shape())),
            self.o.valid.eq(pipeline.valid(step, cycles=self.latency)),
        ]
        return m


class _Weights(ParameterRam):
    """A bank for each lane. Where two lanes share a DSP, the odd one's weights have paid `Mac`'s borrow."""

    def __init__(self, weights: bytes, folding: Folding) -> None:
        unroll, self._length = folding.unroll, folding.length
        # In each word of an odd lane, the weights that share a DSP with those of the lane before.
        self._lending = folding.products.dsp_terms if unroll.products_per_dsp == 2 and unroll.lanes > 1 else 0
        words = (
            np.frombuffer(weights, np.int8).reshape(-1, unroll.lanes, folding.term_folds, unroll.terms).copy()
        )
        words[:, 1::2, :, : self._lending] -= words[:, :-1:2, :, : self._lending] < 0
        super().__init__(
            words.tobytes(),
            banks=unroll.lanes,
            word_bytes=unroll.terms,
            run=folding.term_folds,
            latency=folding.feed_latency,
        )

    def _stored(self, m: Module, data: Value, taken: Value, byte: Counter, bank: Counter) -> Value:
        if not self._lending:
            return data
        signs = Signal(self._length, reset_less=True)  # the last is that of the lane before
        with m.If(taken):
            m.d.sync += signs.eq(Cat(data[-1], signs))
        return data - (bank.value[0] & byte.flag(range(self._lending), "lends") & signs[-1])
