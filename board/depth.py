"""How deep and how wide the logic between registers is, in a 7-series netlist.

A LUT, or the read of a LUT memory or shift register, is one level, and so is every six CARRY4 of a chain. The
read of a block RAM is two. A DSP48E1 costs four if its multiplier has no register after it, and two if its
adder has none. Unlike a delay through cells, these figures stand for the wires between the cells too.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from .mapped import TOP, Cell, Net, Netlist, number, pins, route_through

_CARRY, _BLOCK_READ, _MULTIPLIER, _ADDER = 1 / 6, 2, 4, 2  # in levels


@dataclass(frozen=True)
class Depth:
    levels: float  # on the deepest path from a register or a port to the next register
    logic_fanout: int  # the most loads on a net that logic drives; Vivado copies a register that has many
    deepest_path: list[str]  # the components that it crosses, in order
    widest_net: str | None  # the component that drives it; for a net that Yosys made, that of most loads


class _Output(NamedTuple):
    """The level at which a cell's output starts by itself, and each input that reaches it, with its cost."""

    start: float
    arcs: list[tuple[Net, float]]
    cell: str = ""


def depth_of(netlist: Netlist) -> Depth:
    outputs = {
        net: _output(cell, port, index)._replace(cell=name)
        for name, cell in netlist.cells.items()
        for port, nets in pins(cell, "output").items()
        for index, net in enumerate(nets)
    }
    sinks = [
        (net, _entry_cost(cell, port), name)
        for name, cell in netlist.cells.items()
        for port, nets in pins(cell, "input").items()
        for net in nets
    ]

    @cache
    def arrival(net: Net) -> tuple[float, Net | None]:
        """The level of `net`, and the net before it on its deepest path."""
        start, arcs, _ = outputs.get(net, _Output(0, []))
        options = [(arrival(source)[0] + cost, source) for source, cost in arcs if isinstance(source, int)]
        return max([(start, None), *options], key=lambda option: option[0])

    def components(net: Net | None) -> list[str | None]:
        if net is None:
            return []
        own = netlist.owner(outputs[net].cell) if net in outputs else TOP
        return [*components(arrival(net)[1]), netlist.driver(net) or own]

    if not sinks:
        return Depth(0, 0, [], None)
    last, cost, end = max(sinks, key=lambda sink: arrival(sink[0])[0] + sink[1])
    loads = Counter(net for net, _, _ in sinks if net in outputs and outputs[net].arcs)
    widest, fanout = loads.most_common(1)[0] if loads else (None, 0)
    served = Counter(filter(None, (netlist.owner(cell) for net, _, cell in sinks if net == widest)))
    return Depth(
        round(float(arrival(last)[0] + cost), 1),
        fanout,
        route_through([*components(last), netlist.owner(end)]),
        (widest and netlist.driver(widest)) or max(served, key=served.__getitem__, default=None),
    )


def _output(cell: Cell, port: str, index: int) -> _Output:
    kind, inputs = cell["type"], pins(cell, "input")

    def through(cost: float, *ports: str) -> list[tuple[Net, float]]:
        return [(net, cost) for each in ports for net in inputs.get(each, [])]

    if kind.startswith(("LUT", "INV")):
        return _Output(0, through(1, *inputs))
    if kind.startswith(("MUXF", "BUFG")):
        return _Output(0, through(0, *inputs))
    if kind == "CARRY4":
        lower_bits = [(net, _CARRY) for each in ("S", "DI") for net in inputs[each][: index + 1]]
        return _Output(0, through(_CARRY, "CI", "CYINIT") + lower_bits)
    if kind.startswith("RAMB"):
        return _Output(_BLOCK_READ, [])
    if kind.startswith("SRL"):
        return _Output(1, through(1, "A", "A0", "A1", "A2", "A3"))
    if kind.startswith("RAM"):
        if kind.endswith("M"):  # four memories in one cell: DOA is read at ADDRA, and so on
            return _Output(1, through(1, f"ADDR{port[-1]}"))
        return _Output(1, through(1, *(each for each in inputs if each.startswith(("A", "DPRA")))))
    if kind == "DSP48E1" and not _registered(cell, "P"):
        added = ["PCIN"] if _registered(cell, "C") else ["PCIN", "C"]
        multiplied = [each for each in "AB" if _entry_cost(cell, each)]
        return _Output(_ADDER, through(_ADDER, *added) + through(_MULTIPLIER + _ADDER, *multiplied))
    return _Output(0, [])


def _entry_cost(cell: Cell, port: str) -> int:
    """The levels between an input and the cell's first register."""
    if cell["type"] != "DSP48E1" or port not in ("A", "B"):
        return 0
    return 0 if _registered(cell, port) or _registered(cell, "M") else _MULTIPLIER


def _registered(dsp: Cell, stage: str) -> bool:
    return number(dsp, f"{stage}REG", default=1) > 0
