"""What leaves a core: little-endian packets, each a whole number of 32-bit words."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from .errors import InputError
from .flags import Flags
from .house.figures import HOUSE_BYTES, HouseFigures
from .integers import Integers
from .meter.formulas import READINGS

WORD_BYTES = 4
MAX_BODY_BYTES = 0xFFFF
HEADER = struct.Struct("<BBHI")  # type, flags, bytes of body, sequence number


class PacketType(IntEnum):
    CLASSIFICATION = 1
    MEASUREMENT = 2
    DISAGGREGATION = 3
    HOUSE = 4


@dataclass(frozen=True)
class Result:
    """The body is any readings as 32-bit floats, then the winner and the probabilities in 16 bits each."""

    sequence: int
    flags: Flags
    winner: int
    probabilities: tuple[int, ...]
    readings: tuple[float, ...] = ()
    house: HouseFigures | None = None  # follows those

    @property
    def kind(self) -> PacketType:
        if self.house:
            return PacketType.HOUSE
        return PacketType.MEASUREMENT if self.readings else PacketType.CLASSIFICATION

    def words(self) -> Integers:
        body = (
            np.array(self.readings, "<f4").tobytes()
            + np.array([self.winner, *self.probabilities], "<u2").tobytes()
        )
        if self.house:
            body += self.house.packed()
        return _words(self.kind, self.flags, self.sequence, body)


@dataclass(frozen=True, eq=False)
class Disaggregation:
    """The body is a word for each reading and, within that, each appliance: watts below, margin above."""

    sequence: int
    flags: Flags
    answers: Integers  # (reading, appliance, watts or margin)

    def words(self) -> Integers:
        return _words(
            PacketType.DISAGGREGATION, self.flags, self.sequence, self.answers.astype("<i2").tobytes()
        )


_CUT_SHORT = "a packet is cut short"
_READING_COUNTS = {
    PacketType.CLASSIFICATION: 0,
    PacketType.MEASUREMENT: len(READINGS),
    PacketType.HOUSE: len(READINGS),
}


def body_bytes(kind: PacketType, classes: int) -> int:
    plain = 4 * _READING_COUNTS[kind] + 2 * (1 + classes)
    return plain + HOUSE_BYTES if kind == PacketType.HOUSE else plain


def packet_words(body: int) -> int:
    return -(-(HEADER.size + body) // WORD_BYTES)


def read_packets(data: bytes) -> Iterator[Result]:
    """Skips packets of other types, so that a reader outlives the core it was written for."""
    for kind, flags, sequence, body in _packets(data):
        if kind in _READING_COUNTS:
            if len(body) < body_bytes(PacketType(kind), 1):
                raise InputError(_CUT_SHORT)
            count, house = _READING_COUNTS[PacketType(kind)], None
            if kind == PacketType.HOUSE:
                body, house = body[:-HOUSE_BYTES], HouseFigures.unpacked(body[-HOUSE_BYTES:])
            values = struct.unpack_from(f"<{count}f{len(body) // 2 - 2 * count}H", body)
            yield Result(sequence, flags, values[count], values[count + 1 :], values[:count], house)


def read_disaggregations(data: bytes, appliances: int) -> Iterator[Disaggregation]:
    """Skips packets of other types."""
    for kind, flags, sequence, body in _packets(data):
        if kind == PacketType.DISAGGREGATION:
            if len(body) % (WORD_BYTES * appliances):
                raise InputError(f"a packet does not hold {appliances} appliances")
            answers = np.frombuffer(body, "<i2").reshape(-1, appliances, 2)
            yield Disaggregation(sequence, flags, answers.astype(np.int64))


def _packets(data: bytes) -> Iterator[tuple[int, Flags, int, bytes]]:
    start = 0
    while start < len(data):
        kind, flags, length, sequence = HEADER.unpack(data[start : start + HEADER.size].ljust(HEADER.size))
        body, start = start + HEADER.size, start + packet_words(length) * WORD_BYTES
        if start > len(data):
            raise InputError(_CUT_SHORT)
        yield kind, Flags(flags), sequence, data[body : body + length]


def _words(kind: PacketType, flags: Flags, sequence: int, body: bytes) -> Integers:
    packet = HEADER.pack(kind, flags, len(body), sequence) + body
    return np.frombuffer(packet + bytes(-len(packet) % WORD_BYTES), "<u4").astype(np.int64)
