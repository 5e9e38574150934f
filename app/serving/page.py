"""Runs the live page beside a monitor."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ..monitoring.accounts import Accounts
from ..monitoring.tracker import Tracker
from .scene import Scene
from .server import serving
from .site import Site

_WAKE_S = 0.2  # on Windows, Ctrl-C does not interrupt a wait


@dataclass(frozen=True)
class LivePage:
    """Give it to `monitor` as `beside`. `on_address` gets the page's address once that answers.

    For a file, give `until`: the page then stays after the file's end, until that is set.
    """

    site: Site
    source: str
    on_address: Callable[[str], None] = print
    until: threading.Event | None = None

    @contextmanager
    def __call__(self, accounts: Accounts, tracker: Tracker) -> Iterator[None]:
        scene = Scene(self.source, accounts, tracker, live=self.until is None)
        with serving(self.site, scene) as address:
            self.on_address(address)
            yield
            scene.ended = True
            while self.until and not self.until.wait(_WAKE_S):
                pass
