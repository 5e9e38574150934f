"""Extends a file past its end, so that a late step can settle and the last window is whole."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from ...golden.frontend.framing import boundaries
from ...golden.frontend.routes import CLAMPS
from ...golden.frontend.settings import SAMPLE_BITS, TIME_BITS
from ...golden.house.settings import MAX_SETTLING_WINDOWS
from ...golden.house.tally import Tallier
from ...golden.integers import Integers
from .engines import Pieces
from .ticks import Tick

_KEPT_PERIODS = 4


class Ending:
    """Adds time to a recording before the core sees it, and takes it out again of what the core counted.

    A polyphase core delays its lanes unequally, so no one moment ends the recording in all of them. Their
    tallies are therefore given no current in the added time, and nothing needs to be taken out.
    """

    def __init__(self, tallier: Tallier, rate: float) -> None:
        self._tallier, self._routing, self._rate = tallier, tallier.registers.routing, rate
        self.seconds = np.inf  # of the recording, once it has ended

    def continued(self, pieces: Pieces) -> Iterator[tuple[Integers, Integers]]:
        """Gives the pieces, and then repeats their last mains period, in phase, for a few windows.

        The tallier keeps all that is given.
        """
        tallier, samples, shape = self._tallier, 0, (CLAMPS,) if self._routing else ()
        tail, kept = np.zeros((2, 0, *shape), np.int64), _KEPT_PERIODS * tallier.registers.longest
        if self._routing:  # this fills the delay lines, so that the tallies begin with the first sample
            silence = np.zeros((self._routing.skipped, CLAMPS), np.int64)
            yield from tallier.passing([(silence, silence)])
        for voltage, current in tallier.passing(pieces):
            samples += len(voltage)
            tail = np.concatenate([tail, [voltage[-kept:], current[-kept:]]], axis=1)[:, -kept:]
            yield voltage, current
        self.seconds = samples / self._rate
        for voltage, current in self._repeats(tail):
            tallier.keep((voltage, 0 * current if self._routing else current))
            yield voltage, current

    def _repeats(self, tail: Integers) -> Iterator[tuple[Integers, Integers]]:
        registers, last = self._tallier.registers, tail.shape[1] - 1
        found = (
            boundaries((tail[0, :, 0] if self._routing else tail[0]) << SAMPLE_BITS, registers) / 2**TIME_BITS
        )
        if len(found) < 2 or last - found[-1] > registers.longest:
            return  # there is no mains to continue
        period = found[-1] - found[-2]
        if registers.shortest <= period <= registers.longest:
            added = np.arange(1, (MAX_SETTLING_WINDOWS + 2) * registers.periods * period)
            times = last - period + added % period
            waves = np.apply_along_axis(lambda each: np.interp(times, np.arange(last + 1), each), 1, tail)
            voltage, current = np.rint(waves).astype(np.int64)
            yield voltage, current

    def cut(self, ticks: Iterable[Tick]) -> Iterator[Tick]:
        """Removes the added time's energy from the ticks that reach into it. They keep their events."""
        late: list[Tick] = []
        for tick in ticks:
            if tick.end_s <= self.seconds:
                yield tick
            else:
                late.append(tick)
        late = [replace(tick, reading=None, consumption=None) for tick in late]
        if self._routing:
            yield from late
            return
        watts = next((tick.watts for tick in reversed(late) if tick.result.house), 0.0)
        for tick in late:
            added = watts * (tick.end_s - self.seconds)
            net = tick.imported_j - tick.exported_j - added if tick.start_s < self.seconds else 0.0
            # What is taken out is an estimate, which must not turn a little import into export.
            imported, exported = max(net, 0.0) * (tick.watts > 0), max(-net, 0.0) * (tick.watts < 0)
            yield replace(tick, imported_j=imported, exported_j=exported, phase_j=(imported - exported,))
