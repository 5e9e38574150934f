"""Following a live source, such as a board's serial line, until it ends or is stopped."""

import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from datetime import datetime, timedelta
from typing import Protocol

from ...golden.errors import InputError
from ...golden.flags import Flags
from ...golden.model import Model
from ...golden.seal import Frame, board_name, model_number
from .accounts import Accounts
from .summary import Event, Snapshot
from .ticks import LONGEST_GAP_S, line_ticks
from .totals import JOULES_PER_KWH
from .tracker import Tracker


class LiveSource(Protocol):
    """If it also has `new_board`, and that is true, another board may take the place of the state's."""

    @property
    def name(self) -> str:
        """For messages and the summary."""
        ...

    def frames(self, stop: threading.Event, note: Callable[[str], None]) -> Generator[Frame, None, None]:
        """Gives each frame as it comes. It must not wait on after `stop` is set, and warns through `note`."""
        ...


def follow(
    source: LiveSource,
    model: Model,
    tracker: Tracker,
    accounts: Accounts,
    on_event: Callable[[Event], None],
    stop: threading.Event,
    *,
    on_snapshot: Callable[[Snapshot], None] | None = None,
    save_s: float = 0,
) -> None:
    """The totals are saved and published with a reading, at least `save_s` seconds apart."""
    saved_s = 0.0
    known, publisher = accounts.state.board, accounts.publisher
    expected = known.board if known and not getattr(source, "new_board", False) else None
    with closing(source.frames(stop, tracker.note)) as heard:
        try:
            frames = checked(heard, source.name, model, expected, tracker.note)
            for tick in line_ticks(frames, known, tracker.note):
                # This is set anew each time, since the board's clock drifts and stands still through a reset.
                tracker.start = start = datetime.now().astimezone() - timedelta(seconds=tick.end_s)
                kwh = (tick.imported_j + tick.self_consumed_j) / JOULES_PER_KWH
                if tick.end_s == 0 and tick.imported_j + tick.exported_j:
                    tracker.note("the energy includes what the board has counted since the last run")
                    accounts.expect_arrears(kwh)
                elif tick.end_s - tick.start_s > LONGEST_GAP_S:
                    # A live core keeps its oldest windows, so the time since the last run comes after those.
                    accounts.expect_arrears(kwh, (start + timedelta(seconds=tick.start_s)).date())
                with accounts.tracking(tracker):
                    events = tracker.take(tick)
                    if tick.reading is not None:
                        is_due = tick.end_s - saved_s >= save_s
                        accounts.commit(tracker.totals, tracker.mark, keep=is_due)
                        saved_s = tick.end_s if is_due else saved_s
                    snapshot = tracker.snapshot
                    if publisher and (events or tick.reading is not None):
                        publisher.snapshot(snapshot)
                if on_snapshot:
                    on_snapshot(snapshot)
                for event in events:
                    on_event(event)
                    if publisher:
                        publisher.event(event)
                if publisher and tick.reading is not None:
                    publisher.power(tick.reading)
                if stop.is_set():
                    break
        finally:
            with accounts.tracking(tracker):
                tracker.finish()
                accounts.commit(tracker.totals, tracker.mark)


def checked(
    frames: Iterable[Frame], port: str, model: Model, board: int | None, note: Callable[[str], None]
) -> Iterator[Frame]:
    """Passes the frames on, but raises `InputError` unless they are from a board that monitors with `model`.

    They must all be from the board with the id `board`, or if that is None, from the first one heard.
    """
    number = model_number(model)
    for frame in frames:
        speaker = frame.speaker
        if board is not None and speaker.board != board:
            raise InputError(
                f"the totals are those of board {board_name(board)}, but board {board_name(speaker.board)} "
                f"speaks on {port}; if the ports have swapped, give the other one, and if this board "
                "replaces that one, add --new-board"
            )
        if not speaker.polarity:
            raise InputError(
                f"the board on {port} names one appliance, and does not watch a house; "
                "make its bitstream with `build --standalone --monitor`"
            )
        if speaker.model != number:
            raise InputError(
                f"the board on {port} holds model {speaker.model:08x}, and this classifier is {number:08x}; "
                "give --model the file that its bitstream was built from"
            )
        if frame.result.flags & (Flags.NO_MAINS | Flags.NO_CONVERTER) == Flags.NO_MAINS:
            note("the board has reported that there is no mains")
        board = speaker.board
        yield frame
