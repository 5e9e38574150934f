"""A table of features, such as PLAID's or WHITED's, as the inputs of the meter's network."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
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
from .simulated.sensor import COARSE_AMPERES, COARSE_SHARE, PHASE_ERROR_DEGREES
from .waveforms.appliances import CLASSES, OTHER
from .waveforms.labelled import Label, Spellings

_NUMBERS = ("p", "q", "s", "i_rms", "h1", "h3", "h5", "h7", "thd")
_DECIMAL_COMMA = re.compile(r"^-?0,|,(?!\d{3}\b)")  # one such cell settles what 1,089 means in the others
_PLAID_LOSS = 2.2  # at most: PLAID 2's bulbs and heaters read 0.47 of their nameplates
_RESISTORS = ("Heater", "Incandescent Light Bulb")
_WIDTH_ALONE = 2.5
ELSEWHERE_SHARE = 0.8  # of a measurement's variations are through other sensors than its own


@dataclass(frozen=True)
class Row:
    """Of the mean of 20 steady periods."""

    volt_amperes: float
    lag: float  # of the fundamental, in radians
    crest: float
    harmonics: tuple[float, ...]  # 3, 5 and 7, over the fundamental
    thd: float
    amperes: float
    sensor_lead: float = 0.0  # the phase error of the table's sensor, in radians
    sensor_loss: float = 1.0  # the largest factor by which it reads too little

    def encoded(self) -> Integers:
        return _encode(self.volt_amperes, self.lag, self.crest, np.array(self.harmonics), self.thd)

    def varied(self, count: int, rng: Generator, *, other_sensors: bool) -> Integers:
        """Similar appliances. With `other_sensors`, most are measured through those, and on other mains.

        Without, they differ more in size and shape instead, or a network would learn each row by heart.
        """
        width = 1 if other_sensors else _WIDTH_ALONE
        elsewhere = rng.random(count) < ELSEWHERE_SHARE * other_sensors

        def spread(deviation: float, *shape: int) -> np.ndarray:
            return deviation * rng.standard_normal((*shape, count))

        own = np.array(self.harmonics)[:, None]
        mains = np.array([[0.015], [0.012], [0.006]]) * (spread(1, 3) + 1j * spread(1, 3))
        shape = spread(0.06) + spread(0.06, 3)
        harmonics = np.abs(own * np.exp(width * shape) + (0.15 + 0.85 * elsewhere) * mains)
        # A 12-bit converter's rounding has an rms of a step / √12, less what its noise averages away.
        steps = (rng.random(count) < COARSE_SHARE) * rng.uniform(0.1, 1, count) * np.mean(COARSE_AMPERES)
        noise = spread(0.015) ** 2 + (steps / self.amperes) ** 2 / 12 * (1 + self.thd**2)
        others = _remainder(self.thd, own) ** 2 * np.exp(width * spread(0.3) + elsewhere * spread(0.3))
        gain = spread(0.15) + rng.uniform(0, np.log(self.sensor_loss), count)
        angle = self.sensor_lead + spread(np.radians(PHASE_ERROR_DEGREES))
        return _encode(
            self.volt_amperes * np.exp(width * spread(0.12) + elsewhere * gain),
            self.lag + spread(np.radians(1)) + elsewhere * angle,
            self.crest * np.exp(spread(0.01 + 0.04 * min(self.thd, 1)) + elsewhere * spread(0.015)),
            harmonics,
            np.sqrt(np.sum(harmonics**2, axis=0) + others + elsewhere * noise),
        )


def _remainder(thd: ArrayLike, harmonics: ArrayLike) -> np.ndarray:
    return np.sqrt(np.maximum(np.square(thd) - np.sum(np.square(harmonics), axis=0), 0))


def _likely_crest(thd: float, harmonics: tuple[float, ...]) -> float:
    """For a table without peaks. The more distorted a current is, the more its harmonics add up at its peak.

    The square root is a fit to PLAID's table.
    """
    distortion = sum(harmonics) + _remainder(thd, harmonics)
    return float(np.sqrt(2 / (1 + thd**2)) * (1 + np.sqrt(thd) * distortion))


def _encode(
    volt_amperes: ArrayLike, lag: ArrayLike, crest: ArrayLike, harmonics: np.ndarray, thd: ArrayLike
) -> Integers:
    quantities = {
        "volt_amperes": volt_amperes,
        "sine": np.sin(lag),
        "cosine": np.cos(lag),
        "crest": crest,
        "thd": thd,
        "remainder": _remainder(thd, harmonics),
    }
    quantities |= dict(zip(("h3", "h5", "h7"), harmonics, strict=True))
    logarithms = {
        name: np.rint(np.log2(np.abs(value) + 1e-9) * 2**FORMULA_FRACTION).astype(np.int64)
        for name, value in quantities.items()
    }
    return features(logarithms, np.where(np.less(lag, 0), -1, 1))


def sensor_lead(lags: Iterable[tuple[Label, float]]) -> float:
    """One sensor's phase error, from the lags that it measured: any angle that a resistor shows is that."""
    angles = [lag for label, lag in lags if label.appliance in _RESISTORS]
    return -float(np.median(angles)) if angles else 0.0


def is_feature_table(path: Path) -> bool:
    return path.name.lower().startswith("features") and path.is_file()


def read_feature_table(path: Path) -> list[tuple[Label, Row]]:
    appliances, houses, devices, table = Spellings(*CLASSES, OTHER), Spellings(), Spellings(), []
    with naming(path):
        records = read_records(
            read_contents(path),
            required=("house", "appliance", *_NUMBERS),
            optional=("release", "device", "i_peak"),
        )
        cells = (record[name] for record in records.values() for name in (*_NUMBERS, "i_peak"))
        mark = "." if any(_DECIMAL_COMMA.search(cell) for cell in cells) else ","
        for line, record in records.items():
            with naming(f"line {line}"):
                given = (*_NUMBERS, "i_peak") if record["i_peak"] else _NUMBERS
                row = _row(*(parse_number(record[name].replace(",", mark)) for name in given))
                group = f"PLAID {parse_number(record['release']):g}" if record["release"] else ""
            appliance, house = appliances(record["appliance"]), houses(record["house"])
            device = devices(record["device"]) or f"{house}/{appliance}"
            table.append((Label(appliance, device, house, group), row))
        if not table:
            raise InputError("has no rows")
    lead = sensor_lead((label, row.lag) for label, row in table)
    return [
        (label, replace(row, sensor_lead=lead, sensor_loss=_PLAID_LOSS if label.group else 1.0))
        for label, row in table
    ]


def _row(p: float, q: float, *sizes: float) -> Row:
    """From the _NUMBERS, and the peak if there is one. `p` and `q` give the angle and nothing more."""
    s, rms, h1, h3, h5, h7, thd, *peak = sizes
    if not np.isfinite([p, q, *sizes]).all():
        raise InputError("a value is NaN or infinite")
    if min(sizes) < 0 or min(s, rms, h1, *peak) == 0:
        raise InputError("s, i_peak, i_rms and h1 must be positive, and h3, h5, h7 and thd not negative")
    lag = float(np.arctan2(-q, -p) if p < 0 else np.arctan2(q, p))  # the front end undoes a reversed clamp
    harmonics = (h3 / h1, h5 / h1, h7 / h1)
    return Row(s, lag, peak[0] / rms if peak else _likely_crest(thd, harmonics), harmonics, thd, rms)
