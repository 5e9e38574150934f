"""Keeps a run's totals and devices: first in the state file, and only then at the broker."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import date
from pathlib import Path

from .broker import Broker
from .days import EnergyUse, with_use
from .ledger import MOST_RECORDINGS, Entry
from .locks import StateLocks
from .publisher import Publisher
from .state import State, default_path, load, save
from .ticks import Mark
from .totals import Totals
from .tracker import Tracker

_EDIT_POLL_S = 0.1


class Accounts:
    """Another thread takes up edits of the devices, so a tracker may use them only inside `tracking`."""

    def __init__(self, path: Path | None, state: State, publisher: Publisher | None) -> None:
        self.path, self.publisher = path, publisher
        self.state = state  # its totals leave out what this run has counted from a board
        self._run, self._saved_next_id = Totals(), state.devices.next_id
        self._undated_kwh = 0.0  # still to come in `commit`, and of no known day
        self._mutex = threading.RLock()
        self._failure: Exception | None = None

    @contextmanager
    def tracking(self, tracker: Tracker) -> Iterator[None]:
        """Gives the tracker the latest devices, and holds edits off.

        A device that it discovers is saved at once, so that every id which a user sees can be edited.
        """
        with self._mutex:
            self._check()
            tracker.devices = self.state.devices
            yield
            if self.state.devices.next_id != self._saved_next_id:
                self.keep(publish=False)

    def commit(self, run: Totals, mark: Mark | None, *, keep: bool = True) -> None:
        """`run` is all that this run has counted from a board, up to `mark`. What is new in it is today's."""
        with self._mutex:
            state = self.state
            use = EnergyUse.of(run, state.devices).since(EnergyUse.of(self._run, state.devices))
            undated = min(self._undated_kwh, use.rest)
            self._undated_kwh -= undated
            days = with_use(
                state.days, date.today(), replace(use, consumed=use.consumed - undated), state.devices
            )
            self._run, self.state = run, replace(state, board=mark or state.board, days=days)
            if keep:
                self.keep()

    def expect_arrears(self, kwh: float, since: date | None = None) -> None:
        """The board counted this while nobody listened. It is today's only if that time began today.

        By default it began when the last run ended.
        """
        if date.today() not in ([since] if since else self.state.days):
            self._undated_kwh += kwh

    def enter(self, added: Sequence[Entry], removed: Sequence[Entry], note: Callable[[str], None]) -> None:
        """Adds some files and takes others back in one step, so that a kill leaves no file half redone."""
        with self._mutex:
            state = self.state.settled()
            totals = state.totals - sum(
                (each.totals for each in state.recordings if each in removed), Totals()
            )
            totals = sum((each.totals for each in added), totals)
            kept = (*(each for each in state.recordings if each not in removed), *added)
            self.state = replace(state, totals=totals, recordings=kept[-MOST_RECORDINGS:])
            self.keep()
        if len(kept) > MOST_RECORDINGS:
            note(f"the state remembers {MOST_RECORDINGS:,} files, so {kept[0].name} would be counted again")
        if removed and self.publisher:
            note("Home Assistant may take a total that falls for a new meter; check its statistics")

    def keep(self, *, publish: bool = True) -> None:
        with self._mutex:
            self._check()
            self.state, self._run = self.state.settled(), self._run.regrouped(self.state.devices)
            whole = replace(self.state, totals=self.state.totals + self._run)
            if self.path:
                save(self.path, whole)
            self._saved_next_id = whole.devices.next_id
            if self.publisher and publish:
                self.publisher.state(whole)

    @contextmanager
    def open_to_edits(self, path: Path, locks: StateLocks) -> Iterator[None]:
        """A thread of its own serves them, since the run may be waiting for a port or for a slow engine."""
        done = threading.Event()

        def serve() -> None:
            while not (done.wait(_EDIT_POLL_S) or self._failure):
                with self._mutex:
                    try:
                        if locks.is_edit_waiting():
                            self._take_edit(path, locks)
                    except Exception as error:  # the run raises it, and then writes nothing more
                        self._failure = error

        (thread := threading.Thread(target=serve, daemon=True)).start()
        try:
            yield
        finally:
            done.set()
            thread.join()
        self._check()

    def _take_edit(self, path: Path, locks: StateLocks) -> None:
        self.keep(publish=False)
        locks.lend()
        edited = load(path)
        self.state = replace(self.state, devices=edited.devices, named_ids=edited.named_ids)
        self.keep()

    def _check(self) -> None:
        if self._failure:
            raise self._failure


def state_path(state: Path | None, broker: Broker | None) -> Path | None:
    """Published totals must not start again from zero, so a run with a broker always has a state file."""
    if state is None and broker:
        state = default_path(broker.name)
    return state and state.resolve()


@contextmanager
def open_accounts(
    path: Path | None, broker: Broker | None, zero: Totals, note: Callable[[str], None]
) -> Iterator[Accounts]:
    """`zero` names every class and appliance, so that each has its total from the start."""
    if not path:
        yield Accounts(None, State(), None)
        return
    locks = StateLocks(path)
    with locks.for_monitor(), ExitStack() as stack:
        state = load(path) if path.exists() else State()
        save(path, state := replace(state, totals=state.totals + zero))
        publisher = stack.enter_context(Publisher(broker, state, note)) if broker else None
        accounts = Accounts(path, state, publisher)
        with accounts.open_to_edits(path, locks):
            yield accounts
