"""ROMs. They lie in block RAM, because a table in LUTs synthesises to many levels of logic."""

from collections.abc import Sequence

from amaranth import Cat, Const, Module, Value

from ...golden.plan.transformer.area import varying_bits
from ..stream.memory import Ram


def read_rom(m: Module, words: Sequence[int], address: Value, *, width: int, name: str) -> Value:
    """The one of `words` at `address`, after `latency.RAM` cycles. Constant bits are not stored."""
    places = varying_bits(words)
    stored = [sum((word >> place & 1) << at for at, place in enumerate(places)) for word in words]
    m.submodules[name] = memory = Ram(width=len(places), depth=len(words), init=stored, block=True)
    m.d.comb += memory.read.addr.eq(address)
    read = dict(zip(places, memory.read.data, strict=True))
    return Cat(read.get(place, Const(words[0] >> place & 1, 1)) for place in range(width))
