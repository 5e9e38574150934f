"""Moving the registers around each product into the ECP5's multipliers.

Vivado, and Yosys for the 7 series, absorb such registers into the DSP. Yosys leaves them in the ECP5's
fabric, and puts the adder that joins the two halves of a wide product before the register. The wires to and
from a multiplier then lie in one path with both.
"""

from itertools import count
from typing import Any, NamedTuple

from .mapped import Cell, Net, number

# Brings a design that has been read to where products and registers are still whole cells. Memories come
# first, so that each keeps the register that makes its read synchronous. Without the first cleaning, `opt`
# stops at conflicting initial values where a register's input is tied low.
PREPARING = (
    "proc; flatten; opt_expr; opt_clean; opt -nodffe -nosdff; opt; wreduce; opt_clean; "
    "memory -nomap; opt_clean"
)
_BITS = 18  # of each input of a MULT18X18D


class _Factor(NamedTuple):
    nets: list[Net]
    signed: bool
    registered: bool = False  # `nets` are those before its register


def absorb_registers(module: dict[str, Any]) -> None:
    """In a module of Yosys's JSON, replaces each registered product by multipliers that hold that register.

    They also take a copy of each factor's register. What is left unused is for Yosys to remove.
    """
    _Packer(module).pack()


class _Packer:
    def __init__(self, module: dict[str, Any]) -> None:
        self._cells: dict[str, Cell] = module["cells"]
        wires = module["netnames"].values()
        self._fresh = count(1 + max(net for wire in wires for net in wire["bits"] if isinstance(net, int)))
        # A multiplier's registers start at zero, have no enable or reset here, and take the rising edge.
        starts_high = {
            net
            for wire in wires
            for net, bit in zip(wire["bits"], reversed(wire["attributes"].get("init", "")), strict=False)
            if bit == "1"
        }
        self._registers = [
            cell
            for cell in self._cells.values()
            if cell["type"] == "$dff"
            and number(cell, "CLK_POLARITY")
            and starts_high.isdisjoint(cell["connections"]["Q"])
        ]
        self._before = {
            (*nets["CLK"], q): d
            for nets in (cell["connections"] for cell in self._registers)
            for d, q in zip(nets["D"], nets["Q"], strict=True)
        }

    def pack(self) -> None:
        products = {name: cell for name, cell in self._cells.items() if cell["type"] == "$mul"}
        makers = {net: name for name, cell in products.items() for net in cell["connections"]["Y"]}
        for register in self._registers:
            nets = register["connections"]
            sources = {makers.get(net) for net in nets["D"] if isinstance(net, int)}
            if len(sources) == 1 and (name := sources.pop()):
                product = products[name]
                # Named after the register, for one product may feed several.
                if later := self._registered(f"{name}${nets['Q'][0]}", product, nets["CLK"]):
                    delayed = dict[Net, Net](zip(product["connections"]["Y"], later, strict=True))
                    register |= _operator(
                        "$pos", A=[delayed.get(net) or net for net in nets["D"]], Y=nets["Q"]
                    )

    def _registered(self, name: str, product: Cell, clock: list[Net]) -> list[Net]:
        """The nets that carry the product one cycle later; none if it needs over two multipliers."""
        factors = [_factor(product, port) for port in "AB"]
        # nextpnr has no timing for a multiplier with only one input registered.
        if all(earlier := [self._before_register(factor, clock) for factor in factors]):
            factors = list(filter(None, earlier))
        narrow, wide = sorted(factors, key=lambda factor: len(factor.nets))
        width = len(product["connections"]["Y"])
        if not 0 < len(narrow.nets) <= _BITS or len(wide.nets) > 2 * _BITS:
            return []
        if len(wide.nets) <= _BITS or width <= _BITS:
            return self._multiplier(name, wide._replace(nets=wide.nets[:_BITS]), narrow, clock, width)
        low = self._multiplier(
            f"{name}$low", wide._replace(nets=wide.nets[:_BITS], signed=False), narrow, clock, width
        )
        high = self._multiplier(
            f"{name}$high", wide._replace(nets=wide.nets[_BITS:]), narrow, clock, width - _BITS
        )
        top = self._nets(len(high))
        self._cells[f"{name}$sum"] = _operator("$add", A=low[_BITS:], B=high, Y=top)
        return low[:_BITS] + top

    def _before_register(self, factor: _Factor, clock: list[Net]) -> _Factor | None:
        if any(isinstance(net, int) and (*clock, net) not in self._before for net in factor.nets):
            return None
        return _Factor([self._before.get((*clock, net), net) for net in factor.nets], factor.signed, True)

    def _multiplier(self, name: str, a: _Factor, b: _Factor, clock: list[Net], width: int) -> list[Net]:
        """Adds one multiplier cell, and gives the lowest `width` bits of its output."""
        inputs: dict[str, Net] = {"CLK0": clock[0], "CE0": "1", "RST0": "0"}
        parameters = {"REG_OUTPUT_CLK": "CLK0"}
        for side, factor in (("A", a), ("B", b)):
            inputs |= {
                f"{side}{bit}": net for bit, net in enumerate(_extended(factor.nets, factor.signed, _BITS))
            }
            inputs |= {f"SIGNED{side}": "01"[factor.signed], f"SOURCE{side}": "0"}
            parameters[f"REG_INPUT{side}_CLK"] = "CLK0" if factor.registered else "NONE"
        inputs |= {f"C{bit}": "0" for bit in range(_BITS)}
        product = self._nets(2 * _BITS)
        outputs = {f"P{bit}": net for bit, net in enumerate(product)}
        self._cells[name] = {
            "type": "MULT18X18D",
            "parameters": parameters,
            "connections": {port: [net] for port, net in (inputs | outputs).items()},
        }
        return _extended(product, a.signed or b.signed, width)

    def _nets(self, width: int) -> list[Net]:
        return [next(self._fresh) for _ in range(width)]


def _factor(product: Cell, port: str) -> _Factor:
    """One factor of a product, trimmed to the fewest bits that hold it."""
    nets, signed = list(product["connections"][port]), bool(number(product, f"{port}_SIGNED"))
    while nets and nets[-1] == "0":
        nets, signed = nets[:-1], False
    while signed and len(nets) > 1 and nets[-1] == nets[-2]:
        nets.pop()
    return _Factor(nets, signed)


def _extended(nets: list[Net], signed: bool, width: int) -> list[Net]:
    return (nets + [nets[-1] if signed else "0"] * width)[:width]


def _operator(kind: str, **ports: list[Net]) -> Cell:
    """One of Yosys's own cells, on unsigned operands."""
    parameters = {f"{port}_WIDTH": len(nets) for port, nets in ports.items()}
    parameters |= {f"{port}_SIGNED": 0 for port in ports if port != "Y"}
    return {"type": kind, "parameters": parameters, "connections": ports}
