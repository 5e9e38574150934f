"""Stopping a run that has no end of its own."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def stopped_by_signals() -> Iterator[threading.Event]:
    """Gives an event that the first Ctrl-C, SIGTERM or SIGHUP sets, to ask for a clean stop.

    A second Ctrl-C or SIGTERM has its usual effect. A second SIGHUP has none, because a closing terminal
    sends two.
    """
    stop = threading.Event()

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def ask(number: int, _: object) -> None:
        stop.set()
        if number in (signal.SIGINT, signal.SIGTERM):
            restore()

    usual = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    # Windows has no SIGHUP, and under nohup it must stay ignored.
    if hasattr(signal, "SIGHUP") and (handler := signal.getsignal(signal.SIGHUP)) != signal.SIG_IGN:
        usual[signal.SIGHUP] = handler
    for number in usual:
        signal.signal(number, ask)
    try:
        yield stop
    finally:
        restore()
