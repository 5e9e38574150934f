"""The one place where the `cnn` core holds up its source."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...golden.plan import latency
from ..stream.counter import Counter
from ..stream.credits import Credits
from ..stream.pipeline import Pipeline
from ..stream.ports import AlwaysReadyStream, Stream, always_ready, fires


class AdmitImages(wiring.Component):
    """Lets images of `beats` beats, each of `shape`, into a network that cannot stall.

    After each image it rests for what is left of `interval`, which keeps the network's queues from filling.
    It also needs one of `most` credits for each, which keeps a place for the result; `finished` returns one.
    `busy` is high while an image that has come in whole is not yet finished.

    Latency: `latency.ADMIT_IMAGE`. Throughput: one beat a cycle.
    """

    i: Stream
    o: AlwaysReadyStream
    finished: Signal
    busy: Signal
    latency = latency.ADMIT_IMAGE

    def __init__(self, shape: Any, *, beats: int, interval: int, most: int) -> None:
        self._beats, self._rest, self._most = beats, interval - beats, most
        super().__init__(
            {
                "i": In(stream.Signature(shape)),
                "o": Out(always_ready(shape)),
                "finished": In(1),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pipeline, resting = Pipeline(m), Signal()
        # The credit is spent on the last beat, so it stays available for as long as its image is coming in.
        whole = Counter(m, self._beats, fires(self.i), name="beat").wraps
        places = Credits(
            m, most=self._most, initial=self._most, spent=whole, returned=self.finished, name="places"
        )
        if self._rest:
            m.d.sync += resting.eq(whole | resting & ~Counter(m, self._rest, resting, name="rest").last)
        m.d.comb += [
            self.i.ready.eq(places.available & ~resting),
            self.o.valid.eq(pipeline.valid(fires(self.i), cycles=self.latency)),
            self.o.payload.eq(pipeline.register(self.i.payload, "pixels", cycles=self.latency)),
            self.busy.eq(~places.holds(self._most)),
        ]
        return m
