"""The register map for a C program, and for the manual."""

from collections.abc import Iterator, Sequence

from .arith.softmax import MAX_CLASSES
from .flags import Flags
from .frontend.settings import POINTS
from .identity import CORES
from .packets import LANE_SHIFT, PERIOD_BYTES, WORD_BYTES, PacketType, body_bytes, packet_words
from .registers import CALIBRATION, COMMON, INTERFACE_VERSION, LIVE, MAGIC, ROUTING, STREAMING, Register

HEADER_NAME = "nilm_registers.h"


def c_header() -> str:
    """The same for every core and model."""
    constants = {
        "MAGIC": MAGIC,
        "INTERFACE_VERSION": INTERFACE_VERSION,
        **{f"CORE_{name}": spec.number for name, spec in CORES.items()},
        **{f"PACKET_{name}": int(kind) for name, kind in PacketType.__members__.items()},
        "PACKET_LANE_SHIFT": LANE_SHIFT,
        **{f"FLAG_{name}": int(flag) for name, flag in Flags.__members__.items()},
    }
    longest = WORD_BYTES * packet_words(body_bytes(PacketType.HOUSE, MAX_CLASSES, period=True))
    blocks = [
        ["/* The registers of a nilm-fpga core, as byte offsets. Written by nilm-fpga. */"],
        ["#ifndef NILM_REGISTERS_H", "#define NILM_REGISTERS_H"],
        [_define(name, value) for name, value in constants.items()],
        [
            "/* With SEND_PERIOD, a house's packet ends with its mean period, in PERIOD_BYTES more: the",
            "   number of classes, LOG_VOLTS, and PERIOD_POINTS levels of each channel, as 32-bit words. */",
            _define("period_bytes", PERIOD_BYTES),
            _define("period_points", POINTS),
            f"{_define('max_classifier_packet_bytes', longest)} /* enough for a receive buffer */",
        ],
        *map(_definitions, COMMON),
        ["/* These two read 0, except on a disaggregator core that streams its weights. */"],
        *map(_definitions, STREAMING),
        ["/* The rest are on the classifier core only. */"],
        *map(_definitions, CALIBRATION),
        ["/* And these only if it was made for a supply, with 16 bytes in each beat. */"],
        *map(_definitions, ROUTING),
        ["/* And these only in a live build. */"],
        *map(_definitions, LIVE),
        ["#endif"],
    ]
    text = "\n\n".join("\n".join(block) for block in blocks) + "\n"
    # Some embedded compilers take only ASCII.
    return text.translate(str.maketrans({"×": "x", "₂": "2", "`": None}))


def _define(name: str, value: int) -> str:
    return f"#define NILM_{name.upper():<28} 0x{value:X}u"


def _definitions(register: Register) -> Iterator[str]:
    yield f"{_define(register.name, register.address)} /* {register.access.value} */"
    for low, field in register.placed():
        name = register.name if field.name == register.name else f"{register.name}_{field.name}"
        yield f"{_define(f'{name}_mask', 2**field.format.bits - 1 << low)} /* {field.meaning} */"
        if len(register.fields) > 1:
            yield _define(f"{name}_shift", low)


def markdown_table(registers: Sequence[Register]) -> str:
    rows = ["| Address | Name | Access | Bits | Meaning |", "|---|---|---|---|---|"]
    for register in registers:
        for low, (name, number_format, meaning) in register.placed():
            high = low + number_format.bits - 1
            cells = (
                "" if low else f"0x{register.address:03X}",
                f"`{name}`" if name == register.name else f"`{register.name}.{name}`",
                register.access.value,
                (f"{high}:{low}" if high > low else f"{low}") + ", signed" * number_format.signed,
                meaning,
            )
            rows.append(f"| {' | '.join(cells)} |")
    return "\n".join(rows) + "\n"
