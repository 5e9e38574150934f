"""How a monitor shares its state file with the commands that edit the devices.

The operating system releases each of these locks when its process dies, even by `kill -9`.

- `FILE.monitor.lock` is held by the one monitor, from its start to its end.
- `FILE.lock` is the right to write the file. The monitor holds it, except while it lends it to an edit.
- `FILE.edit.lock` is held by an edit while it waits for `FILE.lock` and uses it. So the monitor sees that an
  edit is waiting.

An edit therefore always works on the latest state, and nothing has to be merged afterwards.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from ...golden.errors import InputError
from ...golden.files import check_writable

_EDIT_WAIT_S, _START_WAIT_S, _LENDING_S = 30.0, 10.0, 2.0
_POLL_S = 0.01


class StateLocks:
    def __init__(self, path: Path) -> None:
        check_writable(path, overwrite=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        self._path = path
        self._monitor, self._write, self._edit = (
            FileLock(path.with_name(f"{path.name}{suffix}.lock"), thread_local=False)
            for suffix in (".monitor", "", ".edit")
        )

    @contextmanager
    def for_monitor(self) -> Iterator[None]:
        refusal = f"another monitor is using {self._path}"
        with _holding([(self._monitor, 0), (self._write, _START_WAIT_S)], refusal):
            yield

    @contextmanager
    def for_edit(self) -> Iterator[None]:
        refusal = (
            f"{self._path} has been locked for {_EDIT_WAIT_S:g} s, so nothing was changed; "
            "if its monitor is suspended, or of an older version, start that again"
        )
        with _holding([(self._edit, _EDIT_WAIT_S), (self._write, _EDIT_WAIT_S)], refusal):
            yield

    def is_edit_waiting(self) -> bool:
        if _is_surely_free(self._edit):
            return False
        with suppress(Timeout), self._edit.acquire(0):
            return False
        return True

    def lend(self) -> None:
        """Lets the waiting edit write the file. Returns when the monitor holds the right to write again."""
        self._write.release()
        # An edit that was suspended while it waited must not hold the monitor up for good.
        with suppress(Timeout), self._edit.acquire(_LENDING_S, _POLL_S):
            pass
        self._write.acquire(poll_interval=_POLL_S)


def _is_surely_free(lock: BaseFileLock) -> bool:
    """Looks without writing. Taking a lock truncates its file, and doing so all day would wear an SD card."""
    try:
        import fcntl  # Windows lacks it

        with Path(lock.lock_file).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (ImportError, OSError):
        return False
    return True


@contextmanager
def _holding(locks: list[tuple[FileLock, float]], refusal: str) -> Iterator[None]:
    """Takes the locks in order, and waits for each up to its number of seconds."""
    with ExitStack() as held:
        try:
            for lock, seconds in locks:
                held.enter_context(lock.acquire(seconds, _POLL_S))
        except Timeout:
            raise InputError(refusal) from None
        yield
