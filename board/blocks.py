"""Each family's block RAM, as an instance of the one model in block_ram.v.

Only what Yosys's mapping uses is covered. Anything else is refused, so that it is never simulated wrongly.
"""

from collections.abc import Sequence
from typing import Any

from ..golden.errors import ToolError
from .mapped import Cell, Net, number, text

BLOCK_RAMS = ("RAMB18E1", "RAMB36E1", "DP16KD")

_BYTE, _WORD = 9, 72  # bits, in the model
_XC7_MODES = {"READ_FIRST": "old", "WRITE_FIRST": "new", "NO_CHANGE": "hold"}
_ECP5_MODES = {"READBEFOREWRITE": "old", "WRITETHROUGH": "new", "NORMAL": "hold"}
_PORT_BITS = {"enable": 1, "reset": 1, "address": 15, "write": 8, "in": _WORD, "out": _WORD}


def as_block_ram(cell: Cell) -> Cell:
    """Translates a block RAM cell into the model's parameters and ports. An unused output bit is None."""
    parameters, ports, clocks = (_ecp5 if cell["type"] == "DP16KD" else _xc7)(cell)
    _require(cell, len(clocks := {net for net in clocks if isinstance(net, int)}) == 1, "more than one clock")
    connections: dict[str, list[Any]] = {"clock": list(clocks)}
    for side in "ab":
        for name, bits in _PORT_BITS.items():
            nets = ports.get(f"{side}_{name}", [])
            connections[f"{side}_{name}"] = _padded(nets, bits, None if name == "out" else "0")
    values = {
        name: f"{value:032b}" if isinstance(value, int) else value for name, value in parameters.items()
    }
    return {"type": "block_ram", "parameters": values, "connections": connections}


def _xc7(cell: Cell) -> tuple[dict[str, Any], dict[str, list[Any]], list[Net]]:
    """The primitive has a byte's ninth bit on ports and in parameters of its own."""
    nets, lanes = cell["connections"], 2 if cell["type"] == "RAMB18E1" else 4  # bytes on each side
    _require(cell, not number(cell, "DOA_REG") and not number(cell, "DOB_REG"), "an output register")
    _require(cell, text(cell, "RAM_EXTENSION_A", "NONE") == "NONE", "a cascade")

    def word(data: str, parity: str, absent: Net | None) -> list[Any]:
        return _woven(
            _padded(nets.get(data, []), 8 * lanes, absent), _padded(nets.get(parity, []), lanes, absent)
        )

    def constant(name: str, width: int) -> list[str]:
        bits, count = _bits(cell, name, _WORD), width // _BYTE
        return _woven(bits[: 8 * count], bits[8 * count : width]) if count else bits[:width]

    parameters: dict[str, Any] = {"BYTES": 1024 * lanes}
    data, parity = (
        [bit for row in range(rows) for bit in _bits(cell, f"{name}_{row:02X}", 256)]
        for name, rows in (("INIT", 32 * lanes), ("INITP", 4 * lanes))
    )
    parameters["INIT"] = _literal(_woven(data, parity))
    address_bits = 14 if lanes == 2 else 15
    ports = {
        "a_enable": nets["ENARDEN"],
        "a_reset": nets["RSTRAMARSTRAM"],
        "a_address": nets["ADDRARDADDR"][:address_bits],
        "a_write": nets["WEA"][:lanes],
        "b_enable": nets["ENBWREN"],
        "b_reset": nets["RSTRAMB"],
        "b_address": nets["ADDRBWRADDR"][:address_bits],
        "b_write": nets["WEBWE"][: 2 * lanes],
    }
    starts = {}
    for side in "AB":
        mode, read = (
            _XC7_MODES[text(cell, f"WRITE_MODE_{side}", "WRITE_FIRST")],
            number(cell, f"READ_WIDTH_{side}"),
        )
        parameters |= {
            f"{side}_READ": read,
            f"{side}_WRITE": number(cell, f"WRITE_WIDTH_{side}"),
            f"{side}_MODE": mode,
            f"{side}_OLD_ACROSS": int(mode == "old"),
        }
        own = min(read, _BYTE * lanes) or _BYTE * lanes
        starts |= {
            f"{side}_START": constant(f"INIT_{side}", own),
            f"{side}_RESET": constant(f"SRVAL_{side}", own),
        }
        ports[f"{side.lower()}_in"] = word(f"DI{side}DI", f"DIP{side}DIP", "0")
        ports[f"{side.lower()}_out"] = word(f"DO{side}DO", f"DOP{side}DOP", None)
    # In simple dual-port mode, a port of twice the width takes the data pins of both sides.
    if parameters["B_WRITE"] > _BYTE * lanes:
        ports["b_in"] = ports["a_in"] + ports["b_in"]
    if parameters["A_READ"] > _BYTE * lanes:
        ports["a_out"] += ports.pop("b_out")
        starts = {f"A_{name}": starts[f"A_{name}"] + starts[f"B_{name}"] for name in ("START", "RESET")}
    parameters |= {name: _literal(bits) for name, bits in starts.items()}
    return parameters, ports, nets["CLKARDCLK"] + nets["CLKBWRCLK"]


