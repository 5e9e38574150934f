"""The module that shows a core's ports to Vivado's block design as AXI interfaces.

Amaranth would copy such attributes onto inner wires too, so a wrapper carries them.
"""

from amaranth import Shape
from amaranth.lib.wiring import In, Signature

from ...hdl.bus.live import PIN_PREFIX
from ...hdl.bus.reader import MAX_BEATS, MAX_OUTSTANDING
from ..driver.addresses import SPAN

_BUSES = {"s_axis": "axis", "m_axis": "axis", "s_axil": "aximm", "m_axi": "aximm"}
_SIGNALS = {"aclk": "clock:1.0 aclk CLK", "aresetn": "reset:1.0 aresetn RST"}
_PARAMETERS = {
    "aresetn": "POLARITY ACTIVE_LOW",
    "s_axil_awaddr": "PROTOCOL AXI4LITE",
    # Unless told, Vivado allows for long and narrow bursts, and for only two at a time.
    "m_axi_araddr": "PROTOCOL AXI4, READ_WRITE_MODE READ_ONLY, SUPPORTS_NARROW_BURST 0, "
    f"MAX_BURST_LENGTH {MAX_BEATS}, NUM_READ_OUTSTANDING {MAX_OUTSTANDING}",
}


def wrapper_name(core: str) -> str:
    return f"{core}_ports"


def wrapper(core: str, signature: Signature) -> str:
    """Vivado sizes a slave's address range by its address ports, so these are widened to fill its span.

    `m_axis_tkeep` is added to a stream of packets, because the DMA counts the bytes that it receives by it.
    """
    widths = {name: Shape.cast(member.shape).width for name, member in signature.members.items()}
    buses = ":".join(bus for bus in _BUSES if any(name.startswith(f"{bus}_") for name in widths))
    parameters = _PARAMETERS | {"aclk": f"ASSOCIATED_BUSIF {buses}, ASSOCIATED_RESET aresetn"}
    ports, connections = [], []
    for name, width in widths.items():
        direction = "input" if signature.members[name].flow is In else "output"
        widened = name in ("s_axil_awaddr", "s_axil_araddr")
        ports.append(
            _port(direction, name, (SPAN - 1).bit_length() if widened else width, parameters.get(name))
        )
        connections.append(f"        .{name}({name}{f'[{width - 1}:0]' * widened})")
    kept = widths.get("m_axis_tdata", 0) // 8
    if kept:
        ports.append(_port("output", "m_axis_tkeep", kept))
    lines = [
        f"// {core}, with the attributes by which Vivado's block design finds its interfaces.",
        f"module {wrapper_name(core)} (",
        ",\n".join(ports),
        ");",
        *[f"    assign m_axis_tkeep = {kept}'b{'1' * kept};"] * bool(kept),
        f"    {core} core (",
        ",\n".join(connections),
        "    );",
        "endmodule",
    ]
    return "\n".join(lines) + "\n"


def _port(direction: str, name: str, width: int, parameter: str | None = None) -> str:
    if name.startswith(f"{PIN_PREFIX}_"):  # by their names, Vivado would take one for a reset of its own
        return f'    (* X_INTERFACE_IGNORE = "true" *)\n    {direction} wire {name}'
    bus, _, signal = name.rpartition("_")
    role = f"interface:{_BUSES[bus]}:1.0 {bus} {signal.upper()}" if bus else f"signal:{_SIGNALS[name]}"
    lines = [f'(* X_INTERFACE_INFO = "xilinx.com:{role}" *)']
    if parameter:
        lines.append(f'(* X_INTERFACE_PARAMETER = "{parameter}" *)')
    lines.append(f"{direction} wire {f'[{width - 1}:0] ' * (width > 1)}{name}")
    return "\n".join(f"    {line}" for line in lines)
