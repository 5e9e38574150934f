"""The shapes of the transformer's numbers, and helpers that route always-ready streams between its units."""

from collections.abc import Sequence

from amaranth import Cat, Module, Mux, Value

from ...golden.plan.transformer.latency import MERGE
from ...golden.transformer import formats
from ..stream.pipeline import Pipeline
from ..stream.ports import AnyStream, Tap
from ..stream.values import bits, shape_of

READING, LEVEL, WIDE, OPERAND, RECIPROCAL = map(
    shape_of, (formats.READING, formats.LEVEL, formats.WIDE, formats.OPERAND, formats.RECIPROCAL)
)


def beats(valid: Value, payload: Value) -> Tap:
    """Bundles a `valid` flag and a `payload` as an always-ready source, for `feed` and `merge`."""
    return Tap(valid, Cat(1), payload)


def feed(m: Module, source: AnyStream | Tap, sink: AnyStream, *, when: Value | int = 1) -> None:
    """Passes the beats of `source` to `sink` in the cycles `when` a condition holds, and drops the others.

    Unlike `join`, it checks no layout and ignores `ready`. A narrower sink gets the payload's lowest bits.
    """
    m.d.comb += [bits(sink.payload).eq(bits(source.payload)), sink.valid.eq(source.valid & when)]


def merge(m: Module, sources: Sequence[AnyStream | Tap]) -> Tap:
    """A registered multiplexer of `sources` that are never valid together. Latency: `latency.MERGE`."""
    *others, last = sources
    pipeline, payload = Pipeline(m), bits(last.payload)
    for source in others:
        payload = Mux(source.valid, bits(source.payload), payload)
    return beats(
        pipeline.valid(Cat(source.valid for source in sources).any(), cycles=MERGE),
        pipeline.register(payload, "merged", cycles=MERGE, shape=len(bits(last.payload))),
    )