def _ecp5(cell: Cell) -> tuple[dict[str, Any], dict[str, list[Any]], list[Net]]:
    """The primitive has a pin for each bit, and a wide port's byte enables on its lowest address pins."""
    nets = cell["connections"]

    def bus(name: str, bits: int, absent: Net | None = "0") -> list[Any]:
        return [(nets.get(f"{name}{bit}") or [absent])[0] for bit in range(bits)]

    rows = [bit for row in range(64) for bit in _bits(cell, f"INITVAL_{row:02X}", 320)]
    contents = [bit for at in range(0, len(rows), 20) for bit in rows[at : at + 18]]
    parameters: dict[str, Any] = {"BYTES": 2048, "INIT": _literal(contents)}
    ports: dict[str, list[Any]] = {}
    for side in "AB":
        _require(cell, text(cell, f"REGMODE_{side}", "NOREG") == "NOREG", "an output register")
        _require(cell, text(cell, f"CLK{side}MUX", "") != "INV", "an inverted clock")
        _require(cell, bus(f"CS{side}", 3) == ["0"] * 3, "a chip select")
        synchronous = text(cell, "RESETMODE", "SYNC") == "SYNC"
        _require(cell, synchronous or nets[f"RST{side}"] == ["0"], "an asynchronous reset")
        width, address, (writes,) = (
            number(cell, f"DATA_WIDTH_{side}"),
            bus(f"AD{side}", 14),
            nets[f"WE{side}"],
        )
        lanes = address[: width // _BYTE] if width > _BYTE else ["1"]
        parameters |= {f"{side}_READ": width, f"{side}_WRITE": width}
        parameters[f"{side}_MODE"] = _ECP5_MODES[text(cell, f"WRITEMODE_{side}", "NORMAL")]
        own = {
            "enable": [(*nets[f"CE{side}"], "|", *nets[f"RST{side}"])],  # its reset needs no enable
            "reset": nets[f"RST{side}"],
            "address": address,
            "write": [(writes, "&", lane) for lane in lanes],
            "in": bus(f"DI{side}", 18),
            "out": bus(f"DO{side}", 18, None),
        }
        ports |= {f"{side.lower()}_{name}": value for name, value in own.items()}
    # At 36 bits, A only writes and B only reads, and each takes the data pins of both sides.
    if parameters["A_WRITE"] == 4 * _BYTE:
        ports["a_in"] += ports["b_in"]
    if parameters["B_READ"] == 4 * _BYTE:
        ports["b_out"] = ports.pop("a_out") + ports["b_out"]
    return parameters, ports, nets["CLKA"] + nets["CLKB"]


def _require(cell: Cell, covered: bool, what: str) -> None:
    if not covered:
        raise ToolError(f"the netlist has a {cell['type']} with {what}, which the model of block RAM lacks")


def _bits(cell: Cell, name: str, count: int) -> list[str]:
    """The bits of a cell's parameter, lowest first."""
    return _padded(list(reversed(cell["parameters"].get(name, ""))), count, "0")


def _literal(bits: Sequence[str]) -> str:
    return "".join(reversed(bits)) or "0"


def _padded(bits: Sequence[Any], count: int, filler: Any) -> list[Any]:
    return [*bits[:count], *[filler] * (count - len(bits))]


def _woven(data: Sequence[Any], parity: Sequence[Any]) -> list[Any]:
    """Interleaves the two into 9-bit bytes: eight bits of `data`, and then one of `parity`."""
    return [bit for lane, ninth in enumerate(parity) for bit in (*data[8 * lane : 8 * lane + 8], ninth)]
