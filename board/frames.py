"""Finding sealed packets in a serial line's or a live core's bytes, wherever the reader joined."""

import re
import zlib
from collections.abc import Iterable, Iterator

from ..golden.errors import InputError
from ..golden.packets import (
    CLASSIFIER_LAYOUTS,
    HEADER,
    MAX_BODY_BYTES,
    WORD_BYTES,
    PacketType,
    body_bytes,
    packet_words,
    read_packets,
)
from ..golden.seal import CRC, Frame, read_seal, seal_bytes, seal_header

_KINDS = (PacketType.MEASUREMENT, PacketType.HOUSE)
_SEAL_SIZES = {
    seal_header(watching=watching, polyphase=polyphase): seal_bytes(watching=watching, polyphase=polyphase)
    for watching, polyphase in ((False, False), (True, False), (True, True))
}
_SEAL = re.compile(b"|".join(map(re.escape, _SEAL_SIZES)))
_PACKET = re.compile(b"[%s]" % bytes(_KINDS))
_LONGEST_PACKET = packet_words(MAX_BODY_BYTES) * WORD_BYTES
_UNSEALED_PACKETS = 3  # in a row, which no fault of the line can make
_LOOK_EVERY, _LOOK_BACK = 64, 2048  # bytes, in the search for those


def read_frames(chunks: Iterable[bytes]) -> Iterator[Frame]:
    """Gives each frame as soon as its last byte has come. `chunks` may be cut anywhere, or be empty.

    The idle time between frames does not survive a USB bridge or a file, so this looks for a seal's header,
    and takes the packet before it if the CRC fits. Going backwards, it never waits on a spoilt length.
    """
    waiting, searched, unchecked = bytearray(), 0, 0
    for chunk in chunks:
        waiting += chunk
        unchecked += len(chunk)
        while found := _SEAL.search(waiting, searched):
            searched, end = found.start(), found.start() + _SEAL_SIZES[bytes(found[0])]
            if end > len(waiting):
                break
            if frame := _frame(waiting, searched, end):
                del waiting[:end]
                searched = unchecked = 0
                yield frame
            else:
                searched += 1
        else:
            searched = max(searched, len(waiting) - HEADER.size)
        if unchecked >= _LOOK_EVERY:
            _refuse_unsealed(bytes(waiting[-_LOOK_BACK:]))
            spent = max(searched - _LONGEST_PACKET, 0)
            del waiting[:spent]
            searched, unchecked = searched - spent, 0


def _frame(data: bytearray, seal: int, end: int) -> Frame | None:
    try:
        speaker, tally = read_seal(bytes(data[seal:end]))
    except InputError:  # a spoilt supply
        return None
    for kind, period in CLASSIFIER_LAYOUTS:
        start = seal - packet_words(body_bytes(kind, speaker.classes, period=period)) * WORD_BYTES
        if start >= 0 and data[end - CRC.size : end] == CRC.pack(zlib.crc32(data[start : end - CRC.size])):
            return next((Frame(each, speaker, tally) for each in read_packets(bytes(data[start:seal]))), None)
    return None


def _refuse_unsealed(data: bytes) -> None:
    for found in _PACKET.finditer(data):
        start, sequences = found.start(), list[int]()
        while start + HEADER.size <= len(data) and len(sequences) < _UNSEALED_PACKETS:
            kind, _, length, sequence = HEADER.unpack_from(data, start)
            # The small levels of an idle house's mean period look like a row of packets with no body.
            if kind not in _KINDS or length < body_bytes(PacketType(kind), 1):
                break
            if sequences and sequence != sequences[-1] + 1:
                break
            sequences.append(sequence)
            start += packet_words(length) * WORD_BYTES
        if len(sequences) == _UNSEALED_PACKETS:
            raise InputError(
                "the board's packets have no CRC, so an earlier version of nilm-fpga made its bitstream; "
                "run `build --standalone` again with --force, and flash the board"
            )
