"""What every program does about its console and its failures."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from .errors import UserError

# As torch, pandas, the dynamic loader and joblib report it, none of them by a MemoryError.
_NO_MEMORY = ("allocate memory", "not enough memory", "out of memory", "failed to map segment", "bad_alloc")
_KILLED_WORKER = "SIGKILL(-9)"


@contextmanager
def reporting_failures() -> Iterator[None]:
    """Ends the program with one message and status 2, for any failure that is not its own fault."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name that the console's encoding lacks must not lose the result around it.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        yield
    except Exception as error:
        if not (message := _message(error)):
            raise
        print(f"error: {message}", file=sys.stderr)
        sys.exit(2)


def _message(error: Exception) -> str | None:
    if isinstance(error, UserError | OSError):
        return str(error)
    if isinstance(error, MemoryError) or any(sign in str(error) for sign in (*_NO_MEMORY, _KILLED_WORKER)):
        return "out of memory; close other programs, or give a shorter file or fewer --jobs"
    if isinstance(error, UnicodeEncodeError):
        name = ascii(error.object[max(error.start - 20, 0) : error.end + 20])
        return f"{name} cannot be written in {error.encoding}; rename it, or set PYTHONUTF8=1"
    return None
