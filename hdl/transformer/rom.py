"""Short tables of constants, in LUTs."""

from collections.abc import Sequence

from amaranth import Module, Mux, Value
from amaranth.lib.memory import Memory

from ...golden.plan.transformer.latency import ROM
from ..stream.pipeline import Pipeline

_PAGE_BITS = 4  # a LUT could take more, but synthesis may share a larger page's logic until it is deep


def read_rom(m: Module, words: Sequence[int], address: Value, *, width: int, name: str) -> Value:
    """The word at `address`, after `latency.ROM` cycles.

    A whole table at once would be deep logic. So the first cycle reads every page, and clears all the words
    but that of the right page, and the second merges them.
    """
    pipeline, size, found = Pipeline(m), 1 << _PAGE_BITS, []
    for number, first in enumerate(range(0, len(words), size)):
        m.submodules[f"{name}_page{number}"] = memory = Memory(
            shape=width, depth=size, init=words[first : first + size], attrs={"rom_style": "logic"}
        )
        read = memory.read_port(domain="comb")
        m.d.comb += read.addr.eq(address)
        found.append(pipeline.register(Mux(address[_PAGE_BITS:] == number, read.data, 0), "page"))
    while len(found) > 1:
        found = [*found[2:], found[0] | found[1]]
    return pipeline.register(found[0], name, cycles=ROM - 1)
