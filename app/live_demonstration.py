"""`demo --live`: a simulated three-phase house, played through the monitor and shown on the live page."""

import threading
import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from ..datasets.simulated.solar_house import HERTZ, RATE, SUPPLY, SolarHouse
from ..golden.integers import Integers
from ..golden.seal import Frame
from .design import ClassifierDesign, Design
from .monitoring.engines import board_frames
from .monitoring.running import monitor
from .monitoring.summary import Event, Summary
from .serving.page import LivePage
from .serving.site import Site


@dataclass(frozen=True)
class SimulatedBoard:
    """The golden model stands in for the core."""

    design: ClassifierDesign
    name = "A simulated three-phase house with solar panels"

    def frames(self, stop: threading.Event, note: Callable[[str], None]) -> Generator[Frame, None, None]:
        return board_frames(self._paced(stop), self.design, RATE, only_events=True)

    def _paced(self, stop: threading.Event) -> Iterator[tuple[Integers, Integers]]:
        due = time.monotonic()
        for piece in SolarHouse(settings=self.design.model.settings).pieces():
            due += len(piece[0]) / RATE
            if stop.wait(max(due - time.monotonic(), 0)):
                return
            yield piece


def live_demo(
    site: Site,
    stop: threading.Event,
    *,
    on_address: Callable[[str], None] = print,
    on_event: Callable[[Event], None] | None = None,
) -> Summary:
    """Until `stop` is set. What it learns is thrown away, so it cannot mix with a real home's."""
    board = SimulatedBoard(Design.of(profile=None).on_supply(SUPPLY, HERTZ))
    with TemporaryDirectory() as scratch:
        state, page = Path(scratch, "state.json"), LivePage(site, board.name, on_address)
        return monitor(board, board.design, state=state, beside=page, on_event=on_event, stop=stop)
