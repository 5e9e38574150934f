"""Stream types, and the little that every stream stage needs."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from amaranth import Const, Module, Mux, Shape, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...golden.integers import Format

Stream = Any  # a `stream.Interface`; a type checker cannot follow the fields of its payload


def shape_of(number_format: Format) -> Shape:
    return Shape(number_format.bits, number_format.signed)


def array(element: Any, *lengths: int) -> Any:
    """Indexed in the order of `lengths`; the last index runs fastest, from the lowest bits."""
    for length in reversed(lengths):
        element = data.ArrayLayout(element, length)
    return element


def bits(value: Any) -> Value:
    """Drive a wide payload through this, in one piece: field by field, Icarus runs several times slower."""
    return Value.cast(value)


def widened(value: Any, width: int) -> Value:
    return (bits(value) | Const(0, Shape(width, signed=True)))[:width]


class Tap(NamedTuple):
    """Some of a stream's beats, or some of its payload, for a simulation to watch."""

    valid: Value
    ready: Value
    payload: Value


def fires(port: Stream) -> Value:
    return port.valid & port.ready


def has_room(port: Stream) -> Value:
    """Whether the register behind `port` may be written in this cycle."""
    return bits(port.ready) | ~port.valid


def select(choices: Sequence[Any], index: Value) -> Value:
    """A tree of multiplexers. An index past the end gives one of the choices, which saves logic."""
    values = [bits(choice) for choice in choices]
    for bit in range(len(index)):
        pairs = [Mux(index[bit], odd, even) for even, odd in zip(values[::2], values[1::2], strict=False)]
        values = [*pairs, *values[2 * len(pairs) :]]
    return values[0]


def among(value: Value, members: Iterable[int]) -> Value:
    return Const(sum(1 << member for member in members), 1 << len(value)).bit_select(value, 1)


def flow(shape: Any) -> stream.Signature:
    """A stream that cannot stall: each beat is taken in the cycle in which it is `valid`."""
    return stream.Signature(shape, always_ready=True)


class Pipe(wiring.Component):
    """Takes beats on the flow `i`, and gives results on the flow `o` after `latency` cycles.

    A pipe that cannot take a beat in every cycle says how far apart they must come, and its producer sees to
    it.
    """

    i: Stream
    o: Stream
    latency: int

    def __init__(self, i: Any, o: Any, **members: wiring.Member) -> None:
        super().__init__({"i": In(flow(i)), "o": Out(flow(o)), **members})

    def elaborate(self, platform: object) -> Module:
        raise NotImplementedError


class Stage(wiring.Component):
    """Takes beats on `i` and gives beats on `o`. A beat that is offered stays until it is taken."""

    i: Stream
    o: Stream

    def __init__(self, i: Any, o: Any, **members: wiring.Member) -> None:
        super().__init__({"i": In(stream.Signature(i)), "o": Out(stream.Signature(o)), **members})

    def elaborate(self, platform: object) -> Module:
        raise NotImplementedError


def join(m: Module, source: Stream, sink: Stream) -> None:
    """Joins streams whose payloads have the same bits, however each side groups them.

    A flow may feed any number of flows, but no sink that could stall.
    """
    if len(bits(source.payload)) != len(bits(sink.payload)):
        raise ValueError(f"cannot join {len(bits(source.payload))} bits to {len(bits(sink.payload))}")
    if not source.signature.always_ready:
        m.d.comb += source.ready.eq(sink.ready)
    elif not sink.signature.always_ready:
        raise ValueError("cannot join a flow to a sink that may stall; put a Buffer between them")
    m.d.comb += [bits(sink.payload).eq(bits(source.payload)), sink.valid.eq(source.valid)]


def chain(m: Module, source: Stream, stages: Iterable[tuple[str, Any]]) -> Stream:
    """Adds the stages as submodules, each fed by the one before, and returns the last one's output."""
    for name, stage in stages:
        m.submodules[name] = stage
        join(m, source, stage.i)
        source = stage.o
    return source


class Counter:
    """Counts 0 … `count` − 1, round and round, in the cycles where `step` is high.

    `first` and `last` are flip-flops, and `wraps` is high in the cycle of the step from the last value.
    Where `step` is another counter, this one steps as that wraps, like a digit of an odometer. `ends` is then
    a flip-flop too, which says that all those digits are at their last, so no `wraps` waits for another.
    """

    def __init__(self, m: Module, count: int, step: Any, *, name: str) -> None:
        inner = step if isinstance(step, Counter) else None
        self._m, self._count = m, count
        self._step: Any = inner.wraps if inner else step
        self._tick: Any = inner._tick if inner else step  # of the innermost counter
        self.value = Signal(range(count), name=name)
        self.first = Signal(init=1, name=f"{name}_first")
        self.last = Signal(init=count == 1, name=f"{name}_last")
        if count > 1:
            with m.If(self._step):
                m.d.sync += [self.first.eq(self.last), self.last.eq(self.value == count - 2)]
                m.d.sync += self.value.eq(self.value + 1)
                if count & count - 1:
                    with m.If(self.last):
                        m.d.sync += self.value.eq(0)

        self.ends: Value = self.last
        self._nearly: Value | None = None  # whether `ends` follows the next tick; None if it is always high
        if inner and inner._nearly is not None:
            self._nearly, self.ends = inner._nearly & self.last, Signal(name=f"{name}_ends")
            with m.If(self._tick):
                m.d.sync += self.ends.eq(self._nearly)
        elif count > 1:
            self._nearly = Signal(init=count == 2, name=f"{name}_nearly")
            with m.If(self._tick):
                m.d.sync += self._nearly.eq(self.value == (count - 3) % count)
        self.wraps: Value = self.ends & self._tick

    def flag(self, members: Collection[int], name: str) -> Value:
        """A flip-flop that is high while the value is among `members`. Call this outside any `If`."""
        before = [value for value in range(self._count) if (value + 1) % self._count in members]
        if len(before) in (0, self._count):
            return Const(bool(before))
        flag = Signal(init=0 in members, name=name)
        with self._m.If(self._step):
            self._m.d.sync += flag.eq(among(self.value, before))
        return flag
