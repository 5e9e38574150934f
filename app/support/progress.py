"""Showing, on standard error, the work that is reported through `golden.progress`."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from threading import Event, RLock, Thread
from typing import TYPE_CHECKING

from ...golden.progress import Activity, displays

if TYPE_CHECKING:
    from rich.progress import TaskID

_REFRESH_S = 0.2
_QUIET_S = 4  # A plain line is written this often at first, so a quick command writes none.
_LONGEST_QUIET_S = 60


class PlainLines:
    """For a pipe or a log file: an occasional line, which comes less often the longer the command runs."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._activities: list[Activity] = []
        self._clock, self._start, self._due_s = clock, clock(), float(_QUIET_S)

    def add(self, activity: Activity) -> None:
        self._activities.append(activity)

    def remove(self, activity: Activity) -> None:
        self._activities.remove(activity)

    def refresh(self) -> None:
        elapsed, activities = self._clock() - self._start, list(self._activities)
        if activities and elapsed >= self._due_s:
            self._due_s = elapsed + min(max(_QUIET_S, elapsed / 20), _LONGEST_QUIET_S)
            minutes, seconds = divmod(int(elapsed), 60)
            sys.stderr.write(f"[{minutes}:{seconds:02}] {'; '.join(map(_in_words, activities))}\n")
            sys.stderr.flush()


def _in_words(activity: Activity) -> str:
    share = f" {min(activity.done / activity.total, 1):.0%}" if activity.total else ""
    return activity.description + share


class ProgressBars:
    """For a terminal: a bar for each activity, which vanishes when that ends."""

    def __init__(self) -> None:
        from rich import progress
        from rich.console import Console

        self._bars = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=Console(stderr=True, markup=False, highlight=False),
            auto_refresh=False,
            transient=True,
            redirect_stdout=sys.stdout.isatty(),  # A result that goes to a pipe must stay in that pipe.
        )
        self._rows: dict[Activity, TaskID] = {}
        self._lock = RLock()

    def add(self, activity: Activity) -> None:
        with self._lock:
            self._rows[activity] = self._bars.add_task(activity.description, total=activity.total)
            self._bars.start()

    def remove(self, activity: Activity) -> None:
        with self._lock:
            self._bars.remove_task(self._rows.pop(activity))
            if not self._rows:
                self._bars.stop()

    def refresh(self) -> None:
        with self._lock:
            for activity, row in self._rows.items():
                self._bars.update(row, completed=activity.done)
            if self._rows:
                self._bars.refresh()


class _AboveTheBars(logging.Handler):
    """Looks `sys.stderr` up for each message, because the bars replace it while they are drawn."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr, flush=True)


@contextmanager
def showing_progress() -> Iterator[None]:
    """Shows all progress within the block: as bars on a terminal, and as plain lines anywhere else."""
    display, ended = ProgressBars() if sys.stderr.isatty() else PlainLines(), Event()

    def keep_fresh() -> None:
        while not ended.wait(_REFRESH_S):
            display.refresh()

    with ExitStack() as undo:
        displays.append(display)
        undo.callback(displays.remove, display)
        (thread := Thread(target=keep_fresh, daemon=True)).start()
        undo.callback(thread.join)
        undo.callback(ended.set)
        yield


def show_messages() -> None:
    """Sends this package's notes, and every library's warnings, to standard error."""
    logging.basicConfig(format="%(message)s", handlers=[_AboveTheBars()])
    logging.getLogger("nilm_fpga").setLevel(logging.INFO)
