"""Tables of constants, in LUTs."""

from collections.abc import Sequence

from amaranth import Const, Module, Value
from amaranth.lib.memory import Memory

from ...golden.plan.transformer.latency import ROM
from ..stream.pipeline import Pipeline

_PAGE_BITS = 5  # one LUT holds a bit of every word of a page


def read_rom(m: Module, words: Sequence[int], address: Value, *, width: int, name: str) -> Value:
    """The word at `address`, after `latency.ROM` cycles.

    The first cycle reads every page, and the second chooses one. A whole table at once would be deep logic.
    """
    pipeline, size, pages = Pipeline(m), 1 << _PAGE_BITS, []
    for first in range(0, len(words), size):
        if not any(page := words[first : first + size]):
            pages.append(Const(0, width))
            continue
        m.submodules[f"{name}_page{len(pages)}"] = memory = Memory(
            shape=max(page).bit_length(), depth=size, init=page, attrs={"rom_style": "logic"}
        )
        read = memory.read_port()
        m.d.comb += read.addr.eq(address)
        pages.append(read.data | Const(0, width))
    return pipeline.select(pages, pipeline.register(address[_PAGE_BITS:], "page"), name, cycles=ROM - 1)
