"""Where totals go: first to the state file, and only then to the broker."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from .broker import Broker
from .ledger import Entry
from .publisher import Publisher
from .state import State, locked, save
from .ticks import Mark
from .totals import Totals


class Accounts:
    def __init__(self, path: Path | None, opening: State, publisher: Publisher | None) -> None:
        self.path, self.opening, self.publisher = path, opening, publisher

    def commit(self, run: Totals, mark: Mark | None) -> None:
        """`run` is all that this run has counted from a board, up to `mark`."""
        self._keep(replace(self.opening, totals=self.opening.totals + run, board=mark))

    def enter(self, added: Sequence[Entry], removed: Sequence[Entry], note: Callable[[str], None]) -> None:
        """Both happen in one step, so that no kill leaves a file half redone."""
        totals = self.opening.totals - sum((each.totals for each in removed), Totals())
        kept = [each for each in self.opening.recordings if each not in removed]
        totals = sum((each.totals for each in added), totals)
        self._keep(replace(self.opening, totals=totals, recordings=(*kept, *added)))
        if removed and self.publisher:
            note("Home Assistant may take a total that falls for a new meter; check its statistics")

    def _keep(self, state: State) -> None:
        if self.path:
            save(self.path, state)
        if self.publisher:
            self.publisher.totals(state.totals)


def state_path(state: Path | None, broker: Broker | None) -> Path | None:
    """Published totals must not start again from zero, so a broker always has a state file."""
    if state is None and broker:
        from platformdirs import user_state_path

        state = user_state_path("nilm-fpga", appauthor=False) / f"{broker.name}.json"
    return state and state.resolve()


@contextmanager
def open_accounts(
    path: Path | None, broker: Broker | None, zero: Totals, note: Callable[[str], None]
) -> Iterator[Accounts]:
    """`zero` names every appliance, so that each has its sensor from the start."""
    with ExitStack() as stack:
        opening = stack.enter_context(locked(path)) if path else State()
        opening = replace(opening, totals=opening.totals + zero)
        if path:
            save(path, opening)
        publisher = stack.enter_context(Publisher(broker, opening.totals, note)) if broker else None
        yield Accounts(path, opening, publisher)
