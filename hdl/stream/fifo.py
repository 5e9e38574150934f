"""First-in, first-out storage between pipelines that never stall and whatever must wait."""

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.hdl import Assert
from amaranth.lib import stream, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ...golden.plan import latency
from .counter import Counter
from .credits import Credits
from .memory import Ram, memory_attributes
from .ports import AlwaysReadyStream, Pipe, Stage, Stream, always_ready, fires, has_room, join
from .values import bits


class Queue(wiring.Component):
    """Holds up to `depth` beats of the flow `i`, each from its arrival until the cycle of its `pop`.

    `available` is a flip-flop that says that a beat is there, and `pop` drops the oldest. The memory is read
    in every cycle, so no enable reaches the data: `head` is the beat that was oldest `latency.RAM` cycles
    ago. `block` is as for `Ram`. Latency: `latency.CREDIT` to `available`. Throughput: one beat a cycle.
    """

    i: AlwaysReadyStream
    available: Signal
    pop: Signal
    head: Any

    def __init__(self, shape: Any, *, depth: int, block: bool | None = None) -> None:
        self._depth, self._block = depth, block
        super().__init__(
            {"i": In(always_ready(shape)), "available": Out(1), "pop": In(1), "head": Out(shape)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.beats = beats = Ram(width=len(bits(self.head)), depth=self._depth, block=self._block)
        waiting = Credits(
            m, most=self._depth, initial=0, spent=self.pop, returned=self.i.valid, name="waiting"
        )
        m.d.comb += [
            beats.write.addr.eq(Counter(m, self._depth, self.i.valid, name="tail").value),
            beats.write.data.eq(self.i.payload),
            beats.write.en.eq(self.i.valid),
            beats.read.addr.eq(Counter(m, self._depth, self.pop, name="oldest").value),
            self.available.eq(waiting.available),
            bits(self.head).eq(beats.read.data),
        ]
        return m


class Buffer(wiring.Component):
    """Takes the flow `i`, and offers its beats on the stream `o`, straight from flip-flops.

    It lies in LUTs, and holds `depth` beats. The producer keeps within that by spending a credit on each.
    Latency: `latency.BUFFER`. Throughput: one beat a cycle.
    """

    i: AlwaysReadyStream
    o: Stream
    latency = latency.BUFFER

    def __init__(self, shape: Any, *, depth: int) -> None:
        self._depth, self.level = depth, Signal(range(depth + 1))  # beats inside; only proofs drive it
        super().__init__({"i": In(always_ready(shape)), "o": Out(stream.Signature(shape))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        attributes = memory_attributes(block=False) if self._depth > 1 else {}
        m.submodules.beats = beats = Memory(
            shape=len(bits(self.i.payload)), depth=self._depth, init=[], attrs=attributes
        )
        write, read, moves = beats.write_port(), beats.read_port(), Signal()
        waiting = Credits(m, most=self._depth, initial=0, spent=moves, returned=self.i.valid, name="waiting")
        tail, oldest = (
            Counter(m, self._depth, self.i.valid, name="tail"),
            Counter(m, self._depth, moves, name="oldest"),
        )
        m.d.comb += [
            write.addr.eq(tail.value),
            write.data.eq(self.i.payload),
            write.en.eq(self.i.valid),
            moves.eq(waiting.available & has_room(self.o)),
            read.addr.eq(oldest.value),
            read.en.eq(has_room(self.o)),
            bits(self.o.payload).eq(read.data),
        ]
        with m.If(has_room(self.o)):
            m.d.sync += self.o.valid.eq(waiting.available)
        if platform == "formal":
            m.d.comb += [
                self.level.eq(waiting.count + self.o.valid),
                Assert(waiting.count + self.o.valid + self.i.valid <= self._depth, "the buffer overflows"),
                Assert(waiting.count >= 0, "a beat left that never came"),
                Assert(tail.value == (oldest.value + waiting.count) % self._depth, "the pointers are astray"),
            ]
        return m


class Elastic(Stage):
    """Lets `pipe`, which gives one result for each beat, stand between streams that stall.

    A beat enters only with a credit for a place in the buffer behind the pipe, so `ready` is a flip-flop and
    never passes through it. `depth` is that buffer's; the default sustains one beat a cycle.
    Latency: the pipe's + `latency.BUFFER`.
    """

    def __init__(self, pipe: Pipe, *, depth: int | None = None) -> None:
        self._pipe, self.latency = pipe, pipe.latency + latency.BUFFER
        self._depth = depth or self.latency + latency.CREDIT
        self.level = Signal(range(self._depth + 1))  # credits spent; only proofs drive it
        super().__init__(pipe.i.payload.shape(), pipe.o.payload.shape())

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.pipe = pipe = self._pipe
        m.submodules.buffer = buffer = Buffer(self.o.payload.shape(), depth=self._depth)
        room = Credits(
            m, most=self._depth, initial=self._depth, spent=fires(self.i), returned=fires(self.o), name="room"
        )
        m.d.comb += [
            self.i.ready.eq(room.available),
            pipe.i.valid.eq(fires(self.i)),
            bits(pipe.i.payload).eq(self.i.payload),
        ]
        join(m, pipe.o, buffer.i)
        join(m, buffer.o, self.o)
        if platform == "formal":
            entered = Signal(pipe.latency)  # a bit for each of the latest cycles
            m.d.sync += entered.eq(Cat(pipe.i.valid, entered))
            m.d.comb += [
                self.level.eq(self._depth - room.count),
                Assert(room.count >= 0, "a credit was spent twice"),
                Assert(room.count + sum(entered) + buffer.level == self._depth, "a credit was lost or made"),
            ]
        return m
