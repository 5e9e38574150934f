"""Where totals go: first to the state file, and only then to the broker."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from .broker import Broker
from .publisher import Publisher
from .state import State, locked, save
from .totals import Totals


class Accounts:
    def __init__(self, path: Path | None, opening: State, publisher: Publisher | None) -> None:
        self.path, self.opening, self.publisher = path, opening, publisher

    def commit(self, run: Totals, **counted: Any) -> None:
        """`run` is all that this run has counted, and `counted` the fields of `State` that say so."""
        state = replace(self.opening, totals=self.opening.totals + run, **counted)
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
