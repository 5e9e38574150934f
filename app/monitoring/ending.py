"""Extends a file past its end, so that a late step can settle and the last window is whole."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from ...golden.frontend.framing import boundaries
from ...golden.frontend.settings import SAMPLE_BITS, TIME_BITS, Registers
from ...golden.house.settings import MAX_SETTLING_WINDOWS
from ...golden.integers import Integers
from .engines import Pieces
from .ticks import Tick

_KEPT_PERIODS = 4


class Ending:
    """Adds time to a recording before the core sees it, and takes it out again of what the core counted."""

    def __init__(self, registers: Registers, rate: float) -> None:
        self._registers, self._rate = registers, rate
        self.seconds = np.inf  # of the recording, once it has ended

    def continued(self, pieces: Pieces) -> Iterator[tuple[Integers, Integers]]:
        """Gives the pieces, and then repeats their last mains period, in phase, for a few windows."""
        registers, samples, tail = self._registers, 0, np.zeros((2, 0), np.int64)
        kept = _KEPT_PERIODS * registers.longest
        for voltage, current in pieces:
            samples += len(voltage)
            tail = np.concatenate([tail, [voltage[-kept:], current[-kept:]]], axis=1)[:, -kept:]
            yield voltage, current
        self.seconds = samples / self._rate

        last, found = tail.shape[1] - 1, boundaries(tail[0] << SAMPLE_BITS, registers) / 2**TIME_BITS
        if len(found) < 2 or last - found[-1] > registers.longest:
            return  # there is no mains to continue
        period = found[-1] - found[-2]
        if registers.shortest <= period <= registers.longest:
            added = np.arange(1, (MAX_SETTLING_WINDOWS + 2) * registers.periods * period)
            times = last - period + added % period
            voltage, current = np.rint([np.interp(times, np.arange(last + 1), each) for each in tail])
            yield voltage.astype(np.int64), current.astype(np.int64)

    def cut(self, ticks: Iterable[Tick]) -> Iterator[Tick]:
        """Removes the added time's energy from the ticks that reach into it. They keep their events."""
        late: list[Tick] = []
        for tick in ticks:
            if tick.end_s <= self.seconds:
                yield tick
            else:
                late.append(tick)
        watts = next((tick.watts for tick in reversed(late) if tick.result.house), 0.0)
        for tick in late:
            added = watts * (tick.end_s - self.seconds)
            net = tick.imported_j - tick.exported_j - added if tick.start_s < self.seconds else 0.0
            # What is taken out is an estimate, which must not turn a little import into export.
            imported, exported = max(net, 0.0) * (tick.watts > 0), max(-net, 0.0) * (tick.watts < 0)
            yield replace(tick, imported_j=imported, exported_j=exported, reading=None)
