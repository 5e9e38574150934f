"""Hours of waveform as ADC codes, a piece at a time. The opening decides columns, rate and offsets."""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...golden.errors import InputError
from ...golden.frontend.settings import Settings
from ...golden.integers import Integers
from ..contents import naming
from .adc import Converter, converters, within_range
from .labels import CURRENT, TIME, VOLTAGE
from .rate import Clock, sample_rate
from .read import ReadOptions, find_roles
from .recording import Recording
from .resampling import Waves, divisor, resampled
from .roles import check_lengths
from .scales import check_scales, signals
from .sources import ColumnSource, open_source
from .table import Column, Table

OPENING_ROWS = 1 << 18
PIECE_SAMPLES = 1 << 18
_OPENING_S = 0.25  # at the least, so that it holds several periods at any rate
_PIECE_ROWS = 5 << 18  # at the most; above 250 kHz a piece has fewer codes
_DEAD_VOLTS = 5
_SPAN_S = 0.1  # over which the mains counts as present or absent

# Takes each piece's voltage, current and any times, as they are in the file.
Observer = Callable[[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64] | None], None]


@dataclass(frozen=True, eq=False)
class LongRecording:
    rate: float  # of the codes, in hertz
    _file_rate: float
    _path: Path
    _options: ReadOptions
    _source: ColumnSource
    _places: dict[str, int]  # each role's column
    _converters: tuple[Converter, Converter]
    _clock: Clock | None

    @property
    def start(self) -> datetime | None:
        """The date and time of the first sample, where the file gives them."""
        return self._clock.start if self._clock else None

    def pieces(
        self, progress: Callable[[float], None] | None = None, observe: Observer | None = None
    ) -> Iterator[tuple[Integers, Integers]]:
        """Voltage and current from the start. A fault raises `InputError` when its piece is reached."""
        volts, amperes = self._converters
        for voltage, current in resampled(self._signals(progress, observe), self._file_rate):
            yield volts(voltage), amperes(current)
        if progress:
            progress(1.0)

    def _signals(self, progress: Callable[[float], None] | None, observe: Observer | None) -> Iterator[Waves]:
        clock = copy(self._clock)  # each pass counts from the start
        factor = divisor(self._file_rate)
        with naming(self._path):
            for table, fraction in self._source.tables(min(PIECE_SAMPLES, _PIECE_ROWS // factor) * factor):
                roles = {role: table.columns[place] for role, place in self._places.items()}
                with np.errstate(invalid="ignore", over="ignore"):
                    found = signals(table, roles, self._options)
                    if clock:
                        clock.check(table, roles[TIME])
                    if observe:
                        voltage, current = (table.finite(roles[role], role) for role in (VOLTAGE, CURRENT))
                        observe(voltage, current, table.finite(roles[TIME], TIME) if clock else None)
                if len(table) >= factor:
                    yield found
                if progress:
                    progress(fraction)


def open_recording(path: Path, options: ReadOptions, settings: Settings) -> LongRecording:
    """Reads the opening. Raises `InputError` as `read_recording` does."""
    with naming(path), np.errstate(invalid="ignore", over="ignore"):
        options.check()
        source = open_source(path, options)
        table, roles, rate = _opening(source, options, OPENING_ROWS)
        if OPENING_ROWS == len(table) < rate * _OPENING_S:
            table, roles, rate = _opening(source, options, round(rate * _OPENING_S))
        places = {role: table.columns.index(column) for role, column in roles.items()}
        voltage, current = signals(table, roles, options)
        live = _live(voltage, rate)
        if len(table) >= OPENING_ROWS and live.std() < _DEAD_VOLTS:
            raise InputError(
                f"there is no mains voltage in its first {len(table) / rate:.3g} s; cut that part off, or if "
                "the column is not in volts, give --voltage-scale"
            )
        check_scales(Recording(live, current, rate), table, roles, options)
        clock = Clock(table, roles[TIME], rate) if TIME in roles else None
        opening = within_range(Recording(voltage, current, rate))
        pair = converters(opening, settings)
    return LongRecording(opening.rate, rate, path, options, source, places, pair, clock)


def _opening(source: ColumnSource, options: ReadOptions, rows: int) -> tuple[Table, dict[str, Column], float]:
    """The first rows, their roles and their rate."""
    table, _ = next(source.tables(rows), (None, 1.0))
    if table is None:
        raise InputError("holds no samples; record two mains periods or more")
    roles = find_roles(table, options)
    if lengths := source.lengths:
        check_lengths({role: lengths[table.columns.index(column)] for role, column in roles.items()})
    return table, roles, sample_rate(table, roles.get(TIME), options.rate)


def _live(voltage: NDArray[np.float64], rate: float) -> NDArray[np.float64]:
    """Leaves out power cuts, which would pass for a wrong scale."""
    spans = np.array_split(voltage, max(int(len(voltage) / (rate * _SPAN_S)), 1))
    levels = np.array([span.std() for span in spans])
    return np.concatenate(
        [span for span, low in zip(spans, levels < levels.max() / 2, strict=True) if not low]
    )
