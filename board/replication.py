"""Copying the ECP5's registers that have many loads.

Vivado does this by default, and the RTL relies on it for resets, enables and addresses. Yosys and nextpnr do
not, so such a net would wander from load to load across the chip.
"""

from collections import defaultdict
from itertools import count
from typing import Any

from .mapped import Cell, Net, pins

MOST_LOADS = 24


def replicate_registers(module: dict[str, Any]) -> None:
    """In a mapped module of Yosys's JSON, shares the loads of each flip-flop among copies of it.

    Each copy gets neighbours in the netlist, which are mostly neighbouring bits and so lie close together.
    """
    cells: dict[str, Cell] = module["cells"]
    loads = defaultdict[Net, list[tuple[list[Net], int]]](list)

    def note_loads(cell: Cell) -> None:
        for nets in pins(cell, "input").values():
            for index, net in enumerate(nets):
                loads[net].append((nets, index))

    for name in sorted(cells, key=lambda name: (len(name), name)):
        note_loads(cells[name])
    fresh = count(
        1 + max(net for wire in module["netnames"].values() for net in wire["bits"] if isinstance(net, int))
    )
    registers = {
        name: cell["connections"]["Q"][0] for name, cell in cells.items() if cell["type"] == "TRELLIS_FF"
    }
    # The busiest come last, for they are the resets and enables, which every copy loads too.
    for name, output in sorted(registers.items(), key=lambda register: len(loads[register[1]])):
        moving = loads[output][MOST_LOADS:]
        for first in range(0, len(moving), MOST_LOADS):
            connections = {port: list(nets) for port, nets in cells[name]["connections"].items()}
            connections["Q"] = [net := next(fresh)]
            cells[f"{name}$copy{net}"] = copy = cells[name] | {"connections": connections}
            note_loads(copy)
            for nets, index in moving[first : first + MOST_LOADS]:
                nets[index] = net
