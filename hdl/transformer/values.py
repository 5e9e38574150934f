"""The shapes of the transformer's values, and the joining of its units."""

from collections.abc import Sequence

from amaranth import Cat, Module, Mux, Value

from ...golden.plan.transformer.latency import MERGE
from ...golden.transformer import formats
from ..stream.pipeline import Pipeline
from ..stream.ports import AnyStream, Tap
from ..stream.values import bits, shape_of

READING, LEVEL, WIDE, OPERAND, SHARE = map(
    shape_of, (formats.READING, formats.LEVEL, formats.WIDE, formats.OPERAND, formats.SHARE)
)


def beats(valid: Value, payload: Value) -> Tap:
    """A flow that is made of values at hand."""
    return Tap(valid, Cat(1), payload)


def feed(m: Module, source: AnyStream | Tap, sink: AnyStream, *, when: Value | int = 1) -> None:
    """Passes a flow's beats on `when` a condition holds. A narrower sink gets their lowest bits."""
    m.d.comb += [bits(sink.payload).eq(bits(source.payload)), sink.valid.eq(source.valid & when)]


def merge(m: Module, sources: Sequence[AnyStream | Tap]) -> Tap:
    """One flow of the beats of flows that are never valid together. Takes `latency.MERGE` cycles."""
    *others, last = sources
    pipeline, payload = Pipeline(m), bits(last.payload)
    for source in others:
        payload = Mux(source.valid, bits(source.payload), payload)
    return beats(
        pipeline.valid(Cat(source.valid for source in sources).any(), cycles=MERGE),
        pipeline.register(payload, "merged", cycles=MERGE, shape=len(bits(last.payload))),
    )
