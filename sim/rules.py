"""The rules of streams and of AXI4-Lite, as statements for `formal.prove`."""

from collections.abc import Callable
from typing import Any

from amaranth import Cat, Module, Mux, ResetSignal, Signal, Value
from amaranth.hdl import Assert, Assume
from amaranth.lib import stream, wiring

from ..hdl.stream.ports import Port
from ..hdl.stream.values import bits

# What each channel carries beside its handshake.
_REQUESTS = {"aw": ("awaddr",), "w": ("wdata", "wstrb"), "ar": ("araddr",)}
_RESPONSES = {"b": ("bresp",), "r": ("rdata", "rresp")}


def past(m: Module, value: Any) -> Value:
    """`value` as it was one cycle ago; 0 in the first cycle after a reset."""
    earlier = Signal(len(bits(value)))
    m.d.sync += earlier.eq(value)
    return earlier


def inputs(component: wiring.Component) -> list[Value]:
    """The signals that a solver may drive. That leaves out the constant `ready` of an always-ready stream."""
    ports = (
        bits(port) for _, member, port in component.signature.flatten(component) if member.flow is wiring.In
    )
    return [port for port in ports if isinstance(port, Signal)]


def handshake(
    m: Module, check: Callable[[Value, str], Any], valid: Value, ready: Value, payload: Any
) -> None:
    """A beat that is offered stays as it is until it is taken. `check` is `Assume` or `Assert`."""
    refused, offered = past(m, valid & ~ready), past(m, payload)
    with m.If(refused & ~ResetSignal()):
        m.d.comb += check(valid & (bits(payload) == offered), "an offered beat changed")


def stream_rules(m: Module, component: wiring.Component) -> None:
    """If every stream into `component` keeps the handshake, so does every stream out of it."""
    for name, member in component.signature.members.items():
        if member.is_signature and isinstance(member.signature, stream.Signature):
            port, check = getattr(component, name), Assume if member.flow is wiring.In else Assert
            handshake(m, check, port.valid, port.ready, port.payload)


def lite_slave_rules(m: Module, bus: Port, *, patience: int) -> None:
    """For a slave that takes one whole write and one read at a time, and any master that holds its offers.

    Each request gets one OKAY, in the cycle after it is taken. It is taken within `patience` cycles,
    once all of it is offered and the response before it has gone.
    """
    valid, ready = (
        {channel: getattr(bus, channel + role) for channel in _REQUESTS | _RESPONSES}
        for role in ("valid", "ready")
    )
    for check, channels in ((Assume, _REQUESTS), (Assert, _RESPONSES)):
        for channel, parts in channels.items():
            handshake(m, check, valid[channel], ready[channel], Cat(getattr(bus, part) for part in parts))

    for response, requests in (("b", ("aw", "w")), ("r", ("ar",))):
        offered = Cat(valid[each] for each in requests)
        taken = offered & Cat(ready[each] for each in requests)
        owed, waited = Signal(name=f"{response}_owed"), Signal(range(patience + 2), name=f"{response}_waited")
        m.d.sync += [
            owed.eq(taken.any() | owed & ~ready[response]),
            waited.eq(Mux(offered.all() & ~owed, waited + 1, 0)),
        ]
        m.d.comb += [
            Assert(ResetSignal() | (taken.any() == taken.all()), "a part of a request was taken alone"),
            Assert(~(taken.any() & owed), "a request was taken before the last was answered"),
            Assert(valid[response] == owed, "requests and responses differ in number"),
            Assert(getattr(bus, f"{response}resp") == 0, "a response is not OKAY"),
            Assert(waited <= patience, "a request waited too long"),
        ]
