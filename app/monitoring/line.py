"""A board's serial line."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event

import serial

from ...board.standalone.reader import read_serial
from ...golden.errors import InputError
from ...golden.packets import Flags, Result

_POLL_S = 0.2
_SILENT_POLLS = 50
_STRAY_BYTES = 2048
_PLAIN_PACKETS = 3  # in a row, since one may be a spoilt byte


@contextmanager
def open_line(port: str, baud: int) -> Iterator[serial.Serial]:
    try:
        # Two readers would each get some of the bytes.
        line = serial.Serial(port, baud, timeout=_POLL_S, exclusive=True)
    except (serial.SerialException, ValueError, OverflowError) as error:
        raise InputError(f"cannot listen to {port} as a serial port: {error}") from None
    with line:
        yield line


def listen(line: serial.Serial, classes: int, stop: Event, note: Callable[[str], None]) -> Iterator[Result]:
    """Until `stop` is set, or the port goes away."""
    stray = plain = 0

    def chunks() -> Iterator[bytes]:
        nonlocal stray
        silent = 0
        while not stop.is_set():
            try:
                chunk = line.read(max(line.in_waiting, 1))
            except OSError:
                note(f"{line.port} has closed")
                return
            yield chunk
            stray, silent = stray + len(chunk), 0 if chunk else silent + 1
            if silent == _SILENT_POLLS:
                note(f"{line.port} has been silent for {_SILENT_POLLS * _POLL_S:g} s")
            if stray - len(chunk) > _STRAY_BYTES:
                note(f"{line.port} sends bytes but no packets; --baud and --model must be the board's")

    for result in read_serial(chunks(), classes=classes):
        stray, blank = 0, result.flags & Flags.NO_MAINS
        if blank:
            note("the board has reported that there is no mains")
        plain = 0 if result.house or blank else plain + 1
        if plain == _PLAIN_PACKETS:
            raise InputError(
                f"the board on {line.port} names one appliance, and does not watch a house; "
                "make its bitstream with `build --standalone --monitor`"
            )
        yield result
