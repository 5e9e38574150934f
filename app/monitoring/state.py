"""The state file, which carries the totals from one run to the next."""

import json
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from ...golden.errors import InputError
from ...golden.files import check_writable, json_bytes, replacing
from ...golden.house.figures import HouseFigures
from ...golden.house.tally import Tally
from ...golden.seal import board_name
from .ledger import Entry
from .overlap import Fingerprint
from .ticks import Mark
from .totals import Totals

FORMAT, VERSION = "nilm-fpga monitor state", 2
_PROBE_DIGITS = 16


@dataclass(frozen=True)
class State:
    """The totals and what they count are written together, so that a kill cannot part them."""

    totals: Totals = field(default_factory=Totals)
    files: dict[str, int] = field(
        default_factory=dict
    )  # that version 1 counted: the bytes in each, by SHA-256
    board: Mark | None = None
    recordings: tuple[Entry, ...] = ()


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
        file.write(
            json_bytes(content | {"recordings": [*map(_entry_content, state.recordings)], "board": board})
        )
        file.flush()
        os.fsync(file.fileno())
    if os.name == "posix":
        folder = os.open(path.resolve().parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _entry_content(entry: Entry) -> dict[str, Any]:
    probes = "".join(f"{each:0{_PROBE_DIGITS}x}" for each in entry.fingerprint.probes)
    return {
        "name": entry.name,
        **asdict(entry.totals),
        "counted": entry.counted,
        **vars(entry.fingerprint),
        "probes": probes,
    }


def _state(content: dict[str, Any]) -> State:
    files, board = content["files"], content["board"]
    _check_whole(*files.values())
    entries = map(_entry, content["recordings"]) if content["version"] > 1 else ()
    return State(_totals(content), files, None if board is None else _mark(**board), tuple(entries))


def _totals(content: dict[str, Any]) -> Totals:
    totals = Totals(**{name: content[name] for name in asdict(Totals())})
    parts = [totals.unassigned_kwh, *totals.events_kwh.values()]
    figures = [totals.imported_kwh, totals.exported_kwh, *parts, *totals.disaggregator_kwh.values()]
    if not (
        all(type(each) in (int, float) and 0 <= each < math.inf for each in figures)
        and math.isclose(sum(parts), totals.imported_kwh, rel_tol=1e-6, abs_tol=1e-9)
    ):
        raise ValueError
    return totals


def _entry(content: dict[str, Any]) -> Entry:
    rows, stride, start = content["rows"], content["stride"], content["start"]
    counted = tuple((first, stop) for first, stop in content["counted"])
    _check_whole(rows, stride, *(row for stretch in counted for row in stretch))
    if not (start is None or math.isfinite(start)):
        raise ValueError
    probes = tuple(np.frombuffer(bytes.fromhex(content["probes"]), ">u8").tolist())
    return Entry(str(content["name"]), Fingerprint(rows, stride, probes, start), counted, _totals(content))


def _check_whole(*numbers: object) -> None:
    if not all(type(each) is int for each in numbers):
        raise ValueError


def _mark(*, sequence: int, **figures: Any) -> Mark:
    """Version 1 had no id and no tally."""
    name, tally = figures.pop("id", None), Tally(*figures.pop("tally", ()))
    _check_whole(sequence, *tally, *figures.values())
    return Mark(
        sequence, HouseFigures(**figures) if figures else None, tally, None if name is None else int(name, 16)
    )
