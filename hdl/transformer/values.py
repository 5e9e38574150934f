"""The shapes of the transformer's values, and the joining of its units."""

from amaranth import Cat, Module, Mux, Value

from ...golden.transformer import formats
from ..stream.ports import Stream, bits, shape_of

READING, LEVEL, WIDE, OPERAND, SHARE = map(
    shape_of, (formats.READING, formats.LEVEL, formats.WIDE, formats.OPERAND, formats.SHARE)
)


def feed(m: Module, source: Stream, sink: Stream, *, when: Value | int = 1) -> None:
    """Joins streams between which the program leaves no stall, which spares their registers an enable."""
    m.d.comb += [bits(sink.payload).eq(bits(source.payload)), sink.valid.eq(source.valid & when)]


def merge(m: Module, sources: list[Stream], sink: Stream) -> None:
    """Of sources that are never valid together, into a sink that never stalls. Takes 1 cycle."""
    payload: Value | int = 0
    for source in sources:
        m.d.comb += source.ready.eq(1)
        payload |= Mux(source.valid, bits(source.payload), 0)
    m.d.sync += [sink.valid.eq(Cat(source.valid for source in sources).any()), bits(sink.payload).eq(payload)]
