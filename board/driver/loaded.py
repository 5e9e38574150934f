"""Telling whether the fabric still holds a bitstream, without touching it: that could hang the processor.

PYNQ's record of its last download outlives a power cut, and names the bitstream only by its path in some
versions. So a note beside the bitstream joins that record to the file's contents and to this boot.
"""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...golden.errors import InputError
from ...golden.files import write_files

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


def is_loaded(pynq: Any, bitstream: Path) -> bool:
    """Whether `note_loaded` was called for this very file in this boot, and PYNQ has loaded no other."""
    try:
        return _note(bitstream).read_bytes() == _fingerprint(pynq, bitstream)
    except (OSError, ValueError):  # there is no note, or PYNQ's record is missing or damaged
        return False


def note_loaded(pynq: Any, bitstream: Path) -> None:
    """Call it after the download. Where no note can be left, the bitstream is downloaded each time."""
    with suppress(OSError, ValueError, InputError):
        write_files({_note(bitstream): _fingerprint(pynq, bitstream)}, overwrite=True)


def _note(bitstream: Path) -> Path:
    return bitstream.with_suffix(".loaded")


def _fingerprint(pynq: Any, bitstream: Path) -> bytes:
    record = repr(pynq.pl_server.global_state.load_global_state()).encode()
    return hashlib.sha256(_BOOT_ID.read_bytes() + record + bitstream.read_bytes()).hexdigest().encode()
