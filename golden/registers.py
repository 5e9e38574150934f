"""The AXI4-Lite register map. The RTL, the driver, the manual's table and the C header all follow it."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, fields
from enum import Enum
from typing import NamedTuple

from .errors import InputError
from .frontend.routes import CHANNELS, CLAMP_COUNT, ROUTE_FORMATS
from .frontend.settings import Registers
from .integers import Format

ADDRESS_BITS = 12
WORD = Format(32, signed=False)
MAGIC = int.from_bytes(b"NILM", "big")
INTERFACE_VERSION = 1  # covers this map, the packets and the order of the parameter bytes

_BIT, _BYTE = Format(1, signed=False), Format(8, signed=False)


class Access(Enum):
    READ = "R"
    WRITE = "W"  # the write is the command; it reads 0
    READ_WRITE = "RW"
    POP = "RP"  # a read takes the word away


class Field(NamedTuple):
    name: str
    format: Format
    meaning: str


@dataclass(frozen=True)
class Register:
    """Fields follow each other from bit 0. A signed one at the top is read with its sign extended."""

    address: int
    name: str
    access: Access
    fields: tuple[Field, ...]

    @property
    def bits(self) -> int:
        return sum(field.format.bits for field in self.fields)

    def placed(self) -> Iterator[tuple[int, Field]]:
        """Each field, as the position of its lowest bit and the field."""
        low = 0
        for field in self.fields:
            yield low, field
            low += field.format.bits

    def pack(self, **values: int) -> int:
        word = 0
        for low, (name, number_format, _) in self.placed():
            if not number_format.min <= values[name] <= number_format.max:
                raise InputError(f"{name} = {values[name]} does not fit its {number_format.bits} bits")
            word |= values[name] << low
        return word % 2**WORD.bits

    def value(self, word: int) -> int:
        """As a person would write it: with its sign, if the register is one signed number."""
        return self.unpack(word).get(self.name, word)

    def unpack(self, word: int) -> dict[str, int]:
        return {
            name: ((word >> low) - number_format.min) % 2**number_format.bits + number_format.min
            for low, (name, number_format, _) in self.placed()
        }


def _number(address: int, name: str, access: Access, meaning: str, number_format: Format = WORD) -> Register:
    return Register(address, name, access, (Field(name, number_format, meaning),))


IDENTITY = _number(0x000, "identity", Access.READ, f'Always 0x{MAGIC:08X}, which is "NILM" in ASCII')
VERSION = Register(
    0x004,
    "version",
    Access.READ,
    (
        Field(
            "interface",
            _BYTE,
            f"Version of the register map, the packets and the model's byte order: {INTERFACE_VERSION}",
        ),
        Field("core", _BYTE, "Which core this is: 1 for `cnn`, 2 for `classifier`, 3 for `disaggregator`"),
        Field("beat_bytes", _BYTE, "Width of `s_axis_tdata`, in bytes"),
    ),
)
SHAPE_ID = _number(
    0x008,
    "shape_id",
    Access.READ,
    "CRC-32 of the network's structure. Only a model with the same id can be loaded",
)
MODEL_BYTES = _number(
    0x00C, "model_bytes", Access.READ, "Number of bytes that a model load must write to `load_data`"
)
CONTROL = Register(
    0x010,
    "control",
    Access.READ_WRITE,
    (Field("reset", _BIT, "While 1, the core is held in reset and takes no input. It aborts a model load"),),
)
STATUS = Register(
    0x014,
    "status",
    Access.READ,
    (
        Field("busy", _BIT, "1 while the core is working on an input, or has part of a packet still to send"),
        Field("whole", _BIT, "1 if the core holds a complete model. While 0, it takes no input"),
        Field("draining", _BIT, "1 while a model load waits for the results in flight to leave"),
        Field("loading", _BIT, "1 while the core accepts model bytes on `load_data`"),
        Field("refused", _BIT, "1 if the last write to `load_start` did not match `shape_id`"),
    ),
)
LOAD_START = _number(
    0x018, "load_start", Access.WRITE, "Write the new model's shape id here to begin loading it"
)
LOAD_DATA = _number(
    0x01C, "load_data", Access.WRITE, "The next four bytes of the model, the first in bits 7:0"
)
COUNTERS = CYCLES, BUSY_CYCLES, FRAMES, RESULTS, ERRORS = (
    _number(0x020, "cycles", Access.READ, "Counts clock cycles"),
    _number(0x024, "busy_cycles", Access.READ, "Counts the cycles in which `status.busy` is 1"),
    _number(
        0x028,
        "frames",
        Access.READ,
        "Counts input beats accepted with `tlast`: images, recordings or windows",
    ),
    _number(0x02C, "results", Access.READ, "Counts packets whose last word has been sent"),
    _number(
        0x030,
        "errors",
        Access.READ,
        "Counts packets flagged short frame, long frame, clipped, no mains or no weights",
    ),
)

COMMON = (IDENTITY, VERSION, SHAPE_ID, MODEL_BYTES, CONTROL, STATUS, LOAD_START, LOAD_DATA, *COUNTERS)
# Only on a core that streams its weights. On any other they read 0, as every unused address does.
STREAMING = WEIGHTS_ADDRESS, WEIGHTS_BYTES = (
    _number(
        0x040,
        "weights_address",
        Access.READ_WRITE,
        "Bus address of the weight image in memory: a multiple of 128",
    ),
    _number(0x044, "weights_bytes", Access.READ, "Size of the weight image in bytes"),
)
# Only on a core with a front end.
CALIBRATION = tuple(
    _number(0x100 + 4 * n, each.name, Access.READ_WRITE, each.metadata["meaning"], each.metadata["format"])
    for n, each in enumerate(fields(Registers))
    if each.metadata
)


def _route(number: int) -> tuple[Register, Register]:
    address, name = 0x200 + 8 * number, f"{('voltage', 'current')[number % 2]}{number // 2 + 1}"
    meanings = {
        "source": "The converter's channel, from 0",
        "delay": "In whole samples, up to 510",
        "newer": "Weight of the sample that is `delay` old, in 131,072ths",
        "older": "Weight of the sample before that",
    }
    *first, older = (Field(part, ROUTE_FORMATS[part], meaning) for part, meaning in meanings.items())
    return (
        Register(address, f"{name}_route", Access.READ_WRITE, tuple(first)),
        _number(address + 4, f"{name}_older", Access.READ_WRITE, older.meaning, older.format),
    )


# Only on the polyphase core.
CLAMPS_IN_USE = _number(
    0x240, "clamps", Access.READ_WRITE, "Clamps that get a packet of their own: 1 to 4", CLAMP_COUNT
)
_ROUTES = [_route(number) for number in range(CHANNELS)]
ROUTING = (*(register for pair in _ROUTES for register in pair), CLAMPS_IN_USE)

# Only on the live core, which samples an AD7606 and keeps its sealed packets for the processor.
SAMPLING = _number(0x300, "sampling", Access.READ_WRITE, "While 1, the converter is sampled", _BIT)
SAMPLE_CYCLES = _number(
    0x304, "sample_cycles", Access.READ_WRITE, "Clock cycles from one sample to the next", Format(16, False)
)
SCLK_CYCLES = _number(
    0x308,
    "sclk_cycles",
    Access.READ_WRITE,
    "Clock cycles in half a period of SCLK: the clock / 16 MHz, rounded up",
    Format(5, False),
)
NO_CONVERTER = _number(0x30C, "no_converter", Access.READ, "1 while the converter is missing or stuck", _BIT)
BUFFER_WORDS = _number(0x310, "buffer_words", Access.READ, "Size of the buffer. It is 0 on any other core")
WAITING = _number(0x314, "waiting", Access.READ, "Words in the buffer")
NEXT_WORD = _number(
    0x318, "next_word", Access.POP, "The oldest word, which the read removes. Read it only if one is waiting"
)
LOSSES = DROPPED, OVERRUNS = (
    _number(0x31C, "dropped", Access.READ, "Counts windows that found no room in the buffer, since a reset"),
    _number(0x320, "overruns", Access.READ, "Counts samples that the core had no time for, since a reset"),
)
SPEAKER = tuple(
    _number(
        0x340 + 4 * n, f"speaker{n}", Access.READ_WRITE, f"Bytes {8 + 4 * n} to {11 + 4 * n} of each seal"
    )
    for n in range(8)
)
LIVE = (
    *(SAMPLING, SAMPLE_CYCLES, SCLK_CYCLES, NO_CONVERTER, BUFFER_WORDS, WAITING, NEXT_WORD),
    *LOSSES,
    *SPEAKER,
)


def calibration_of(registers: Registers) -> tuple[Register, ...]:
    """The registers that hold these values."""
    return CALIBRATION + ROUTING * bool(registers.routing)


def register_writes(registers: Registers) -> dict[int, int]:
    """The 32-bit word to write at each address."""
    writes = {each.address: each.pack(**asdict(registers)) for each in CALIBRATION}
    if routing := registers.routing:
        for (first, second), route in zip(_ROUTES, routing.padded, strict=True):
            writes[first.address] = first.pack(**route._asdict())
            writes[second.address] = second.pack(**{second.name: route.older})
        writes[CLAMPS_IN_USE.address] = routing.clamps
    return writes
