"""A RAM that Yosys and Vivado map to the same blocks."""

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

# `no_rw_check` stops Yosys from adding bypass logic for a word that is read while it is written.
# `nomem2reg` stops it from turning a memory that is never written into a constant, which would set off the
# fault that `arith.multiply.full_width` describes.
_FOR_YOSYS: dict[str, Any] = {"no_rw_check": 1, "nomem2reg": 1}


def memory_attributes(*, block: bool) -> dict[str, Any]:
    """Attributes that put a `Memory` in block RAM or LUT RAM. Never read a word as it is written."""
    return {"ram_style": "block" if block else "distributed", **_FOR_YOSYS}


class WritePort(Protocol):
    addr: Signal
    data: Signal
    en: Signal


class ReadPort(Protocol):
    addr: Signal
    data: Signal


class Ram(wiring.Component):
    """A simple dual-port RAM of `depth` words of `width` bits, whose initial contents are `init`.

    - `write` stores `data` at `addr` while `en` is high. With `by_byte`, `en` has one bit for each byte.
    - `read` gives on `data` the word that was at `addr`, `latency` cycles earlier. A read of a word in the
      cycle that writes it is undefined, and a read in the next cycle gives the new word.

    `block` chooses block RAM or LUT RAM; the default is whichever costs less. Block RAM needs a latency of at
    least `RAM`. It is cut into the power-of-two pieces of `block_pieces`, and if there are several, one LUT
    after the output registers selects among them.

    Throughput: one read and one write a cycle.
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
        # With its write port tied low, an initialised memory is a ROM, which Yosys cannot make `distributed`.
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
        """Whether `address` lies in a piece. Each is aligned to its depth, so the high bits tell."""
        low = (depth - 1).bit_length()
        return Const(1) if len(self._pieces) == 1 else Cat(address[low:]) == start >> low
