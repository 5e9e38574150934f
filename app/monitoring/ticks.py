"""Turns packets, whose counters run from the core's reset, into the time and energy since the last one."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from ...golden.flags import Flags
from ...golden.house.figures import HouseFigures
from ...golden.house.settings import MIN_SETTLING_WINDOWS
from ...golden.house.supply import Supply
from ...golden.house.tally import Tallier, Tally
from ...golden.packets import Result
from ...golden.seal import Frame, Speaker
from ...golden.transformer.appliances import READING_SECONDS
from ..devices.phases import solar_shares
from .lanes import SEQUENCE_WRAP, lane_count, lane_volts, lane_watts, window_frames

LONGEST_GAP_S = 10  # after a longer gap, nothing is known of what was running

_UNWRAPPED_S = 3600  # in this time not even a full-scale signal wraps the tally
_MOST_PARTIAL = 50  # windows in a row that lack a lane, which no noise on a line explains

_LANES_LOST = (
    "no window comes with the packets of all its lanes, so nothing is counted until one does; "
    "the line is too slow or too noisy for this supply"
)


class Mark(NamedTuple):
    """Where a core's counters stood."""

    sequence: int
    house: HouseFigures | None  # the latest that it gave
    tally: Tally
    board: int | None = None
    clamps: tuple[Tally, ...] = ()  # the tallies of a polyphase core's further lanes


@dataclass(frozen=True, eq=False)
class Tick:
    """One window, together with any time before it that had no window or whose packets were lost.

    If no window comes for a while, there is a tick without one. Its `result.house` is None, and its `house`
    holds only the mean power. On a polyphase core, `result` and `house` are lane 0's.
    """

    start_s: float
    end_s: float
    imported_j: float  # this and `exported_j` are of the net over the grid's phases
    exported_j: float
    generated_j: float  # 0 without a panels' clamp
    phase_j: tuple[float, ...]  # net, from the grid
    lanes: tuple[Result, ...]
    house: HouseFigures
    mark: Mark
    supply: Supply | None
    switched: tuple[Result | None, ...] = ()  # the lanes of the event that `house` tells of
    reading: float | None = None  # net watts, if a reading has just ended
    consumption: float | None = None  # the same, with what the panels gave

    @property
    def result(self) -> Result:
        return self.lanes[0]

    @property
    def watts(self) -> float:
        """With a panels' clamp this is the consumption, and else the net."""
        return self.house.watts(self.house.power)

    @property
    def self_consumed_j(self) -> float:
        return max(self.generated_j - self.exported_j, 0.0)

    @property
    def phase_volts(self) -> list[float]:
        return [*map(lane_volts, _grid(self.lanes, self.supply))]

    @property
    def phase_watts(self) -> list[float]:
        if self.result.house or self.end_s <= self.start_s:
            return [*map(lane_watts, _grid(self.lanes, self.supply))]
        return [each / (self.end_s - self.start_s) for each in self.phase_j]

    @property
    def generation_watts(self) -> float | None:
        if not (self.supply and self.supply.solar):
            return None
        return max(lane_watts(self.lanes[-1]) * sum(solar_shares(self.supply, self.phase_volts)), 0.0)

    def windows_since(self, earlier: "Tick") -> int:
        return (self.result.sequence - earlier.result.sequence) % SEQUENCE_WRAP // len(self.lanes)


def file_ticks(results: Iterable[Result], tallier: Tallier, speaker: Speaker) -> Iterator[Tick]:
    """The ticks of a core that starts with the recording and loses no packet."""

    def ticks() -> Iterator[Tick]:
        last, frames, rate = _reset(speaker), [], _scale(speaker).rate
        for window in window_frames(Frame(each, speaker, tallier.at(each)) for each in results):
            tick = _tick(last, frames := [*filter(None, window)], last.tally.samples / rate)
            if _is_due(tick):
                last = tick.mark
                yield tick
        if frames and tallier.at_end().samples > last.tally.samples:
            rest = [
                Frame(replace(each.result, house=None), speaker, tallier.at_end(each.result.lane))
                for each in frames
            ]
            yield _tick(last, rest, last.tally.samples / rate)

    return _with_readings(ticks())


def line_ticks(
    frames: Iterable[Frame], last: Mark | None = None, note: Callable[[str], None] = lambda _: None
) -> Iterator[Tick]:
    """The ticks of a board that may be reset, on a line that may lose frames. The first frame is at 0 s.

    With the `last` mark of an earlier run on this board, the first tick holds the energy since then. A window
    that lacks a lane counts as lost, since its net energy is unknown, but its event goes with the next.
    """

    def ticks(last: Mark | None) -> Iterator[Tick]:
        now, partial, late = None, 0, ()
        for window in window_frames(frames):
            heard = [*filter(None, window)]
            if len(heard) < len(window):
                if (partial := partial + 1) == _MOST_PARTIAL:
                    note(_LANES_LOST)
                if len(heard) == len(window) - 1 and heard[0].result.house and heard[0].result.house.onset:
                    late = tuple(each and each.result for each in window)
                continue
            mark, speaker = _mark(heard), heard[0].speaker
            last = last if last and last.board == mark.board else mark
            last = last if _follows(last, mark, _scale(speaker)) else _reset(speaker)
            tick, partial, late = _with_event(_tick(last, heard, now or 0.0), late), 0, ()
            if _is_due(tick) or (now is None and tick.end_s == 0):
                tick = replace(tick, end_s=0.0) if now is None else tick
                last, now = tick.mark, tick.end_s
                yield tick

    return _with_readings(ticks(last))


