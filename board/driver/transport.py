"""How the driver reaches a core."""

from collections.abc import Callable
from typing import Protocol, runtime_checkable

from ...golden.errors import UserError


class BoardError(UserError):
    """The hardware did not answer in time, or not as it should."""


class RegisterTransport(Protocol):
    """One core's registers. No method waits for the core."""

    def read(self, address: int) -> int: ...

    def write(self, address: int, word: int) -> None: ...

    def now(self) -> float:
        """Seconds, on a clock that owes nothing to the core's."""
        ...


class LiveTransport(RegisterTransport, Protocol):
    """The registers of a live core, which has no streams."""

    def read_repeatedly(self, address: int, count: int) -> bytes:
        """Reads one register exactly `count` times, and gives the words in little-endian order."""
        ...


class Transport(RegisterTransport, Protocol):
    """One core's registers and streams."""

    def send(self, frame: bytes) -> None:
        """Begins to send, with `tlast` on the last beat. The core has taken all of the frame before."""

    def receive(self) -> bytes | None:
        """The next packet, if all of it has come."""

    def reset(self) -> None:
        """Drops all that is under way on both streams. The core is held in reset meanwhile."""


@runtime_checkable
class SharedMemory(Protocol):
    """What a transport also offers to a core that streams its weights."""

    def place(self, image: bytes) -> int:
        """Puts it in contiguous memory, past any cache, and gives its address on the core's bus.

        It stays there until the next call, which may write over it: the core is idle then.
        """
        ...


def wait_until(done: Callable[[], object], now: Callable[[], float], seconds: float, what: str) -> None:
    """Looks once more after the deadline, so that a pause of this process is never taken for a fault."""
    deadline = now() + seconds
    while True:
        late = now() > deadline
        if done():
            return
        if late:
            raise BoardError(f"waited {seconds:g} s for {what}")
