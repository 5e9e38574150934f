"""PLAID's table of features, as the inputs of the meter's network."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from ..golden.errors import InputError
from ..golden.integers import Integers
from ..golden.meter.formulas import FORMULA_FRACTION
from ..golden.meter.meter import features
from .contents import naming, read_contents
from .delimited.records import parse_number, read_records
from .waveforms.appliances import APPLIANCES, OTHER
from .waveforms.labelled import Label, Spellings

_NUMBERS = ("p", "q", "s", "i_peak", "i_rms", "h1", "h3", "h5", "h7", "thd")
_DECIMAL_COMMA = re.compile(r"^-?0,|,(?!\d{3}\b)")  # one such cell settles what 1,089 means in the others
_SENSOR_LOSS = 2.2  # at most: PLAID 2's bulbs and heaters read 0.47 of their nameplates
_SENSOR_LEAD = np.radians(7)  # resistors lead by 4–11° in the table


@dataclass(frozen=True)
class Row:
    """Of the mean of 20 steady periods."""

    volt_amperes: float
    lag: float  # of the fundamental, in radians
    crest: float
    harmonics: tuple[float, ...]  # 3, 5 and 7, over the fundamental
    thd: float

    def encoded(self) -> Integers:
        return _encode(self.volt_amperes, self.lag, self.crest, np.array(self.harmonics), self.thd)

    def varied(self, count: int, rng: Generator) -> Integers:
        """Similar appliances: half through the table's own sensor, half through others on other mains."""
        elsewhere = np.arange(count) % 2

        def spread(deviation: float, *shape: int) -> np.ndarray:
            return deviation * rng.standard_normal((*shape, count))

        own = np.array(self.harmonics)[:, None]
        mains = np.array([[0.015], [0.012], [0.006]]) * (spread(1, 3) + 1j * spread(1, 3))
        harmonics = np.abs(own * np.exp(spread(0.06) + spread(0.06, 3)) + (0.15 + 0.85 * elsewhere) * mains)
        others = max(self.thd**2 - np.sum(own**2), 0) * np.exp(spread(0.3)) + elsewhere * spread(0.015) ** 2
        return _encode(
            self.volt_amperes
            * np.exp(spread(0.12) + elsewhere * rng.uniform(0, np.log(_SENSOR_LOSS), count)),
            self.lag + spread(np.radians(1)) + elsewhere * (_SENSOR_LEAD + spread(np.radians(4))),
            self.crest * np.exp(spread(0.01 + 0.04 * min(self.thd, 1)) + elsewhere * spread(0.015)),
            harmonics,
            np.sqrt(np.sum(harmonics**2, axis=0) + others),
        )


def _encode(
    volt_amperes: ArrayLike, lag: ArrayLike, crest: ArrayLike, harmonics: np.ndarray, thd: ArrayLike
) -> Integers:
    quantities = {
        "volt_amperes": volt_amperes,
        "sine": np.sin(lag),
        "cosine": np.cos(lag),
        "crest": crest,
        "thd": thd,
        "remainder": np.sqrt(np.maximum(np.square(thd) - np.sum(harmonics**2, axis=0), 0)),
    }
    quantities |= dict(zip(("h3", "h5", "h7"), harmonics, strict=True))
    logarithms = {
        name: np.rint(np.log2(np.abs(value) + 1e-9) * 2**FORMULA_FRACTION).astype(np.int64)
        for name, value in quantities.items()
    }
    return features(logarithms, np.where(np.less(lag, 0), -1, 1))


def is_feature_table(path: Path) -> bool:
    return path.name.lower().startswith("features") and path.is_file()


def read_feature_table(path: Path) -> list[tuple[Label, Row]]:
    """`p` and `q` are `s` times the cosine and sine of the lag, so they give the angle and nothing more."""
    appliances, houses, table = Spellings(*APPLIANCES, OTHER), Spellings(), []
    with naming(path):
        records = read_records(
            read_contents(path), required=("house", "appliance", *_NUMBERS), optional=("release",)
        )
        cells = (record[name] for record in records.values() for name in _NUMBERS)
        mark = "." if any(_DECIMAL_COMMA.search(cell) for cell in cells) else ","
        for line, record in records.items():
            with naming(f"line {line}"):
                p, q, *sizes = numbers = [parse_number(record[name].replace(",", mark)) for name in _NUMBERS]
                s, peak, rms, h1, *harmonics, thd = sizes
                if not np.isfinite(numbers).all():
                    raise InputError("a value is NaN or infinite")
                if min(sizes) < 0 or min(s, peak, rms, h1) == 0:
                    raise InputError(
                        "s, i_peak, i_rms and h1 must be positive, and h3, h5, h7 and thd not negative"
                    )
                group = f"PLAID {parse_number(record['release']):g}" if record["release"] else ""
            appliance, house = appliances(record["appliance"]), houses(record["house"])
            lag = float(
                np.arctan2(-q, -p) if p < 0 else np.arctan2(q, p)
            )  # the front end undoes a reversed clamp
            row = Row(s, lag, peak / rms, tuple(harmonic / h1 for harmonic in harmonics), thd)
            table.append((Label(appliance, f"{house}/{appliance}", house, group), row))
        if not table:
            raise InputError("has no rows")
    return table
