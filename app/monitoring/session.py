"""What every run of the monitor opens, whether on a computer or on the meter itself."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from ...golden.decision import UNKNOWN
from .accounts import Accounts, open_accounts
from .broker import Broker
from .totals import Totals
from .tracker import Tracker

# Something that works on a run for as long as that lasts, as the live page does.
Companion = Callable[[Accounts, Tracker], AbstractContextManager[None]]


@contextmanager
def open_session(
    tracker: Tracker, state: Path | None, broker: Broker | None, beside: Companion | None
) -> Iterator[Accounts]:
    zero = tracker.totals + Totals(events_kwh=dict.fromkeys([*tracker.classes, UNKNOWN], 0.0))
    with open_accounts(state, broker, zero, tracker.note) as accounts:
        with beside(accounts, tracker) if beside else nullcontext():
            yield accounts
