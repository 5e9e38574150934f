"""Hours of waveform as ADC codes, a piece at a time. The opening decides columns, rate and offsets."""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...golden.errors import InputError
from ...golden.frontend.settings import Settings
from ...golden.integers import Integers
from ..contents import naming
from .adc import Converter, converters
from .labels import TIME
from .rate import Clock, sample_rate
from .read import ReadOptions, check_voltage, find_roles, signals
from .recording import Recording
from .roles import check_lengths
from .sources import Source, open_source

OPENING_ROWS = 1 << 18
PIECE_SAMPLES = 1 << 18
_DEAD_VOLTS = 5
_SPAN_S = 0.1  # over which the mains counts as present or absent


@dataclass(frozen=True, eq=False)
class LongRecording:
    rate: float  # of the codes, in hertz
    _path: Path
    _options: ReadOptions
    _source: Source
    _places: dict[str, int]  # each role's column
    _converters: tuple[Converter, Converter]
    _clock: Clock | None

    def pieces(self, progress: Callable[[float], None] | None = None) -> Iterator[tuple[Integers, Integers]]:
        """Voltage and current from the start. A fault raises `InputError` when its piece is reached."""
        volts, amperes = self._converters
        clock = copy(self._clock)  # each pass counts from the start
        with naming(self._path):
            for table, fraction in self._source.tables(PIECE_SAMPLES * volts.factor):
                roles = {role: table.columns[place] for role, place in self._places.items()}
                with np.errstate(invalid="ignore", over="ignore"):
                    voltage, current = signals(table, roles, self._options)
                    if clock:
                        clock.check(table, roles[TIME])
                if len(table) >= volts.factor:
                    yield volts(voltage), amperes(current)
                if progress:
                    progress(fraction)
        if progress:
            progress(1.0)


def open_recording(path: Path, options: ReadOptions, settings: Settings) -> LongRecording:
    """Reads the opening. Raises `InputError` as `read_recording` does."""
    with naming(path), np.errstate(invalid="ignore", over="ignore"):
        options.check()
        source = open_source(path, options)
        table, _ = next(source.tables(OPENING_ROWS), (None, 1.0))
        if table is None:
            raise InputError("holds no samples; record two mains periods or more")
        roles = find_roles(table, options)
        places = {role: table.columns.index(column) for role, column in roles.items()}
        if source.lengths:
            check_lengths({role: source.lengths[place] for role, place in places.items()})
        voltage, current = signals(table, roles, options)
        rate = sample_rate(table, roles.get(TIME), options.rate)
        if len(table) >= OPENING_ROWS and _live(voltage, rate).std() < _DEAD_VOLTS:
            raise InputError(
                f"there is no mains voltage in its first {len(table) / rate:.0f} s; cut that part off, or if "
                "the column is not in volts, give --voltage-scale"
            )
        check_voltage(_live(voltage, rate), table, roles, options)
        clock = Clock(table, roles[TIME], rate) if TIME in roles else None
        pair = converters(Recording(voltage, current, rate), settings)
    return LongRecording(rate / pair[0].factor, path, options, source, places, pair, clock)


def _live(voltage: NDArray[np.float64], rate: float) -> NDArray[np.float64]:
    """Leaves out power cuts, which would pass for a wrong scale."""
    spans = np.array_split(voltage, max(int(len(voltage) / (rate * _SPAN_S)), 1))
    levels = np.array([span.std() for span in spans])
    return np.concatenate(
        [span for span, low in zip(spans, levels < levels.max() / 2, strict=True) if not low]
    )
