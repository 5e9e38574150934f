"""Turns packets, whose counters run from the core's reset, into the time and energy since the last one."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from ...golden.house.figures import HouseFigures
from ...golden.house.tally import Tallier, Tally
from ...golden.integers import Integers
from ...golden.packets import Result
from ...golden.seal import Frame
from ...golden.transformer.appliances import READING_SECONDS

LONGEST_GAP_S = 10  # after a longer gap, nothing is known of what was running

_UNWRAPPED_S = 3600  # in this time not even a full-scale signal wraps the tally


class Mark(NamedTuple):
    """Where a core's counters stood."""

    sequence: int
    house: HouseFigures | None  # the latest that it gave
    tally: Tally
    board: int | None = None


_RESET = Mark(-1, HouseFigures._make([0] * len(HouseFigures._fields)), Tally())


@dataclass(frozen=True, eq=False)
class Tick:
    """One window, together with any time before it that had no window or whose packets were lost.

    If no window comes for a while, there is a tick without one. Its `result.house` is None, and its `house`
    holds only the mean power.
    """

    start_s: float
    end_s: float
    imported_j: float
    exported_j: float
    reading: float | None  # watts, if a reading has just ended
    result: Result
    house: HouseFigures
    mark: Mark
    image: Integers | None = None

    @property
    def watts(self) -> float:
        return self.house.watts(self.house.power)


def file_ticks(packets: Iterable[tuple[Result, Integers | None]], tallier: Tallier) -> Iterator[Tick]:
    """The ticks of a core that starts with the recording and loses no packet."""

    def ticks() -> Iterator[Tick]:
        last, result, polarity = _RESET, None, tallier.registers.polarity
        scale = _scale(tallier.registers.reading_samples, tallier.registers.log_scale)
        for result, image in packets:
            mark = Mark(result.sequence, result.house or last.house, tallier.at(result))
            tick = _tick(last, mark, result, scale, polarity, last.tally.samples / scale.rate)
            if _is_due(tick):
                last = mark
                yield replace(tick, image=image)
        if result and (tally := tallier.at_end()).samples > last.tally.samples:
            rest = replace(result, house=None)
            yield _tick(
                last, last._replace(tally=tally), rest, scale, polarity, last.tally.samples / scale.rate
            )

    return _with_readings(ticks())


def line_ticks(frames: Iterable[Frame], last: Mark | None = None) -> Iterator[Tick]:
    """The ticks of a board that may be reset, on a line that may lose frames. The first frame is at 0 s.

    With the `last` mark of an earlier run on this board, the first tick holds the energy since then.
    """

    def ticks(last: Mark | None) -> Iterator[Tick]:
        now = None
        for result, speaker, tally in frames:
            assert tally, "the board watches no house"
            mark = Mark(result.sequence, result.house, tally, speaker.board)
            scale = _scale(speaker.reading_samples, speaker.log_scale)
            last = last if last and last.board == mark.board else mark
            last = last if _follows(last, mark, scale) else _RESET._replace(board=mark.board)
            mark = mark._replace(house=mark.house or last.house)
            tick = _tick(last, mark, result, scale, speaker.polarity, now or 0.0)
            if _is_due(tick) or (now is None and tick.end_s == 0):
                tick = replace(tick, end_s=0.0) if now is None else tick
                last, now = mark, tick.end_s
                yield tick

    return _with_readings(ticks(last))


def _is_due(tick: Tick) -> bool:
    """Whether to give this tick now. Time without a window joins the next window, or is given after 6 s.

    A gap of an hour or more must wait for a window, whose counters tell how often the tally has wrapped.
    """
    return bool(tick.result.house) or READING_SECONDS <= tick.end_s - tick.start_s < _UNWRAPPED_S


def _follows(last: Mark, mark: Mark, scale: HouseFigures) -> bool:
    """Whether both marks can be from the same core, with no reset between them."""
    old, new = last.house, mark.house
    return (
        mark.sequence >= last.sequence
        and mark.tally.samples >= last.tally.samples
        and (not old or not old.reading_samples or _scale(old.reading_samples, old.log_scale) == scale)
        and (not old or not new or (new.imported >= old.imported and new.exported >= old.exported))
    )


def _tick(last: Mark, mark: Mark, result: Result, scale: HouseFigures, polarity: int, start_s: float) -> Tick:
    """The tally gives the net energy. The core's counters, which miss dips, tell how much went both ways."""
    old, new = last.house, mark.house
    imported, exported = (new.imported - old.imported, new.exported - old.exported) if old and new else (0, 0)
    net = scale.joules(polarity * mark.tally.energy_since(last.tally, about=polarity * (imported - exported)))
    both, seconds = (
        scale.joules(min(imported, exported)),
        (mark.tally.samples - last.tally.samples) / scale.rate,
    )
    house = result.house or scale._replace(power=round(net / seconds / scale.watts(1)) if seconds else 0)
    return Tick(
        start_s, start_s + seconds, both + max(net, 0), both + max(-net, 0), None, result, house, mark
    )


def _with_readings(ticks: Iterable[Tick]) -> Iterator[Tick]:
    """Adds a reading to each tick that completes 6 s. The core's own readings fall behind at each dip."""
    joules = seconds = elapsed = 0.0
    for tick in ticks:
        lasted = tick.end_s - tick.start_s
        without_mains = not tick.result.house and abs(tick.watts) < 1
        if without_mains or not 0 < lasted <= LONGEST_GAP_S:
            joules = seconds = elapsed = 0.0
        else:
            joules, seconds = joules + tick.imported_j - tick.exported_j, seconds + lasted
            elapsed += lasted
        if elapsed < READING_SECONDS:
            yield tick
        else:
            yield replace(tick, reading=joules / seconds)
            joules, seconds, elapsed = 0.0, 0.0, elapsed % READING_SECONDS


def _scale(reading_samples: int, log_scale: int) -> HouseFigures:
    """Figures whose counters are all zero. They serve only to convert units."""
    return HouseFigures(0, reading_samples, log_scale, *[0] * (len(HouseFigures._fields) - 3))
