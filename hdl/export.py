"""A core as Verilog."""

import re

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
