"""A core as Verilog."""

import re
from collections.abc import Mapping

from amaranth import Shape
from amaranth.back import verilog
from amaranth.lib import wiring

from .yosys import use_builtin_yosys

# Amaranth adds a wire `x[0]` for each element of an array `x`, which only a waveform viewer reads. Yosys's
# LUT mapper may give a bit of `x` the same name, and then stops.
_ELEMENT_WIRE = re.compile(r"^  (wire( signed)?( \[\d+:0\])?|assign) \\\S+\[\d+\]\S* .*\n", re.MULTILINE)


def to_verilog(top: wiring.Component, name: str) -> str:
    """Its modules have plain identifiers, such as `NAME__core__softmax`, which every tool takes."""
    use_builtin_yosys()
    text = _ELEMENT_WIRE.sub("", verilog.convert(top, name=name, emit_src=False, strip_internal_attrs=True))
    return re.sub(rf"\\({name}\.\S+) ", lambda module: module[1].replace(".", "__"), text)


def side_by_side(tops: Mapping[str, wiring.Component], name: str) -> str:
    """Each of `tops` as it is exported, under a module `name` with all their ports, on one clock."""
    shared = ("aclk", "aresetn")
    ports, instances = [f"input wire {port}" for port in shared], []
    for module, top in tops.items():
        connections = [f".{port}({port})" for port in shared]
        for port, member in top.signature.members.items():
            if port not in shared:
                direction = "input" if member.flow is wiring.In else "output"
                ports.append(f"{direction} wire [{Shape.cast(member.shape).width - 1}:0] {module}_{port}")
                connections.append(f".{port}({module}_{port})")
        instances.append(f"  {module} {module}_core ({', '.join(connections)});\n")
    cores = (to_verilog(top, module) for module, top in tops.items())
    return "".join([*cores, f"module {name} ({', '.join(ports)});\n", *instances, "endmodule\n"])
