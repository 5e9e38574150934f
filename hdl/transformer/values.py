"""The shapes of the transformer's numbers, and helpers that route always-ready streams between its units."""

from collections.abc import Sequence

from amaranth import Cat, Module, Mux, Shape, Value
from amaranth.lib import data

from ...golden.plan.transformer.latency import MERGE
from ...golden.transformer import formats
from ..stream.pipeline import Pipeline
from ..stream.ports import AnyStream, Tap, check_layouts
from ..stream.values import View, bits, shape_of

READING, LEVEL, WIDE, OPERAND, RECIPROCAL = map(
    shape_of, (formats.READING, formats.LEVEL, formats.WIDE, formats.OPERAND, formats.RECIPROCAL)
)


def beats(valid: Value, payload: Value | View) -> Tap:
    """Bundles a `valid` flag and a `payload` as an always-ready source, for `feed` and `merge`."""
    return Tap(valid, Cat(1), payload)


def feed(m: Module, source: AnyStream | Tap, sink: AnyStream, *, when: Value | int = 1) -> None:
    """Passes the beats of `source` to `sink` in the cycles `when` a condition holds, and drops the others.

    The layouts must agree, as for `join`. It ignores `ready`, so the caller must know that the sink has room.
    """
    check_layouts(source, sink)
    m.d.comb += [bits(sink.payload).eq(bits(source.payload)), sink.valid.eq(source.valid & when)]


def merge(m: Module, sources: Sequence[AnyStream | Tap]) -> Tap:
    """A registered multiplexer of `sources` that have one layout, and are never valid together.

    Latency: `latency.MERGE`.
    """
    *others, last = sources
    pipeline, shape, payload = Pipeline(m), last.payload.shape(), bits(last.payload)
    for source in others:
        check_layouts(source, last)
        payload = Mux(source.valid, bits(source.payload), payload)
    valid = pipeline.valid(Cat(source.valid for source in sources).any(), cycles=MERGE)
    merged = pipeline.register(payload, "merged", cycles=MERGE, shape=Shape.cast(shape))
    return beats(valid, View(shape, merged) if isinstance(shape, data.Layout) else merged)
