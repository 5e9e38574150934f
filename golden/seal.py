"""The seal, which follows each packet on a serial line: who speaks, a tally of the energy, and a CRC.

It is a packet of its own type, so a reader of packets skips it.
"""

import json
import struct
import zlib
from typing import NamedTuple

from .classifier.classifier import classifier_bytes
from .frontend.settings import Registers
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

    @staticmethod
    def of(board: int, model: Model, registers: Registers) -> "Speaker":
        polarity = registers.polarity if registers.least_step else 0
        scale = registers.reading_samples, registers.log_scale
        return Speaker(board, model_number(model), len(model.classes), polarity, *scale)

    def packed(self) -> bytes:
        """The seal up to its tally."""
        return seal_header(watching=bool(self.polarity)) + _SPEAKER.pack(*self)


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


def seal_bytes(*, watching: bool) -> int:
    return HEADER.size + _SPEAKER.size + _TALLY.size * watching + CRC.size


def seal_header(*, watching: bool) -> bytes:
    return HEADER.pack(SEAL_TYPE, 0, seal_bytes(watching=watching) - HEADER.size, 0)


def read_seal(seal: bytes) -> tuple[Speaker, Tally | None]:
    """It does not check the CRC."""
    tally = seal[HEADER.size + _SPEAKER.size : -CRC.size]
    return Speaker(*_SPEAKER.unpack_from(seal, HEADER.size)), Tally(*_TALLY.unpack(tally)) if tally else None
