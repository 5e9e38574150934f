"""A board's serial line."""

import logging
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from threading import Event

import serial

from ...board.standalone.reader import read_frames
from ...golden.errors import InputError
from ...golden.flags import Flags
from ...golden.model import Model
from ...golden.seal import Frame, board_name, model_number

_POLL_S = 0.2
_SILENT_POLLS = 50
_STRAY_BYTES = 6000  # more than three of the longest frames: one joined late, one spoilt and one whole

log = logging.getLogger(__name__)


def listen(port: str, baud: int, stop: Event, note: Callable[[str], None]) -> Generator[Frame, None, None]:
    """Gives frames until `stop` is set. The port must be there at first; later, this waits for its return."""
    try:
        line = _opened(port, baud)
    except (OSError, ValueError, OverflowError) as error:
        raise InputError(f"cannot listen to {port} as a serial port: {error}") from None
    while line:
        with closing(line):
            log.info("listening to %s at %d baud", port, baud)
            yield from _frames(line, stop, note)
        line = _reopened(port, baud, stop)


def checked(
    frames: Iterable[Frame], port: str, model: Model, board: int | None, note: Callable[[str], None]
) -> Iterator[Frame]:
    """Passes the frames on, but raises `InputError` unless they are from a board that monitors with `model`.

    They must all be from the board with the id `board`, or if that is None, from the first one heard.
    """
    number = model_number(model)
    for frame in frames:
        speaker = frame.speaker
        if board is not None and speaker.board != board:
            raise InputError(
                f"the totals are those of board {board_name(board)}, but board {board_name(speaker.board)} "
                f"speaks on {port}; if the ports have swapped, give the other one, and if this board "
                "replaces that one, add --new-board"
            )
        if not speaker.polarity:
            raise InputError(
                f"the board on {port} names one appliance, and does not watch a house; "
                "make its bitstream with `build --standalone --monitor`"
            )
        if speaker.model != number:
            raise InputError(
                f"the board on {port} holds model {speaker.model:08x}, and this classifier is {number:08x}; "
                "give --model the file that its bitstream was built from"
            )
        if frame.result.flags & Flags.NO_MAINS:
            note("the board has reported that there is no mains")
        board = speaker.board
        yield frame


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
