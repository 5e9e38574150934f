"""A memory that Yosys and Vivado lay out alike."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, Protocol

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ...golden.plan.latency import LUT_RAM, RAM
from ...golden.plan.memories import block_pieces, suits_block_ram
from .pipeline import Pipeline
from .values import select

# `no_rw_check` spares the bypass that Yosys would build behind a block RAM for a word that is read as it is
# written. `nomem2reg` keeps a memory that is never written from becoming a constant before DSPs are packed.
# Yosys would narrow the products of such a constant, and then leave the sign bits of their registers
# undriven.
_FOR_YOSYS: dict[str, Any] = {"no_rw_check": 1, "nomem2reg": 1}


def memory_attributes(*, block: bool) -> dict[str, Any]:
    """For a `Memory` in block RAM or in LUTs, of which no word is read in the cycle that writes it."""
    return {"ram_style": "block" if block else "distributed", **_FOR_YOSYS}


class WritePort(Protocol):
    addr: Signal
    data: Signal
    en: Signal


class ReadPort(Protocol):
    addr: Signal
    data: Signal


class Ram(wiring.Component):
    """`depth` words of `width` bits, which start as `init`, with one port that writes and one that reads.

    `write.en` has a bit for each byte if the memory is written `by_byte`. `read.data` is the word that was at
    `read.addr`, `latency` cycles earlier. A word is undefined in the cycle that writes it, and new in the
    next.

    `block` puts it in block RAM or in LUTs; by default, where it costs less. A `latency` of `LUT_RAM` needs
    LUTs. Block RAM comes in the pieces of `block_pieces`. If there are several, `read.data` is one LUT from a
    register.
    """

    write: WritePort
    read: ReadPort

    def __init__(
        self,
        *,
        width: int,
        depth: int,
        init: Sequence[int] = (),
        block: bool | None = None,
        by_byte: bool = False,
        latency: int = RAM,
    ) -> None:
        self._block = (
            latency > LUT_RAM and depth > 1 and suits_block_ram(width, depth) if block is None else block
        )
        if self._block and latency < RAM:
            raise ValueError("a block RAM needs a cycle for its output register")
        self._pieces = block_pieces(width, depth, by_byte=by_byte) if self._block else [depth]
        self._init, self._by_byte, self.latency = list(init), by_byte, latency
        write = {"addr": Out(range(depth)), "data": Out(width), "en": Out(width // 8 if by_byte else 1)}
        read = {"addr": Out(range(depth)), "data": In(width)}
        super().__init__({"write": In(wiring.Signature(write)), "read": In(wiring.Signature(read))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # With its loader tied low, a memory with contents is a ROM, which Yosys cannot make `distributed`.
        styled = self._block or not self._init
        pipeline, words, inside = Pipeline(m), [], []
        for number, (start, depth) in enumerate(
            zip(accumulate([0, *self._pieces]), self._pieces, strict=False)
        ):
            m.submodules[f"piece{number}"] = memory = Memory(
                shape=len(self.read.data),
                depth=depth,
                init=self._init[start : start + depth],
                attrs=memory_attributes(block=self._block) if depth > 1 and styled else _FOR_YOSYS,
            )
            write, read = memory.write_port(granularity=8 if self._by_byte else None), memory.read_port()
            m.d.comb += [
                write.addr.eq(self.write.addr),
                write.data.eq(self.write.data),
                write.en.eq(Mux(self._within(self.write.addr, start, depth), self.write.en, 0)),
                read.addr.eq(self.read.addr),
            ]
            words.append(pipeline.register(read.data, "word", cycles=self.latency - 1))
            inside.append(self._within(self.read.addr, start, depth))

        piece = Signal(range(len(words)))
        for number, chosen in enumerate(inside[1:], 1):
            with m.If(chosen):
                m.d.comb += piece.eq(number)
        m.d.comb += self.read.data.eq(select(words, pipeline.register(piece, "piece", cycles=self.latency)))
        return m

    def _within(self, address: Value, start: int, depth: int) -> Value:
        """Each piece starts at a multiple of its depth, so the address's high bits tell."""
        low = (depth - 1).bit_length()
        return Const(1) if len(self._pieces) == 1 else Cat(address[low:]) == start >> low
