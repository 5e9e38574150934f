"""The AXI DMA in simple mode, through its registers (AMD PG021). PYNQ's own `wait()` has no timeout."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from ...golden.errors import InputError
from .addresses import DMA_LENGTH_BITS
from .transport import BoardError, wait_until

_SEND, _RECEIVE = 0x00, 0x30  # each channel's first register
_CONTROL, _STATUS, _ADDRESS, _LENGTH = 0x00, 0x04, 0x18, 0x28
_RUN, _RESET = 1 << 0, 1 << 2
_HALTED, _IDLE = 1 << 0, 1 << 1
_ERRORS = {1 << 4: "an internal error", 1 << 5: "a slave error", 1 << 6: "a decode error"}

_FIRST_FRAME_BYTES = 4096
_PATIENCE_S = 1.0


def contiguous(allocate: Callable[..., Any], length: int) -> Any:
    try:
        return allocate((length,), np.uint8)
    except (RuntimeError, MemoryError) as error:
        raise BoardError(f"PYNQ has no {length:,} bytes of contiguous memory ({error})") from error


def fill(buffer: Any, content: bytes) -> None:
    """The fabric does not see the processor's cache."""
    buffer[: len(content)] = np.frombuffer(content, np.uint8)
    buffer.flush()


class Dma:
    """`mmio` and `allocate` are PYNQ's. Call `reset` first; from then on, a receive is always armed.

    A packet of more than `packet_bytes` would halt it.
    """

    def __init__(self, mmio: Any, allocate: Callable[..., Any], packet_bytes: int) -> None:
        self._mmio, self._allocate = mmio, allocate
        self._frame, self._packet = (
            contiguous(allocate, _FIRST_FRAME_BYTES),
            contiguous(allocate, packet_bytes),
        )
        self._has_sent = False  # the idle bit is low until a first transfer has ended

    def reset(self) -> None:
        """Also drops the four beats that the receiving channel takes while it is not armed."""
        self.stop()
        for channel in (_SEND, _RECEIVE):
            self._mmio.write(channel + _CONTROL, _RUN)
        self._wait(lambda: not (self._status(_SEND) | self._status(_RECEIVE)) & _HALTED, "the DMA to run")
        self._start(_RECEIVE, self._packet, len(self._packet))

    def stop(self) -> None:
        """After this, the DMA touches no memory."""
        self._mmio.write(_SEND + _CONTROL, _RESET)  # either channel's bit resets both
        self._wait(lambda: not self._mmio.read(_SEND + _CONTROL) & _RESET, "the DMA to reset")
        self._has_sent = False

    def send(self, frame: bytes) -> None:
        if len(frame) >> DMA_LENGTH_BITS:
            raise InputError(
                f"the DMA sends less than {2**DMA_LENGTH_BITS >> 20} MiB at once; cut the recording in parts"
            )
        if self._has_sent:
            self._wait(lambda: self._status(_SEND) & _IDLE, "the DMA to finish the frame before")
        if len(frame) > len(self._frame):
            self._frame = contiguous(self._allocate, len(frame))  # PYNQ frees the old one with its last use
        fill(self._frame, frame)
        self._start(_SEND, self._frame, len(frame))
        self._has_sent = True

    def receive(self) -> bytes | None:
        """A transfer ends at `tlast`, so each gives one packet."""
        self._status(_SEND)  # a failed send would otherwise show only as a timeout
        if not self._status(_RECEIVE) & _IDLE:
            return None
        self._packet.invalidate()
        packet = self._packet[: self._mmio.read(_RECEIVE + _LENGTH)].tobytes()
        self._start(_RECEIVE, self._packet, len(self._packet))
        return packet

    def _start(self, channel: int, buffer: Any, length: int) -> None:
        self._mmio.write(channel + _ADDRESS, int(buffer.device_address))
        self._mmio.write(channel + _LENGTH, length)

    def _status(self, channel: int) -> int:
        """Raises `BoardError` if the channel has failed."""
        status = self._mmio.read(channel + _STATUS)
        for bit, error in _ERRORS.items():
            if status & bit:
                raise BoardError(f"the DMA met {error} while {'receiving' if channel else 'sending'}")
        return status

    def _wait(self, done: Callable[[], object], what: str) -> None:
        wait_until(done, time.perf_counter, _PATIENCE_S, what)
