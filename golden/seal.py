"""The seal, which follows each packet on a serial line: who speaks, a tally of the energy, and a CRC.

It is a packet of its own type, so a reader of packets skips it.
"""

import json
import struct
import zlib
from typing import NamedTuple

from .classifier.classifier import classifier_bytes
from .frontend.settings import Registers
from .house.supply import SUPPLY_BYTES, Supply
from .house.tally import Tally
from .identity import CLASSIFIER, Identity
from .model import Model
from .packets import HEADER, Result

SEAL_TYPE = 5
BOARD_BITS = 64
CRC = struct.Struct("<I")  # zlib's, of the packet and all of the seal before it

_SPEAKER = struct.Struct("<QIHhIi")
_TALLY = struct.Struct("<4Q")


class Speaker(NamedTuple):
    """What is fixed in a board's bitstream."""

    board: int
    model: int  # its `model_number`
    classes: int
    polarity: int  # -1 if the clamp is reversed, else 1; 0 if no house is watched, and there is no tally
    reading_samples: int  # as in `House`, which a packet with no window lacks
    log_scale: int
    supply: Supply | None = None  # of a polyphase core. Each packet's tally is then that of its lane

    @staticmethod
    def of(board: int, model: Model, registers: Registers, supply: Supply | None = None) -> "Speaker":
        polarity = registers.polarity if registers.least_step else 0
        scale = registers.reading_samples, registers.log_scale
        return Speaker(board, model_number(model), len(model.classes), polarity, *scale, supply)

    def packed(self) -> bytes:
        """The seal up to its tally."""
        header = seal_header(watching=bool(self.polarity), polyphase=bool(self.supply))
        return header + _SPEAKER.pack(*self[:-1]) + (self.supply.packed() if self.supply else b"")


class Frame(NamedTuple):
    """A packet and its seal."""

    result: Result
    speaker: Speaker
    tally: Tally | None = None

    def packed(self) -> bytes:
        checked = self.result.words().astype("<u4").tobytes() + self.speaker.packed()
        checked += _TALLY.pack(*self.tally) if self.tally else b""
        return checked + CRC.pack(zlib.crc32(checked))


def board_name(board: int) -> str:
    return f"{board:0{BOARD_BITS // 4}x}"


def model_number(model: Model) -> int:
    """Covers all that decides a name: the shapes, the parameters and the classes. It leaves out settings."""
    outline = json.dumps([Identity.of(CLASSIFIER, model).shape, *model.classes])
    return zlib.crc32(outline.encode() + classifier_bytes(model))


def seal_bytes(*, watching: bool, polyphase: bool = False) -> int:
    return HEADER.size + _SPEAKER.size + SUPPLY_BYTES * polyphase + _TALLY.size * watching + CRC.size


def seal_header(*, watching: bool, polyphase: bool = False) -> bytes:
    return HEADER.pack(SEAL_TYPE, 0, seal_bytes(watching=watching, polyphase=polyphase) - HEADER.size, 0)


def read_seal(seal: bytes) -> tuple[Speaker, Tally | None]:
    """It does not check the CRC."""
    rest = seal[HEADER.size + _SPEAKER.size : -CRC.size]
    supply, tally = rest[: -_TALLY.size], rest[-_TALLY.size :]
    speaker = Speaker(*_SPEAKER.unpack_from(seal, HEADER.size))
    speaker = speaker._replace(supply=Supply.unpacked(supply) if supply else None)
    return speaker, Tally(*_TALLY.unpack(tally)) if tally else None
