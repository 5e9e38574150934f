"""The whole front end: the ADC codes of a recording in, one result for each window of consecutive periods."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..flags import Flags
from ..integers import Integers
from . import framing
from .alignment import Aligned
from .mixing import aligned_samples
from .resampling import areas, levels
from .settings import LEVEL_BITS, TIME_BITS, Registers


class WindowTotals(NamedTuple):
    """The count, sums, sums of products and extremes of a window's phase-corrected samples."""

    samples: int
    v: int
    i: int
    vv: int
    ii: int
    vi: int
    highest: int  # of the current, as is `lowest`
    lowest: int


@dataclass(frozen=True, eq=False)
class Blank:
    """A result with nothing to classify: there is no mains, or the recording ended before any window did."""

    last_sample: int
    flags: Flags


@dataclass(frozen=True, eq=False)
class MainsWindow:
    """A run of `periods` consecutive valid mains periods, reduced to its totals and one mean period."""

    last_sample: int  # of the input; no later sample has any effect on this window
    flags: Flags
    totals: WindowTotals
    duration: int  # in samples, with TIME_BITS fraction bits
    areas: Integers  # (channel, point), summed over the periods
    voltage: Integers  # the mean period, in ADC codes with LEVEL_BITS fraction bits
    current: Integers  # the same, in the direction that makes the power positive
    negated: bool = False  # whether `current` is the negative of what the sensor measured
    # On a polyphase core, this window is lane 0. The others have their own mean periods, and its totals.
    clamps: tuple["MainsWindow", ...] = ()


def windows(voltage: Integers, current: Integers, registers: Registers) -> Iterator[MainsWindow | Blank]:
    """The results of one recording. Windows do not overlap.

    An invalid period, or a report of no mains, discards the periods of the window under way. With
    `registers.routing`, `voltage` and `current` are each shaped (sample, CLAMPS).
    """
    return streamed_windows([(voltage, current)], registers)


def streamed_windows(
    pieces: Iterable[tuple[Integers, Integers]], registers: Registers
) -> Iterator[MainsWindow | Blank]:
    """As `windows`, for a recording that comes in pieces. It keeps no more than a piece and a window."""
    framer, codes, forgotten = framing.Framer(registers), np.zeros((2, 0), np.int64), 0
    run: list[framing.Period] = []
    reported = 0  # the aligned sample of the last result, if there was one

    def overdue(aligned: Aligned, before: int) -> Iterator[Blank]:
        nonlocal reported, run
        while reported + registers.watchdog < before:
            reported, run = reported + registers.watchdog, []
            yield Blank(forgotten + aligned.skipped + reported, Flags.NO_MAINS)

    for piece in pieces:
        codes = np.concatenate([codes, piece], axis=1) if codes.size else np.asarray(piece, np.int64)
        aligned = aligned_samples(codes[0], codes[1], registers)
        for period in framer.periods(aligned.voltage):
            yield from overdue(aligned, period.samples.stop)
            if period.samples.start >= reported:
                run = [*run, period] if run and run[-1].end == period.start else [period]
            if len(run) == registers.periods:
                yield _window(aligned, run, registers, forgotten)
                reported, run = period.samples.stop, []
        yield from overdue(aligned, len(aligned.voltage))

        spent = min([framer.needed, *(period.start >> TIME_BITS for period in run[:1])])
        run = [framing.Period(*(time - (spent << TIME_BITS) for time in period)) for period in run]
        codes, forgotten, reported = codes[:, spent:], forgotten + spent, reported - spent
        framer.forget(spent)
    if not forgotten + reported:
        yield Blank(forgotten + codes.shape[1] - 1, Flags.SHORT_FRAME)


def polarised(voltage: Integers, current: Integers, registers: Registers) -> tuple[bool, Integers, Flags]:
    """Negates the current if the power is negative, because an appliance only consumes.

    Gives whether it was negated, the resulting current, and the flag NO_LOAD if the power is too small.
    """
    power = int(voltage @ current)
    flags = Flags.NO_LOAD if abs(power) >> 2 * LEVEL_BITS < registers.no_load else Flags(0)
    return power < 0, -current if power < 0 else current, flags


def oriented(window: MainsWindow, registers: Registers) -> MainsWindow:
    """The window with its mean period negated, if need be, so that the voltage begins above zero.

    Turning a plug round negates both channels. All stages up to here treat both signs alike, but the meter
    and the drawing round downwards, so they are given one sign only. A house has no plug to turn, and its
    mean periods keep their signs so that one can be subtracted from another.
    """
    if not registers.orient or registers.least_step or window.voltage[0] >= 0:
        return window
    return replace(window, voltage=-window.voltage, current=-window.current)


def _window(
    aligned: Aligned, run: Sequence[framing.Period], registers: Registers, forgotten: int
) -> MainsWindow:
    duration = run[-1].end - run[0].start
    span = slice(run[0].samples.start, run[-1].samples.stop)
    clipped = Flags.CLIPPED if aligned.clipped[span].any() else Flags(0)
    v, i = aligned.voltage[span], aligned.current[span]
    totals = WindowTotals(*map(int, (len(v), v.sum(), i.sum(), v @ v, i @ i, v @ i, i.max(), i.min())))
    last_sample = forgotten + aligned.skipped + span.stop

    def lane(channels: tuple[Integers, Integers]) -> MainsWindow:
        summed = np.array([areas(samples, run).sum(axis=0) for samples in channels])
        voltage, current = levels(summed, duration)
        negated, current, flags = polarised(voltage, current, registers)
        return MainsWindow(last_sample, flags | clipped, totals, duration, summed, voltage, current, negated)

    whole, *clamps = map(lane, aligned.lanes)
    return replace(whole, clamps=tuple(clamps))
