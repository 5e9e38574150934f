"""`monitor`: a whole house's switching events and energy, from a long recording or from a board."""

import logging
import threading
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from ...board.standalone.reader import DEFAULT_BAUD
from ...datasets.waveforms.pieces import open_recording
from ...datasets.waveforms.read import ReadOptions
from ...golden.decision import UNKNOWN
from ...golden.errors import InputError
from ...golden.files import write_files
from ...golden.house.settings import Watch
from ...golden.plan.cnn.profiles import DEFAULT_PROFILE
from ...golden.transformer.model import load_disaggregator
from ..design import ClassifierDesign, Design
from ..devices.device_set import DeviceSet
from ..disaggregation.running import engine_for
from ..engines import RTL_ENGINES
from ..support.outputs import check_outputs
from .accounts import Accounts, open_accounts, state_path
from .broker import Broker
from .files import FileRun, entries_of
from .line import checked, listen
from .readings import LiveDisaggregation
from .recorder import manifest_path, recording_to
from .summary import Event, Summary
from .ticks import line_ticks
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
    design: ClassifierDesign | None = None,
    *,
    disaggregator: Path | None = None,
    options: ReadOptions | None = None,
    watch: Watch | None = None,
    engine: str = "golden",
    state: Path | None = None,
    broker: Broker | None = None,
    redo: bool = False,
    report: Path | None = None,
    record: Path | None = None,
    force: bool = False,
    on_event: Callable[[Event], None] | None = None,
    stop: threading.Event | None = None,
) -> Summary:
    """Runs until the source ends or `stop` is set. The summary is of this run; `state` adds the runs up.

    Without `state`, the devices are learnt afresh and nothing is saved. With `redo`, a file replaces what it
    added before. `redo`, `options` and `watch` apply only to a file. A serial line uses only the model of
    `design`, which must be the board's. Each event's waveform is added to the labelled set in `record`.
    """
    state = state_path(state, broker)
    if redo:
        _check_state(state, "--redo")
    inputs = [source if isinstance(source, Path) else None, disaggregator]
    inputs.append(record and manifest_path(record))
    check_outputs([state], inputs, force=True)
    check_outputs([report], [*inputs, state], force=force)
    design = design or Design.of(profile=DEFAULT_PROFILE if engine in RTL_ENGINES else None)
    model, classes = load_disaggregator(disaggregator), design.model.classes
    # The disaggregator's RTL would give the golden model's bits, only later.
    network = engine_for(model, "golden" if engine in RTL_ENGINES else engine)

    def new_tracker(devices: DeviceSet | None = None) -> Tracker:
        return Tracker(classes, LiveDisaggregation(model, network, live=isinstance(source, Line)), devices)

    tracker, on_event, stop = new_tracker(), on_event or (lambda _: None), stop or threading.Event()
    zero = tracker.totals + Totals(events_kwh=dict.fromkeys([*classes, UNKNOWN], 0.0))

    # A file that cannot be read must leave no state, and publish nothing.
    recording = (
        None
        if isinstance(source, Line)
        else open_recording(source, options or ReadOptions(), design.model.settings)
    )
    with (
        open_accounts(state, broker, zero, tracker.note) as accounts,
        recording_to(record, accounts, tracker.note, on_event) as on_event,
    ):
        if isinstance(source, Line):
            name, seconds = source.port, _follow_line(source, design, tracker, accounts, on_event, stop)
        else:
            assert recording
            registers = (watch or Watch()).registers(design.model.settings, recording.rate)
            run = FileRun(source, recording, design, registers, engine, accounts, new_tracker, stop)
            tracker.start = recording.start
            name, seconds = source.name, run.count(tracker, on_event, redo=redo)
        with accounts.tracking(tracker):
            summary = tracker.summary(name, seconds)
            accounts.keep(publish=False)  # even a file that was not counted has taught the devices something
    if report:
        from .report import monitor_page

        write_files({report: monitor_page(summary)}, overwrite=force)
    return summary


def undo(
    path: Path,
    design: ClassifierDesign | None = None,
    *,
    options: ReadOptions | None = None,
    state: Path | None = None,
    broker: Broker | None = None,
    stop: threading.Event | None = None,
) -> Totals:
    """Takes all that a file added out of the state's totals, and returns it. The devices stay as they are."""
    state = state_path(state, broker)
    _check_state(state, "--undo")
    settings = (design or Design.of()).model.settings
    recording = open_recording(path, options or ReadOptions(), settings) if path.exists() else None
    with open_accounts(state, broker, Totals(), log.warning) as accounts:
        entries = entries_of(path, recording, accounts, stop or threading.Event())
        accounts.enter([], entries, log.warning)
    return sum((each.totals for each in entries), Totals())


def _check_state(state: Path | None, option: str) -> None:
    if not (state and state.exists()):
        raise InputError(f"{option} needs the --state or the --mqtt that the file was counted with")


def _follow_line(
    source: Line,
    design: ClassifierDesign,
    tracker: Tracker,
    accounts: Accounts,
    on_event: Callable[[Event], None],
    stop: threading.Event,
) -> None:
    known, publisher = accounts.state.board, accounts.publisher
    expected = known.board if known and not source.new_board else None
    with closing(listen(source.port, source.baud or DEFAULT_BAUD, stop, tracker.note)) as heard:
        try:
            for tick in line_ticks(checked(heard, source.port, design.model, expected, tracker.note), known):
                if tick.end_s == 0 and tick.imported_j + tick.exported_j:
                    tracker.note("the energy includes what the board has counted since the last run")
                # This is set anew each time, since the board's clock drifts and stands still through a reset.
                tracker.start = datetime.now(UTC) - timedelta(seconds=tick.end_s)
                with accounts.tracking(tracker):
                    event = tracker.take(tick)
                    if tick.reading is not None:
                        accounts.commit(tracker.totals, tracker.mark)
                    if publisher and (event or tick.reading is not None):
                        publisher.snapshot(tracker.snapshot)
                if event:
                    on_event(event)
                if publisher and event:
                    publisher.event(event)
                if publisher and tick.reading is not None:
                    publisher.power(tick.reading)
        finally:
            with accounts.tracking(tracker):
                tracker.finish()
                accounts.commit(tracker.totals, tracker.mark)
