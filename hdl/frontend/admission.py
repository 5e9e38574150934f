"""The one place in the front end where a sample can wait."""

from amaranth import Cat, Module, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...golden.plan.classifier.latency import ADMIT_SAMPLE
from ..stream.pipeline import Pipeline
from ..stream.ports import AlwaysReadyStream, Stream, always_ready, fires
from ..stream.values import View, bits
from .formats import MARKED

# What a sample can set to work: the divider that places a boundary, the sweep over a period, or all the rest.
JOBS = data.StructLayout({"boundary": 1, "period": 1, "result": 1})


class AdmitSamples(wiring.Component):
    """Turns a stream of marked samples into a flow. A sample waits while one of its jobs is under way.

    A job is under way from its sample until its bit of `finished` is high.
    Latency: `ADMIT_SAMPLE`. Throughput: one sample a cycle.
    """

    i: Stream
    o: AlwaysReadyStream
    finished: View
    latency = ADMIT_SAMPLE

    def __init__(self) -> None:
        super().__init__(
            {"i": In(stream.Signature(MARKED)), "o": Out(always_ready(MARKED)), "finished": In(JOBS)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pipeline, marked, under_way = Pipeline(m), self.i.payload, Signal(JOBS.size)
        jobs = Cat(marked.crossing.boundary, marked.marks.period, marked.marks.ends)
        m.d.sync += under_way.eq(under_way & ~bits(self.finished) | jobs & fires(self.i).replicate(len(jobs)))
        m.d.comb += [
            self.i.ready.eq(~(jobs & under_way).any()),
            self.o.valid.eq(pipeline.valid(fires(self.i), cycles=ADMIT_SAMPLE)),
            self.o.payload.eq(pipeline.register(marked, "admitted", cycles=ADMIT_SAMPLE)),
        ]
        return m
