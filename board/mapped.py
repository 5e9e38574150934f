"""A flat netlist of a part's cells, as Yosys writes it in JSON, and the component that each net came from."""

import json
from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

Cell = dict[str, Any]
Net = int | str  # a number, or a constant: "0", "1" or "x"

TOP = "(top)"  # the name of the outermost component, which has no path
NETLIST = "netlist.json"
_INPUTS, _UNMAPPED = "inputs.txt", "unmapped.json"
NOTING_INPUTS = f"tee -q -o {_INPUTS} select -list i:*"  # flattening forgets which wires were inputs
_CLOCKS = {"C", "CLK", "WCLK", "CLKARDCLK", "CLKBWRCLK"}


def mapping_steps(synth: str, first_mapping: str) -> str:
    """Script that runs the command `synth` on the design that has been read, and writes what `Netlist` reads.

    `NOTING_INPUTS` must have run first. Mapping drops most of a net's names, so they are noted earlier too.
    `first_mapping` is the label of a step of `synth` after flattening. Its last step is left out: it
    only prints, and on the ECP5 spends long on renaming each cell after any net near it.
    """
    return (
        f"{synth} -run :{first_mapping}; json -o {_UNMAPPED} A:top; "
        f"{synth} -run {first_mapping}:check; blackbox =A:whitebox; hierarchy -purge_lib; "
        f"write_json {NETLIST}"
    )


class Netlist:
    """`mapped` and `unmapped` are the top module's JSON, after mapping and before it.

    `inputs` has `module/port` for each input of each module of the source. A component is named by the path
    of its instance, such as `core.layers.conv3.mac`.
    """

    def __init__(
        self, mapped: dict[str, Any], unmapped: dict[str, Any] | None = None, inputs: Iterable[str] = ()
    ) -> None:
        self.ports: dict[str, Any] = mapped.get("ports", {})
        self.cells: dict[str, Cell] = {}
        self.modules: dict[str, str] = {}  # of each component
        for name, cell in mapped["cells"].items():
            if cell["type"] == "$scopeinfo":
                self.modules[name] = cell["attributes"]["module"]
            else:
                self.cells[name] = cell
        wires = (unmapped or mapped)["netnames"]
        drivers = self._drivers_of(wires, set(inputs))
        self._drivers = {
            net: drivers[earlier]
            for name, wire in mapped["netnames"].items()
            if name in wires
            for net, earlier in zip(wire["bits"], wires[name]["bits"], strict=False)
            if earlier in drivers
        }

    @staticmethod
    def read(folder: Path) -> "Netlist":
        """Reads the files that the script from `mapping_steps` left in `folder`."""
        mapped, unmapped = (top_module(folder / name) for name in (NETLIST, _UNMAPPED))
        return Netlist(mapped, unmapped, (folder / _INPUTS).read_text("utf-8").splitlines())

    def driver(self, net: Net) -> str | None:
        """The component that drives `net`. None if only Yosys made it."""
        return self._drivers.get(net)

    def owner(self, name: str) -> str | None:
        """The component that a cell belongs to: by its name for a RAM or DSP, or else by what it drives."""
        path = name.removeprefix("$flatten").replace("\\", "")
        while path := path.rpartition(".")[0]:
            if path in self.modules:
                return path
        outputs = (net for nets in pins(self.cells[name], "output").values() for net in nets)
        return next(filter(None, map(self.driver, outputs)), None)

    def _drivers_of(self, wires: dict[str, Any], inputs: set[str]) -> dict[Net, str]:
        """A net's driver is the innermost component that has a name for it and does not take it in."""
        seen_in, enters = defaultdict[Net, set[str]](set), defaultdict[Net, set[str]](set)
        for name, wire in wires.items():
            component, _, own = name.rpartition(".")
            if not wire["hide_name"] and (not component or component in self.modules):
                entering = f"{self.modules.get(component)}/{own}" in inputs
                for net in wire["bits"]:
                    (enters if entering else seen_in)[net].add(component)
        return {
            net: max(sorted(owners), key=len) or TOP
            for net, components in seen_in.items()
            if isinstance(net, int) and (owners := components - enters[net])
        }


def top_module(path: Path) -> dict[str, Any]:
    modules = json.loads(path.read_bytes())["modules"].values()
    return next(module for module in modules if module["attributes"].get("top"))


def pins(cell: Cell, direction: Literal["input", "output"]) -> dict[str, list[Net]]:
    """The nets on each of a cell's ports of that direction, clocks aside."""
    directions = cell["port_directions"]
    return {
        port: nets
        for port, nets in cell["connections"].items()
        if directions[port] == direction and port not in _CLOCKS
    }


def number(cell: Cell, parameter: str, default: int = 0) -> int:
    """A cell's parameter as an integer, with its undefined bits taken as zero."""
    bits = cell["parameters"].get(parameter)
    return default if bits is None else int(bits.replace("x", "0"), 2)


def text(cell: Cell, parameter: str, default: str) -> str:
    """A cell's parameter as a string. Yosys writes some strings as their bits, which this decodes."""
    value = cell["parameters"].get(parameter, default)
    if len(value) % 8 == 0 and set(value) == {"0", "1"}:
        value = int(value, 2).to_bytes(len(value) // 8).decode()
    return value.strip("\0 ")


def route_through(components: Iterable[str | None]) -> list[str]:
    """The components that a path visits, in order, given the component of each of its steps."""
    return [component for component, _ in groupby(filter(None, components))]
