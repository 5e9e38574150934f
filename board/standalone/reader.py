"""Reading a standalone board's serial line."""

from collections.abc import Iterable, Iterator

from ...golden.errors import InputError
from ...golden.packets import Result
from ..frames import read_frames

__all__ = ["DEFAULT_BAUD", "read_frames", "read_serial"]

DEFAULT_BAUD = 115_200


def read_serial(chunks: Iterable[bytes], *, classes: int) -> Iterator[Result]:
    """The packets of `read_frames`. Refuses a board whose model has another number of `classes`."""
    for frame in read_frames(chunks):
        if frame.speaker.classes != classes:
            raise InputError(f"the board's model has {frame.speaker.classes} classes, not {classes}")
        yield frame.result
