"""`monitor`: a whole house's switching events and energy, from a long recording or from a board."""

import logging
import math
import threading
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from ...board.standalone.reader import DEFAULT_BAUD
from ...datasets.waveforms.pieces import LongRecording, open_recording
from ...datasets.waveforms.read import ReadOptions
from ...golden.classifier.decision import UNKNOWN
from ...golden.errors import InputError
from ...golden.files import write_files
from ...golden.house.settings import Watch
from ...golden.house.tally import Tallier
from ...golden.plan.cnn.profiles import DEFAULT_PROFILE
from ...golden.transformer.model import load_disaggregator
from ..classification import RTL_ENGINES
from ..design import Design
from ..disaggregation.running import engine_for
from ..outputs import check_outputs
from ..progress import progress_in_parts
from .accounts import Accounts, open_accounts, state_path
from .broker import Broker
from .ending import Ending
from .engines import watched
from .line import checked, listen
from .readings import Readings
from .state import fingerprint
from .summary import Event, Summary
from .ticks import file_ticks, line_ticks
from .totals import Totals
from .tracker import Tracker

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Line:
    """A standalone board's serial line."""

    port: str
    baud: int | None = None  # by default, that of `build --standalone`
    new_board: bool = False  # whether another board may take the place of the one in the state


def monitor(
    source: Path | Line,
    design: Design | None = None,
    *,
    disaggregator: Path | None = None,
    options: ReadOptions | None = None,
    watch: Watch | None = None,
    engine: str = "golden",
    state: Path | None = None,
    broker: Broker | None = None,
    report: Path | None = None,
    force: bool = False,
    on_event: Callable[[Event], None] | None = None,
    stop: threading.Event | None = None,
) -> Summary:
    """Runs until the source ends or `stop` is set. The summary is of this run; `state` adds the runs up.

    `options` and `watch` are only for a file, and of `design` a line takes only the model, which must be the
    board's.
    """
    state = state_path(state, broker)
    inputs = [source if isinstance(source, Path) else None, disaggregator]
    check_outputs([state], inputs, force=True)
    check_outputs([report], [*inputs, state], force=force)
    design = design or Design.of(profile=DEFAULT_PROFILE if engine in RTL_ENGINES else None)
    model, classes = load_disaggregator(disaggregator), design.model.classes
    # The disaggregator's RTL would give the golden model's bits, only later.
    network = engine_for(model, "golden" if engine in RTL_ENGINES else engine)
    tracker = Tracker(classes, Readings(model, network, live=isinstance(source, Line)))
    zero = tracker.totals + Totals(events_kwh=dict.fromkeys([*classes, UNKNOWN], 0.0))

    # A file that cannot be read must leave no state, and publish nothing.
    recording = (
        None
        if isinstance(source, Line)
        else open_recording(source, options or ReadOptions(), design.model.settings)
    )
    with open_accounts(state, broker, zero, tracker.note) as accounts:
        run = _Run(design, tracker, accounts, on_event or (lambda _: None), stop or threading.Event())
        if isinstance(source, Line):
            name, seconds = source.port, run.line(source)
        else:
            assert recording
            name, seconds = source.name, run.file(source, recording, watch or Watch(), engine)
    summary = tracker.summary(name, seconds)
    if report:
        from ..reports.monitor import monitor_page

        write_files({report: monitor_page(summary)}, overwrite=force)
    return summary


@dataclass(frozen=True, eq=False)
class _Run:
    design: Design
    tracker: Tracker
    accounts: Accounts
    on_event: Callable[[Event], None]
    stop: threading.Event

    def file(self, path: Path, recording: LongRecording, watch: Watch, engine: str) -> float | None:
        """A file joins the totals whole or not at all. Gives its seconds, if it was read to the end."""
        tracker, accounts, settings = self.tracker, self.accounts, self.design.model.settings
        digest, size = fingerprint(path, accounts.opening) if accounts.path else ("", 0)
        registers = watch.registers(settings, recording.rate)
        ending, tallier, mains = Ending(registers, recording.rate), Tallier(registers), False
        with progress_in_parts(path.name) as show:
            pieces = takewhile(lambda _: not self.stop.is_set(), recording.pieces(show))
            packets = watched(tallier.passing(ending.continued(pieces)), self.design, registers, engine)
            for tick in ending.cut(file_ticks(packets, tallier)):
                mains = mains or bool(tick.result.house)
                if tick.end_s - tick.start_s > registers.watchdog / recording.rate and tick.start_s:
                    tracker.note("the mains was lost at times; that loses no energy, but may lose an event")
                if event := tracker.take(tick, ending.seconds):
                    self.on_event(event)
                if self.stop.is_set():
                    break
        tracker.finish()

        if self.stop.is_set():
            tracker.note(
                "stopped before the file's end" + ", so it is not in the totals" * bool(accounts.path)
            )
            return None
        if not mains:
            raise InputError(f"{path} holds no mains voltage; check --columns, --rate and --voltage-scale")
        if digest in accounts.opening.files:
            tracker.note(f"{path.name} is already in the totals, and is not counted again")
            tracker.note(
                f"if it was counted with wrong options, move {accounts.path} away to start from zero"
            )
        else:
            accounts.commit(tracker.totals, files=accounts.opening.files | {digest: size})
            if accounts.publisher:
                for event in tracker.summary(path.name).events:
                    accounts.publisher.event(event)
        return ending.seconds if math.isfinite(ending.seconds) else None

    def line(self, source: Line) -> None:
        tracker, accounts, publisher = self.tracker, self.accounts, self.accounts.publisher
        known = accounts.opening.board

        def commit() -> None:
            accounts.commit(tracker.totals, board=tracker.mark or known)

        with closing(listen(source.port, source.baud or DEFAULT_BAUD, self.stop, tracker.note)) as heard:
            expected = known.board if known and not source.new_board else None
            frames = checked(heard, source.port, self.design.model, expected, tracker.note)
            try:
                for tick in line_ticks(frames, known):
                    if tick.end_s == 0 and tick.imported_j + tick.exported_j:
                        tracker.note("the energy includes what the board has counted since the last run")
                    if event := tracker.take(tick):
                        self.on_event(event)
                        if publisher:
                            publisher.event(event)
                    if tick.reading is not None:
                        commit()
                        if publisher:
                            publisher.power(tick.reading)
            finally:
                tracker.finish()
                commit()