def _grid(lanes: tuple[Result, ...], supply: Supply | None) -> tuple[Result, ...]:
    return lanes[1 : 1 + len(supply.phases)] if supply else lanes


def _reset(speaker: Speaker) -> Mark:
    zero = HouseFigures._make([0] * len(HouseFigures._fields))
    return Mark(-1, zero, Tally(), speaker.board, (Tally(),) * (lane_count(speaker.supply) - 1))


def _mark(frames: list[Frame]) -> Mark:
    tally, *clamps = (each.tally for each in frames)
    assert tally, "the board watches no house"
    result, speaker, _ = frames[0]
    return Mark(result.sequence, result.house, tally, speaker.board, tuple(filter(None, clamps)))


def _is_due(tick: Tick) -> bool:
    """Whether to give this tick now. Time without a window joins the next window, or is given after 6 s.

    A gap of an hour or more must wait for a window, whose counters tell how often the tally has wrapped.
    """
    if tick.result.house or tick.result.flags & Flags.NO_CONVERTER:
        return True
    return READING_SECONDS <= tick.end_s - tick.start_s < _UNWRAPPED_S


def _follows(last: Mark, mark: Mark, scale: HouseFigures) -> bool:
    """Whether both marks can be from the same core, with no reset between them."""
    old, new = last.house, mark.house
    return (
        mark.sequence >= last.sequence
        and mark.tally.samples >= last.tally.samples
        and len(mark.clamps) == len(last.clamps)
        and (not old or not old.reading_samples or _scale(old) == scale)
        and (not old or not new or (new.imported >= old.imported and new.exported >= old.exported))
    )


def _tick(last: Mark, frames: list[Frame], start_s: float) -> Tick:
    """The tallies give the net energy. The core's counters, which miss dips, tell how much went both ways."""
    lanes, speaker, mark = tuple(each.result for each in frames), frames[0].speaker, _mark(frames)
    scale, supply, polarity = _scale(speaker), speaker.supply, speaker.polarity
    mark = mark._replace(house=mark.house or last.house)
    end_s = start_s + (seconds := (mark.tally.samples - last.tally.samples) / scale.rate)
    if any(each.flags & Flags.NO_CONVERTER for each in lanes):
        lanes = tuple(Result(each.sequence, Flags.NO_CONVERTER, 0, (), lane=each.lane) for each in lanes)
        return Tick(start_s, end_s, 0, 0, 0, (0,) * len(_grid(lanes, supply)), lanes, scale, mark, supply)

    old, new = last.house, mark.house
    imported, exported = (new.imported - old.imported, new.exported - old.exported) if old and new else (0, 0)
    # Lane 0's counters must stand for each clamp's, in telling how often its tally has wrapped.
    about = polarity * (imported - exported) // (len(mark.clamps) or 1)
    tallies = zip(mark.clamps or [mark.tally], last.clamps or [last.tally], strict=True)
    joules = [scale.joules(polarity * now.energy_since(then, about=about)) for now, then in tallies]
    both, generated = scale.joules(min(imported, exported)), 0.0
    if supply and supply.solar:
        shares = solar_shares(supply, [*map(lane_volts, _grid(lanes, supply))])
        both, generated = 0.0, max(joules.pop() * sum(shares), 0.0)  # the counters are of the consumption
    net = sum(joules)
    power = round((net + generated) / seconds / scale.watts(1)) if seconds else 0
    house, energies = lanes[0].house or scale._replace(power=power), (both + max(net, 0), both + max(-net, 0))
    return Tick(start_s, end_s, *energies, generated, tuple(joules), lanes, house, mark, supply, lanes)


def _with_event(tick: Tick, late: tuple[Result | None, ...]) -> Tick:
    """Gives the tick the event of a window just before it, unless another step may have settled since."""
    packet = next(filter(None, late), None)
    if not (packet and packet.house and tick.result.house and len(late) == len(tick.lanes)):
        return tick
    age = (tick.result.sequence - packet.sequence + packet.lane) % SEQUENCE_WRAP // len(late)
    if not 0 < age <= MIN_SETTLING_WINDOWS:
        return tick
    house = tick.house._replace(step=packet.house.step, onset=packet.house.onset + age)
    return replace(tick, house=house, switched=late)


def _with_readings(ticks: Iterable[Tick]) -> Iterator[Tick]:
    """Adds a reading to each tick that completes 6 s. The core's own readings fall behind at each dip."""
    joules = generated = seconds = elapsed = 0.0
    for tick in ticks:
        lasted = tick.end_s - tick.start_s
        without_mains = not tick.result.house and abs(tick.watts) < 1
        if without_mains or not 0 < lasted <= LONGEST_GAP_S:
            joules = generated = seconds = elapsed = 0.0
        else:
            joules, seconds = joules + tick.imported_j - tick.exported_j, seconds + lasted
            generated, elapsed = generated + tick.generated_j, elapsed + lasted
        if elapsed < READING_SECONDS:
            yield tick
        else:
            yield replace(tick, reading=joules / seconds, consumption=(joules + generated) / seconds)
            joules, generated, seconds, elapsed = 0.0, 0.0, 0.0, elapsed % READING_SECONDS


def _scale(source: Speaker | HouseFigures) -> HouseFigures:
    """Figures whose counters are all zero. They serve only to convert units."""
    return HouseFigures(0, source.reading_samples, source.log_scale, *[0] * (len(HouseFigures._fields) - 3))
