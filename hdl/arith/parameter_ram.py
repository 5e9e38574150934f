"""Memory for parameters that are built in, and can be replaced at run time."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Protocol

import numpy as np
from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...golden.plan.latency import RAM
from ...golden.plan.memories import LUT_MEMORY_DEPTH
from ..stream.counter import Counter
from ..stream.memory import Ram
from ..stream.pipeline import Pipeline
from ..stream.values import View, array, bits

# A link of the chain that a load passes along. After a reset, the target keeps the first bytes that are
# `valid` on `data`, as many as it holds. It passes later ones on through `spare_data` and `spare_valid`, a
# cycle later. `full` is high once all of its own are stored.
LOAD = wiring.Signature(
    {"data": Out(8), "valid": Out(1), "spare_data": In(8), "spare_valid": In(1), "full": In(1)}
)
_STORING = 3  # cycles that any target has to write its last byte


class LoadPort(Protocol):
    """A port with the signature `LOAD`."""

    signature: wiring.Signature
    data: Signal
    valid: Signal
    spare_data: Signal
    spare_valid: Signal
    full: Signal


class ParameterRam(wiring.Component):
    """A parameter RAM. `words` has the word at `address` of each of `banks` banks, `latency` cycles later.

    `content`, and the bytes of `load`, give `run` words of `word_bytes` to each bank in turn, round and
    round. So the same bytes suit any number of banks. A `latency` of 1 needs a store that is small enough for
    LUTs. With `kept_bits`, only that many of each word's low bits are stored, and the rest read as 0.
    """

    address: Signal
    words: View
    load: LoadPort

    def __init__(
        self,
        content: bytes,
        *,
        banks: int,
        word_bytes: int,
        run: int = 1,
        latency: int = RAM,
        kept_bits: int | None = None,
    ) -> None:
        self._run, self._word_bytes, self.latency = run, word_bytes, latency
        self._kept_bits = kept_bits or 8 * word_bytes
        rounds = np.frombuffer(content, np.uint8).reshape(-1, banks, run, word_bytes)
        self._banks = [
            [int.from_bytes(word.tobytes(), "little") for word in bank.reshape(-1, word_bytes)]
            for bank in rounds.swapaxes(0, 1)
        ]
        self.depth = len(rounds) * run
        super().__init__(
            {"address": In(range(self.depth)), "words": Out(array(8 * word_bytes, banks)), "load": In(LOAD)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pipeline, last = Pipeline(m), Signal()
        data, taken = take_bytes(m, self.load, last)
        byte = Counter(m, self._word_bytes, taken, name="byte")
        offset = Counter(m, self._run, byte, name="offset")
        bank = Counter(m, len(self._banks), offset, name="bank")
        filling = Signal.like(self.address)
        last_round = Signal(init=self.depth == self._run)
        m.d.comb += last.eq(bank.ends & last_round)
        with m.If(bank.wraps):
            m.d.sync += last_round.eq(filling == max(self.depth - self._run - 1, 0))
        with m.If(byte.wraps):
            rewinds = offset.last & ~bank.last if len(self._banks) > 1 else Const(0)
            m.d.sync += filling.eq(filling + Mux(rewinds, 1 - self._run, 1))
        word, stored = Signal(8 * self._word_bytes, reset_less=True), self._stored(m, data, taken, byte, bank)
        with m.If(taken):
            m.d.sync += word.eq(Cat(word[8:], stored))
        address = pipeline.register(filling, "written")

        words = []
        for index, content in enumerate(self._banks):
            m.submodules[f"bank{index}"] = memory = Ram(
                width=self._kept_bits,
                depth=self.depth,
                init=[each % 2**self._kept_bits for each in content],
                block=self.depth > LUT_MEMORY_DEPTH,
                latency=self.latency,
            )
            m.d.comb += [
                memory.write.en.eq(pipeline.valid(byte.wraps & (bank.value == index), cycles=1)),
                memory.write.addr.eq(address),
                memory.write.data.eq(word),
                memory.read.addr.eq(self.address),
            ]
            words.append(memory.read.data | Const(0, len(word)))
        m.d.comb += bits(self.words).eq(Cat(words))
        return m

    def _stored(self, m: Module, data: Value, taken: Value, byte: Counter, bank: Counter) -> Value:
        """What to keep for `data`, which is `taken` for that `byte` of a word in that `bank`."""
        return data


def take_bytes(m: Module, load: LoadPort, last: Value) -> tuple[Value, Value]:
    """Makes a target of `load`. Gives each byte that is its own, and a flag for it, both from flip-flops.

    While that flag is high, `last` must say whether the byte is the last that the target holds.
    """
    pipeline, taken, filled = Pipeline(m), Signal(name="taken"), Signal(name="filled")
    data, passes = pipeline.register(load.data, "loaded"), filled | taken & last
    m.d.sync += [filled.eq(passes), taken.eq(load.valid & ~passes), load.spare_valid.eq(load.valid & passes)]
    m.d.comb += [load.spare_data.eq(data), load.full.eq(pipeline.valid(filled, cycles=_STORING))]
    return data, taken


def load_in_turn(m: Module, load: LoadPort, targets: Sequence[LoadPort]) -> None:
    """Chains `targets`, so that the bytes of `load` fill one after another. Every link is a register."""
    first, last = targets[0], targets[-1]
    m.d.comb += [first.data.eq(load.data), first.valid.eq(load.valid)]
    for earlier, later in pairwise(targets):
        m.d.comb += [later.data.eq(earlier.spare_data), later.valid.eq(earlier.spare_valid)]
    m.d.comb += [
        load.spare_data.eq(last.spare_data),
        load.spare_valid.eq(last.spare_valid),
        load.full.eq(last.full),
    ]
