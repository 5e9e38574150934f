"""The two kinds of stream, the base classes of components that use them, and how they are joined.

A beat is one transfer of a payload. It takes place in each cycle in which `valid` and `ready` are both high.
A source that has raised `valid` keeps it high, and keeps the payload as it is, until the beat is taken.

On a `Stream` the sink may stall the source by holding `ready` low. On an `AlwaysReadyStream` it cannot:
`ready` is the constant 1. Most of the datapath is always ready, so no stall signal has to cross it.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple, Protocol

from amaranth import Const, Module, Shape, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from .values import bits


class Stream(Protocol):
    """A port with the signature `stream.Signature(shape)`. Its sink may stall."""

    signature: stream.Signature
    payload: Any
    valid: Signal
    ready: Signal


class AlwaysReadyStream(Protocol):
    """A port with the signature `always_ready(shape)`. Its sink takes every beat at once."""

    signature: stream.Signature
    payload: Any
    valid: Signal
    ready: Const


AnyStream = Stream | AlwaysReadyStream


class Port(Protocol):
    """A port that is a bundle of wires but no stream, such as an AXI bus. Its signature names the wires."""

    signature: wiring.Signature

    def __getattr__(self, name: str) -> Any: ...


class Tap(NamedTuple):
    """A read-only view of some of a stream's beats, or of part of its payload."""

    valid: Value
    ready: Value
    payload: Any


def always_ready(shape: Any) -> stream.Signature:
    """The signature of an `AlwaysReadyStream` with a payload of `shape`."""
    return stream.Signature(shape, always_ready=True)


def fires(port: AnyStream | Tap) -> Value:
    """Whether a beat is transferred in this cycle."""
    return port.valid & port.ready


def has_room(port: Stream) -> Value:
    """Whether the register that drives `port` may be written in this cycle: it is empty, or being read."""
    return bits(port.ready) | ~port.valid


class Pipe(wiring.Component):
    """A component that never stalls. It takes beats on `i`, and gives results on `o` after `latency` cycles.

    The parameters `i` and `o` are the payloads' shapes, and `members` are further ports. A pipe that cannot
    take a beat in every cycle says in its docstring how far apart they must be, and its source sees to that.
    """

    i: AlwaysReadyStream
    o: AlwaysReadyStream
    latency: int

    def __init__(self, i: Any, o: Any, **members: wiring.Member) -> None:
        super().__init__({"i": In(always_ready(i)), "o": Out(always_ready(o)), **members})

    def elaborate(self, platform: object) -> Module:
        raise NotImplementedError


class Stage(wiring.Component):
    """A component with back-pressure. It may stall the source of `i`, and the sink of `o` may stall it.

    The parameters `i` and `o` are the payloads' shapes, and `members` are further ports.
    """

    i: Stream
    o: Stream

    def __init__(self, i: Any, o: Any, **members: wiring.Member) -> None:
        super().__init__({"i": In(stream.Signature(i)), "o": Out(stream.Signature(o)), **members})

    def elaborate(self, platform: object) -> Module:
        raise NotImplementedError


def join(m: Module, source: AnyStream, sink: AnyStream, *, regroup: bool = False) -> None:
    """Connects `source` to `sink`. Their payloads must agree in field names, array lengths and signedness.

    An array of one element counts as that element. With `regroup`, the two may nest their numbers
    differently, as a reshape does, but must still hold numbers of the same shapes in the same order.

    An always-ready source may feed any number of always-ready sinks, but no sink that could stall.
    """
    check_layouts(source, sink, regroup=regroup)
    if not source.signature.always_ready:
        m.d.comb += source.ready.eq(sink.ready)
    elif not sink.signature.always_ready:
        raise ValueError("cannot join an always-ready source to a sink that may stall; put a Buffer between")
    m.d.comb += [bits(sink.payload).eq(bits(source.payload)), sink.valid.eq(source.valid)]


def check_layouts(source: AnyStream | Tap, sink: AnyStream | Tap, *, regroup: bool = False) -> None:
    """Raises a `ValueError` unless the two payloads agree as `join` requires."""
    sent, expected = source.payload.shape(), sink.payload.shape()
    outline = _numbers if regroup else _spelt
    if outline(sent) != outline(expected):
        raise ValueError(f"cannot join a source of {_spelt(sent)} to a sink of {_spelt(expected)}")


def chain(
    m: Module, source: AnyStream, stages: Iterable[tuple[str, Any]], *, regroup: bool = False
) -> AnyStream:
    """Adds the named `stages` as submodules, joins each to the one before, and returns the last one's `o`."""
    for name, stage in stages:
        m.submodules[name] = stage
        join(m, source, stage.i, regroup=regroup)
        source = stage.o
    return source


def _spelt(shape: Any) -> str:
    """A layout in words, such as `{data: 3 × signed(8), last: unsigned(1)}`."""
    if isinstance(shape, data.ArrayLayout):
        element = _spelt(shape.elem_shape)
        return element if shape.length == 1 else f"{shape.length} × {element}"
    if isinstance(shape, data.Layout):
        return "{" + ", ".join(f"{name}: {_spelt(field.shape)}" for name, field in shape) + "}"
    return repr(Shape.cast(shape))


def _numbers(shape: Any) -> list[Shape]:
    """The shape of each number in a layout, from bit 0."""
    if isinstance(shape, data.Layout):
        return [number for _, field in shape for number in _numbers(field.shape)]
    return [Shape.cast(shape)]
