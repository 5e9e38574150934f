"""The state file, which carries the totals from one run to the next."""

import hashlib
import json
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ...golden.errors import InputError
from ...golden.files import check_writable, json_bytes, replacing
from ...golden.house.figures import House
from ...golden.house.tally import Tally
from ...golden.seal import board_name
from .ticks import Mark
from .totals import Totals

FORMAT, VERSION = "nilm-fpga monitor state", 2
_CHUNK_BYTES = 2**20


@dataclass(frozen=True)
class State:
    """The totals and what they count are written together, so that a kill cannot part them."""

    totals: Totals = field(default_factory=Totals)
    files: dict[str, int] = field(default_factory=dict)  # the bytes in each, by SHA-256
    board: Mark | None = None


@contextmanager
def locked(path: Path) -> Iterator[State]:
    """Gives what the file holds, and keeps other monitors from it. The lock dies with its process."""
    check_writable(path, overwrite=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(path.with_name(f"{path.name}.lock")).acquire(timeout=0)
    except Timeout:
        raise InputError(f"another monitor is using {path}") from None
    with lock:
        yield load(path) if path.exists() else State()


def load(path: Path) -> State:
    try:
        content = json.loads(path.read_bytes())
        if content["format"] != FORMAT:
            raise ValueError
        version = content["version"]
        if version in (1, VERSION):
            return _state(content)
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError):
        raise InputError(
            f"{path} is damaged, or is no monitor's state; restore it, or move it away to start from zero"
        ) from None
    raise InputError(
        f"{path} has version {version!r} of the state's format; this program reads 1 and {VERSION}"
    )


def save(path: Path, state: State) -> None:
    """Returns once it is on the disk: a total that was published must outlast a power cut."""
    board = state.board and {
        "id": None if state.board.board is None else board_name(state.board.board),
        "sequence": state.board.sequence,
        **(state.board.house._asdict() if state.board.house else {}),
        "tally": list(state.board.tally),
    }
    content = {"format": FORMAT, "version": VERSION, **asdict(state.totals), "files": state.files}
    with replacing(path) as partial, partial.open("wb") as file:
        file.write(json_bytes(content | {"board": board}))
        file.flush()
        os.fsync(file.fileno())
    if os.name == "posix":
        folder = os.open(path.resolve().parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def fingerprint(path: Path, state: State) -> tuple[str, int]:
    """The file's entry in `State.files`. One that has grown since it was counted is refused."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path} must be a plain file, so that the state can tell it from others")
    digest, done, size = hashlib.sha256(), 0, path.stat().st_size
    with path.open("rb") as file:
        for stop in sorted({size, *(each for each in state.files.values() if each < size)}):
            while chunk := file.read(min(stop - done, _CHUNK_BYTES)):
                digest.update(chunk)
                done += len(chunk)
            if stop < size and digest.hexdigest() in state.files:
                raise InputError(f"{path} begins with a file that is already counted; give only what is new")
    return digest.hexdigest(), size


def _state(content: dict[str, Any]) -> State:
    totals = Totals(**{name: content[name] for name in asdict(Totals())})
    parts = [totals.unassigned_kwh, *totals.events_kwh.values()]
    figures = [totals.imported_kwh, totals.exported_kwh, *parts, *totals.disaggregator_kwh.values()]
    files, board = content["files"], content["board"]
    if not (
        all(type(each) in (int, float) and 0 <= each < math.inf for each in figures)
        and math.isclose(sum(parts), totals.imported_kwh, rel_tol=1e-6)
        and all(type(each) is int for each in files.values())
    ):
        raise ValueError
    return State(totals, files, None if board is None else _mark(**board))


def _mark(*, sequence: int, **figures: Any) -> Mark:
    """Version 1 had no id and no tally."""
    name, tally = figures.pop("id", None), Tally(*figures.pop("tally", ()))
    if not all(type(each) is int for each in [sequence, *tally, *figures.values()]):
        raise ValueError
    return Mark(
        sequence, House(**figures) if figures else None, tally, None if name is None else int(name, 16)
    )
