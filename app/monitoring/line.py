"""A board's serial line."""

import logging
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from threading import Event

import serial

from ...board.frames import read_frames
from ...board.standalone.reader import DEFAULT_BAUD
from ...golden.errors import InputError
from ...golden.seal import Frame

_POLL_S = 0.2
_SILENT_POLLS = 50
_STRAY_BYTES = 6000  # more than three of the longest frames: one joined late, one spoilt and one whole

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Line:
    """A standalone board's serial line, as a live source."""

    port: str
    baud: int | None = None  # by default, that of `build --standalone`
    new_board: bool = False  # whether another board may take the place of the one in the state

    @property
    def name(self) -> str:
        return self.port

    def frames(self, stop: Event, note: Callable[[str], None]) -> Generator[Frame, None, None]:
        """The port must be there at first; later, this waits for its return."""
        port, baud = self.port, self.baud or DEFAULT_BAUD
        try:
            line = _opened(port, baud)
        except (OSError, ValueError, OverflowError) as error:
            raise InputError(f"cannot listen to {port} as a serial port: {error}") from None
        while line:
            with closing(line):
                log.info("listening to %s at %d baud", port, baud)
                yield from _frames(line, stop, note)
            line = _reopened(port, baud, stop)


def _opened(port: str, baud: int) -> serial.Serial:
    # Two readers would each get some of the bytes.
    return serial.Serial(port, baud, timeout=_POLL_S, exclusive=True)


def _reopened(port: str, baud: int, stop: Event) -> serial.Serial | None:
    while not stop.wait(_POLL_S):
        try:
            return _opened(port, baud)
        except Exception as error:  # a device that is half there also raises termios's own error
            log.debug("%s", error)
    return None


def _frames(line: serial.Serial, stop: Event, note: Callable[[str], None]) -> Iterator[Frame]:
    """Gives frames until `stop` is set or the port goes away."""
    stray = 0

    def chunks() -> Iterator[bytes]:
        nonlocal stray
        silent = 0
        while not stop.is_set():
            try:
                chunk = line.read(max(line.in_waiting, 1))
            except OSError:
                note(f"{line.port} has closed; the board's count is taken up when it is back")
                return
            yield chunk
            stray, silent = stray + len(chunk), 0 if chunk else silent + 1
            if silent == _SILENT_POLLS:
                note(f"{line.port} has been silent for {_SILENT_POLLS * _POLL_S:g} s")
            if stray - len(chunk) > _STRAY_BYTES:
                note(f"{line.port} sends bytes but no packets; --baud must be the board's")

    for frame in read_frames(chunks()):
        stray = 0
        yield frame
