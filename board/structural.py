"""A mapped netlist as Verilog that simulators compile quickly.

Cells are instances of Yosys's models of them, with some exceptions. LUTs and plain flip-flops are written
out, since a simulator would make a module for each of thousands of truth tables. Block RAM, and the ECP5's
multiplier and PLL, have no behaviour in those models, so they get it here.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

from ..golden.errors import ToolError
from .blocks import BLOCK_RAMS, as_block_ram
from .mapped import Cell, Netlist, number, text


def structural_verilog(netlist: Netlist, name: str) -> str:
    """What is undefined in the netlist is zero, as on the chip. Net 5 is called `n5`."""
    return "\n".join(_Writer(netlist).lines(name)) + "\n"


class _Writer:
    def __init__(self, netlist: Netlist) -> None:
        self._netlist, self._spare = netlist, count()
        self._wires, self._registers = set[str](), dict[str, int]()

    def lines(self, name: str) -> Iterator[str]:
        ports, body = self._netlist.ports, []
        for port, each in ports.items():
            nets = self._bus(each["bits"])
            body.append(
                f"assign {port} = {nets};" if each["direction"] == "output" else f"assign {nets} = {port};"
            )
        body += [self._cell(cell, f"cell{index}") for index, cell in enumerate(self._netlist.cells.values())]
        declared = (f"{each['direction']} [{len(each['bits']) - 1}:0] {port}" for port, each in ports.items())
        yield f"module {name} ({', '.join(declared)});"
        # A net that nothing drives is a fault of the mapping. It is 0 in Verilator, and undefined in Icarus.
        yield from (f"wire {wire};" for wire in sorted(self._wires - self._registers.keys()))
        yield from (f"reg {register} = {start};" for register, start in self._registers.items())
        yield from body
        yield "endmodule"

    def _cell(self, cell: Cell, name: str) -> str:
        kind, nets = cell["type"], cell["connections"]
        if re.fullmatch(r"LUT\d", kind):
            *inputs, output = "ABCDZ" if "Z" in nets else [*(f"I{n}" for n in range(int(kind[-1]))), "O"]
            address = self._bus([nets[pin][0] for pin in inputs])
            return f"assign {self._bus(nets[output])} = {_constant(cell['parameters']['INIT'])} >> {address};"
        if flip_flop := self._flip_flop(cell):
            return flip_flop
        if kind == "MULT18X18D":
            return self._multiplier(cell)
        if kind == "EHXPLLL":  # the bench's clock stands for the one that the PLL would make
            return f"assign {self._bus(nets['CLKOP'] + nets['LOCK'])} = {self._bus([*nets['CLKI'], '1'])};"
        if kind == "TRELLIS_IO" and nets.get("T", ["0"]) == ["0"]:  # a pin that never floats
            source, sink = ("B", "O") if text(cell, "DIR", "") == "INPUT" else ("I", "B")
            return f"assign {self._bus(nets[sink])} = {self._bus(nets[source])};"
        if kind in BLOCK_RAMS:
            cell = as_block_ram(cell)
        parameters = ", ".join(f".{key}({_constant(value)})" for key, value in cell["parameters"].items())
        pins = ", ".join(f".{pin}({self._bus(bits)})" for pin, bits in cell["connections"].items() if bits)
        return f"{cell['type']} {f'#({parameters}) ' if parameters else ''}{name} ({pins});"

    def _flip_flop(self, cell: Cell) -> str | None:
        """The Verilog of a flip-flop whose synchronous reset overrides its enable, with no pin inverted."""
        kind, nets = cell["type"], cell["connections"]
        if kind in ("FDRE", "FDSE") and not any(
            number(cell, key) for key in cell["parameters"] if key != "INIT"
        ):
            pins, value = [nets[pin] for pin in ("C", kind[2], "CE", "D")], int(kind == "FDSE")
            start = number(cell, "INIT")
        elif kind == "TRELLIS_FF" and all(
            text(cell, key, plain[0]) in plain for key, plain in _PLAIN.items()
        ):
            enable = nets["CE"] if text(cell, "CEMUX", "1") == "CE" else ["1"]
            pins = [nets["CLK"], nets.get("LSR", ["0"]), enable, nets["DI"]]
            start = value = int(text(cell, "REGSET", "RESET") == "SET")
        else:
            return None
        clock, reset, enable, data, output = map(self._bus, [*pins, nets["Q"]])
        self._registers[output] = start
        update = f"if ({reset}) {output} <= {value}; else if ({enable}) {output} <= {data};"
        return f"always @(posedge {clock}) {update}"

    def _multiplier(self, cell: Cell) -> str:
        nets = cell["connections"]
        clocked = {
            key for key in cell["parameters"] if re.match("REG_.*_CLK", key) and text(cell, key, "") != "NONE"
        }
        if not clocked <= _MULTIPLIER_REGISTERS or nets["SOURCEA"] + nets["SOURCEB"] != ["0", "0"]:
            raise ToolError("the netlist has a MULT18X18D in a mode that its model lacks")
        lines = []

        def through(register: str, width: int, value: str) -> str:
            """`value`, behind that register if it is in use."""
            name = f"{register.lower()}{next(self._spare)}"
            if f"REG_{register}_CLK" in clocked:
                clock, reset, enable = (self._bus(nets[pin]) for pin in ("CLK0", "RST0", "CE0"))
                update = f"if ({reset}) {name} <= 0; else if ({enable}) {name} <= {value};"
                lines.append(f"reg signed [{width - 1}:0] {name} = 0; always @(posedge {clock}) {update}")
            else:
                lines.append(f"wire signed [{width - 1}:0] {name} = {value};")
            return name

        factors = []
        for side in "AB":
            bits = [nets[f"{side}{bit}"][0] for bit in range(18)]
            factors.append(
                through(f"INPUT{side}", 19, self._bus([*bits, (bits[-1], "&", *nets[f"SIGNED{side}"])]))
            )
        result = through("OUTPUT", 36, " * ".join(factors))
        product = [(nets.get(f"P{bit}") or [None])[0] for bit in range(36)]
        return "\n".join([*lines, f"assign {self._bus(product)} = {result};"])

    def _bus(self, nets: Sequence[Any]) -> str:
        """A Verilog concatenation of nets that are given lowest bit first."""
        return self._bit(nets[0]) if len(nets) == 1 else f"{{{', '.join(map(self._bit, reversed(nets)))}}}"

    def _bit(self, net: Any) -> str:
        """`net` may be a constant, None for an output that goes nowhere, or two with an operator between."""
        if isinstance(net, tuple):
            return f"({self._bit(net[0])} {net[1]} {self._bit(net[2])})"
        if isinstance(net, str):
            return "1'b1" if net == "1" else "1'b0"
        self._wires.add(wire := f"unused{next(self._spare)}" if net is None else f"n{net}")
        return wire


_PLAIN = {
    "CLKMUX": ["CLK"],
    "CEMUX": ["1", "CE"],
    "LSRMUX": ["LSR"],
    "LSRMODE": ["LSR"],
    "SRMODE": ["LSR_OVER_CE"],
}
_MULTIPLIER_REGISTERS = {"REG_INPUTA_CLK", "REG_INPUTB_CLK", "REG_OUTPUT_CLK"}  # all taken to be on CLK0
_PIECE_BITS = 1024  # Icarus refuses a longer number


def _constant(value: str) -> str:
    """Yosys's JSON gives a number as its bits, and adds a space to any text that would look like one."""
    if not re.fullmatch(r"[01xz]+", value):
        return f'"{value.removesuffix(" ")}"'
    bits = re.sub("[xz]", "0", value)
    pieces = (bits[at : at + _PIECE_BITS] for at in range(0, len(bits), _PIECE_BITS))
    return "{" + ", ".join(f"{len(piece)}'h{int(piece, 2):x}" for piece in pieces) + "}"
