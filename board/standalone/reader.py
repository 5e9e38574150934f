"""Finding packets in the bytes of a serial line, wherever the listener joined."""

from collections.abc import Iterable, Iterator

from ...golden.arith.logarithm import LOG_FRACTION
from ...golden.arith.softmax import PROBABILITY_FRACTION
from ...golden.frontend.settings import MAX_RATE, MIN_RATE
from ...golden.house.figures import HOUSE_BYTES, House
from ...golden.house.settings import MOST_WAITED, POWER
from ...golden.packets import (
    HEADER,
    WORD_BYTES,
    Flags,
    PacketType,
    Result,
    body_bytes,
    packet_words,
    read_packets,
)

DEFAULT_BAUD = 115_200

_CERTAIN = 1 << PROBABILITY_FRACTION
_ROUNDING = _CERTAIN >> 10  # the most by which a probability is off
_LARGEST_LOG_SCALE = 32 << LOG_FRACTION  # of the finest gains


def read_serial(chunks: Iterable[bytes], *, classes: int) -> Iterator[Result]:
    """Gives each result as soon as its last byte has come. `chunks` may be cut anywhere, or be empty.

    The idle time between packets does not survive a USB bridge or a file, so this goes by content: the
    header must fit, and the probabilities must add up to one. A packet that lost bytes fails that, and is
    skipped. There is no checksum, so a wrong bit in a reading passes. So may a loss among a house's figures,
    which come last: a reader that adds those up must check them against the next packet's.
    """
    bodies = {kind: body_bytes(kind, classes) for kind in (PacketType.MEASUREMENT, PacketType.HOUSE)}
    waiting = bytearray()
    for chunk in chunks:
        waiting += chunk
        while len(waiting) >= HEADER.size:
            kind, _, length, _ = HEADER.unpack_from(waiting)
            size, used = packet_words(length) * WORD_BYTES, 1
            if bodies.get(kind) == length:
                if len(waiting) < size:
                    break
                if _is_whole(result := next(read_packets(bytes(waiting[:size])))):
                    yield result
                    # If a house's figures lost bytes, the next packet begins among them.
                    used = HEADER.size + length - HOUSE_BYTES if result.house else size
            del waiting[:used]


def _is_whole(result: Result) -> bool:
    if result.house and not _is_possible(result.house):
        return False
    classes = len(result.probabilities)
    if result.flags & Flags.NO_MAINS:
        return not any((result.winner, *result.probabilities, *result.readings))
    return result.winner < classes and abs(sum(result.probabilities) - _CERTAIN) <= classes * _ROUNDING


def _is_possible(house: House) -> bool:
    return (
        MIN_RATE <= round(house.rate, -2) <= MAX_RATE
        and abs(house.log_scale) <= _LARGEST_LOG_SCALE
        and house.onset <= MOST_WAITED
        and max(abs(house.power), abs(house.reading)) <= POWER.max
    )
