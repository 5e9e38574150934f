"""The self-checking Verilog test bench that goes with an exported core."""

from pathlib import Path
from string import Template

import numpy as np
from amaranth.lib.wiring import In

from ..golden.cnn.network import OUTPUT
from ..hdl.bus.axis import AxiTop
from ..hdl.bus.reader import MAX_OUTSTANDING
from .expected import FRAMED_WORD, Run
from .memory import LATENCY


def image_name(top: str) -> str:
    return f"{top}_weights.bin"


def verilog_testbench(top: AxiTop, name: str, run: Run, *, image_bytes: int = 0) -> str:
    """A test bench that feeds `run` to the core, and checks each output word and the cycle that it leaves in.

    The last input meets random stalls, so only its values are checked. The test vectors are part of the text;
    only a streamed weight image, of `image_bytes` bytes, is read from a file.
    """
    members = top.signature.members
    width = members["s_axis_tdata"].shape
    inputs, packets = next(iter(run.expected.values())), run.expected[OUTPUT]
    payloads = (int.from_bytes(beat.tobytes(), "little") for beat in run.beats)
    words, cycles = (
        np.concatenate([getattr(packet, part) for packet in packets]) for part in ("values", "cycles")
    )
    vectors = [
        f"{array}[{n}] = {{32'd{cycle}, {bits}'h{value:x}}};"
        for array, bits, times, values in (
            ("beat", width + 1, run.earliest, payloads),
            ("word", FRAMED_WORD.bits, cycles, words),
        )
        for n, (cycle, value) in enumerate(zip(times, values, strict=True))
    ]
    idle = [
        f".{port}({each.shape}'d0)," for port, each in members.items() if "axil" in port and each.flow is In
    ]
    masters = [f".{port}({port})," for port in members if port.startswith("m_axi_")]
    memory = _filled(
        "testbench_memory.v",
        weights=image_name(name),
        image_bytes=image_bytes,
        latency=LATENCY,
        queue=MAX_OUTSTANDING,
    )
    return _filled(
        "testbench.v",
        memory=memory if masters else "",
        top=name,
        width=width,
        beats=len(run.beats),
        timed_beats=len(run.beats) - len(inputs[-1].cycles),
        words=len(words),
        timed_words=sum(len(packet.cycles) for packet in packets if packet.item < inputs[-1].item),
        packet_words=len(packets[0].cycles),
        other_ports="".join("\n" + " " * 8 + port for port in idle + masters),
        vectors="\n".join(" " * 8 + line for line in vectors),
    )


def _filled(template: str, **values: object) -> str:
    return Template(Path(__file__).with_name(template).read_text("utf-8")).substitute(values)
