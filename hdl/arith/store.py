"""Memory for parameters that are built in, and can be replaced at run time."""

import numpy as np
from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ...golden.plan.cnn.geometry import LUT_MEMORY_DEPTH
from ..stream.ports import Counter, Stream, array, bits
from ..stream.replay import BLOCK_RAM

# `data` is taken in each cycle where `valid` is high. `done` answers in the cycle of the last byte.
LOAD = wiring.Signature({"data": Out(8), "valid": Out(1), "done": In(1)})


class Store(wiring.Component):
    """Reads one word from each of `banks` banks at once.

    `content`, and every load, gives `run` words to each bank in turn, round and round. So the same
    bytes suit any number of banks. The next byte goes to `load_byte` of a word in `load_bank`.

    Latency: 1 cycle in which `read` is high.
    """

    address: Signal
    read: Signal
    words: Stream
    load: Stream
    load_byte: Signal
    load_bank: Signal

    def __init__(self, content: bytes, *, banks: int, word_bytes: int, run: int) -> None:
        self._run, self._word_bytes = run, word_bytes
        rounds = np.frombuffer(content, np.uint8).reshape(-1, banks, run, word_bytes)
        self._banks = [
            [int.from_bytes(word.tobytes(), "little") for word in bank.reshape(-1, word_bytes)]
            for bank in rounds.swapaxes(0, 1)
        ]
        self.depth = len(rounds) * run
        super().__init__(
            {
                "address": In(range(self.depth)),
                "read": In(1),
                "words": Out(array(8 * word_bytes, banks)),
                "load": In(LOAD),
                "load_byte": Out(range(word_bytes)),
                "load_bank": Out(range(banks)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        byte = Counter(m, self._word_bytes, self.load.valid, name="byte")
        offset = Counter(m, self._run, byte.wraps, name="offset")
        bank = Counter(m, len(self._banks), offset.wraps, name="bank")
        filling, address = Signal.like(self.address), Signal.like(self.address, reset_less=True)
        m.d.comb += [
            self.load.done.eq(bank.wraps & (filling == self.depth - 1)),
            self.load_byte.eq(byte.value),
            self.load_bank.eq(bank.value),
        ]
        with m.If(self.load.done):
            m.d.sync += filling.eq(0)
        with m.Elif(byte.wraps):
            rewinds = offset.last & ~bank.last if len(self._banks) > 1 else Const(0)
            m.d.sync += filling.eq(filling + Mux(rewinds, 1 - self._run, 1))
        word = Signal(8 * self._word_bytes, reset_less=True)
        with m.If(self.load.valid):
            m.d.sync += [word.eq(Cat(word[8:], self.load.data)), address.eq(filling)]

        words = []
        for index, content in enumerate(self._banks):
            writing = Signal()
            m.d.sync += writing.eq(byte.wraps & (bank.value == index))
            m.submodules[f"bank{index}"] = memory = Memory(
                shape=len(word),
                depth=self.depth,
                init=content,
                attrs=BLOCK_RAM if self.depth > LUT_MEMORY_DEPTH else {},
            )
            write, read = memory.write_port(), memory.read_port()
            m.d.comb += [write.en.eq(writing), write.addr.eq(address), write.data.eq(word)]
            m.d.comb += [read.en.eq(self.read), read.addr.eq(self.address)]
            words.append(read.data)
        m.d.comb += bits(self.words).eq(Cat(words))
        return m


def load_in_turn(m: Module, load: Stream, targets: list[Stream]) -> None:
    """Hands the bytes of `load` to one target after another."""
    finished: Value = Cat(target.done for target in targets).any()
    turn = Counter(m, len(targets), finished, name="turn")
    m.d.comb += load.done.eq(turn.wraps)
    for index, target in enumerate(targets):
        m.d.comb += [target.data.eq(load.data), target.valid.eq(load.valid & (turn.value == index))]
