"""From packets, whose counters run from the core's reset, to what happened between one and the next."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ...golden.house.figures import House
from ...golden.house.settings import ENERGY, POWER
from ...golden.integers import Integers
from ...golden.packets import Result

_WRAP = 2**32  # of the clock and the sequence number
_LONGEST_WINDOW_S = 2.0  # with the wait for it, at any setting


class Mark(NamedTuple):
    """Where a core's counters stood."""

    sequence: int
    house: House

    def at_reset(self) -> "Mark":
        return Mark(-1, self.house._replace(clock=0, readings=0, imported=0, exported=0))


@dataclass(frozen=True, eq=False)
class Tick:
    """A window, together with any before it whose packets were lost."""

    start_s: float
    end_s: float
    imported_j: float
    exported_j: float
    reading: float | None  # watts, if a reading has just ended
    result: Result
    house: House
    image: Integers | None = None

    @property
    def watts(self) -> float:
        return self.house.watts(self.house.power)

    @property
    def mark(self) -> Mark:
        return Mark(self.result.sequence, self.house)


def file_ticks(packets: Iterable[tuple[Result, Integers | None]]) -> Iterator[Tick]:
    """For a core that starts with the recording, and loses nothing."""
    last, now = None, 0.0
    for result, image in packets:
        if house := result.house:
            last = last or Mark(result.sequence, house).at_reset()
            tick = _tick(last, result, house, now, _seconds(last.house, house), image)
            last, now = tick.mark, tick.end_s
            yield tick


def line_ticks(results: Iterable[Result], last: Mark | None = None) -> Iterator[Tick]:
    """For a line that may lose or spoil packets, from a board that may be reset. Time starts at the first.

    With the `last` mark of an earlier run, the first tick holds the energy since then.
    """
    now = None
    for result, house in _believed(results):
        mark = Mark(result.sequence, house)
        last = last or mark
        if _scale(last) != _scale(mark) or (mark.sequence < last.sequence and not _follows(last, mark)):
            last = mark.at_reset()
        seconds = min(_seconds(last.house, house), _windows(last, mark) * _LONGEST_WINDOW_S)
        tick = _tick(last, result, house, now or 0.0, 0.0 if now is None else seconds)
        last, now = mark, tick.end_s
        yield tick


def _believed(results: Iterable[Result]) -> Iterator[tuple[Result, House]]:
    """Packets have no checksum, and a wrong counter would stay in the totals for ever.

    So one that does not go straight on from the last must wait until the next goes straight on from it.
    """
    last, doubted = None, None
    for result in results:
        if not (house := result.house):
            continue
        mark = Mark(result.sequence, house)
        if not (last and _is_next(last, mark)):
            if not (doubted and _is_next(Mark(doubted[0].sequence, doubted[1]), mark)):
                doubted = result, house
                continue
            yield doubted
        last, doubted = mark, None
        yield result, house


def _is_next(last: Mark, mark: Mark) -> bool:
    return _windows(last, mark) == 1 and _follows(last, mark)


def _follows(last: Mark, mark: Mark) -> bool:
    """Whether one core can have sent both, with no reset between."""
    old, new, windows = last.house, mark.house, _windows(last, mark)
    if _scale(last) != _scale(mark) or not 0 < windows < _WRAP // 2:
        return False
    seconds = _seconds(old, new)
    counted = sum((now - then) & ENERGY.max for now, then in zip(_counts(new), _counts(old), strict=True))
    most_watts = new.watts(abs(new.power) if windows == 1 else POWER.max)
    return 0 < seconds <= windows * _LONGEST_WINDOW_S and new.joules(counted) <= 1.02 * most_watts * seconds


def _tick(
    last: Mark, result: Result, house: House, start_s: float, seconds: float, image: Integers | None = None
) -> Tick:
    changes = (
        (now - then) & ENERGY.max for now, then in zip(_counts(house), _counts(last.house), strict=True)
    )
    imported, exported = (house.joules(change) if change <= ENERGY.max // 2 else 0.0 for change in changes)
    fresh = house.readings != last.house.readings and seconds > 0
    reading = house.watts(house.reading) if fresh else None
    return Tick(start_s, start_s + seconds, imported, exported, reading, result, house, image)


def _counts(house: House) -> tuple[int, int]:
    return house.imported, house.exported


def _scale(mark: Mark) -> tuple[int, int]:
    return mark.house.reading_samples, mark.house.log_scale


def _seconds(old: House, new: House) -> float:
    return (new.clock - old.clock) % _WRAP / new.rate


def _windows(last: Mark, mark: Mark) -> int:
    return (mark.sequence - last.sequence) % _WRAP
