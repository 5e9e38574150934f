"""Pairing a layer's operands with its stored weights."""

import numpy as np
from amaranth import Cat, Module, Signal
from amaranth.lib.wiring import In

from ...golden.arith.requantise import centre
from ...golden.plan.cnn.geometry import Folding
from ..arith.mac import Mac
from ..arith.store import LOAD, Store
from ..stream.pipeline import Pipeline
from ..stream.ports import Counter, Stage, Stream, array, bits, select


class Feed(Stage):
    """Holds each beat until it has given a `Mac` all of its terms, centred, with their weights.

    Latency: 1 cycle. Throughput: one beat out a cycle.
    """

    load: Stream

    def __init__(self, weights: bytes, folding: Folding, mac: Mac) -> None:
        self._folding, unroll = folding, folding.unroll
        # In each word of an odd lane, the weights that share a DSP with those of the lane before.
        self._lending = folding.products.dsp_terms if unroll.products_per_dsp == 2 else 0
        words = np.frombuffer(weights, np.int8).reshape(-1, unroll.lanes, folding.term_folds, unroll.terms)
        words = words.copy()
        words[:, 1::2, :, : self._lending] -= words[:, :-1:2, :, : self._lending] < 0
        self._store = Store(
            words.tobytes(), banks=unroll.lanes, word_bytes=unroll.terms, run=folding.term_folds
        )
        beat = array(unroll.terms * folding.source.bits, folding.windows, folding.beat_terms // unroll.terms)
        super().__init__(beat, mac.i.payload.shape(), load=In(LOAD))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.store = store = self._store
        folding, pipeline = self._folding, Pipeline(m, self.o)
        step = self.i.valid & pipeline.advance
        terms = Counter(m, folding.term_folds, step, name="terms")
        lanes = Counter(m, folding.lane_folds, terms.wraps, name="lanes")
        vector = Counter(m, folding.vectors, lanes.wraps, name="vector")
        part, spent = terms, terms.last & lanes.last
        if folding.unroll.scan:  # a beat is one pixel, which comes again for each group of lanes
            part = Counter(m, len(self.i.payload[0]), step, name="part")
            spent = part.last

        centres = sum(centre(folding.source) << folding.source.bits * n for n in range(folding.unroll.terms))
        fields = {
            "operands": Cat(select(list(window), part.value) ^ centres for window in self.i.payload),
            "context": lanes.value if folding.contexts > 1 else Cat(),
            "first": terms.first & vector.first,
            "last": terms.last & vector.last,
        }
        beat = {name: pipeline.register(value, name) for name, value in fields.items()}
        beat["weights"] = store.words
        m.d.comb += [
            store.address.eq(Counter(m, store.depth, step, name="address").value),
            store.read.eq(pipeline.advance),
            bits(self.o.payload).eq(Cat(beat[name] for name, _ in self.o.payload.shape())),
            self.o.valid.eq(pipeline.valid(self.i.valid, cycles=1)),
            self.i.ready.eq(pipeline.advance & spent),
        ]
        self._load(m, store)
        return m

    def _load(self, m: Module, store: Store) -> None:
        """Takes the `Mac`'s borrow off each weight on its way in."""
        signs = Signal(self._folding.length, reset_less=True)  # the last is that of the lane before
        with m.If(self.load.valid):
            m.d.sync += signs.eq(Cat(self.load.data[-1], signs))
        lends = store.load_bank[:1].any() & (store.load_byte < self._lending) & signs[-1]
        m.d.comb += [
            store.load.data.eq(self.load.data - lends),
            store.load.valid.eq(self.load.valid),
            self.load.done.eq(store.load.done),
        ]
