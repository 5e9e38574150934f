"""The meter as two tables.

MOMENTS are exact sums of products. Each of READINGS and QUANTITIES is a product of powers of those, and is
evaluated as a weighted sum of their logarithms, in which roots, ratios and gains are all additions.
"""

import math
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from ..arith.logarithm import LOG_FRACTION
from ..frontend.settings import LEVEL_BITS, POINTS, SAMPLE_BITS, TIME_BITS
from ..integers import Format
from .harmonics import HARMONICS, PART_GAIN

CONSTANTS = {"one": 1, "parseval": PART_GAIN**2 * 2 // POINTS}


def _squares(sign: int, *harmonics: str) -> tuple[tuple[int, str, str], ...]:
    return tuple((sign, f"{name}_{part}", f"{name}_{part}") for name in harmonics for part in ("cos", "sin"))


# Each is a sum of terms (sign, first factor, second factor). The second is the narrower one.
# Where a mean would divide by the number of samples, the other term is multiplied by it, which is exact.
MOMENTS: dict[str, tuple[tuple[int, str, str], ...]] = {
    **{name: ((1, name, "one"),) for name in ("samples", "duration", "mean_vv", "mean_ii", "mean_peak")},
    **{f"{x}{y}": ((1, f"{x}{y}", "samples"), (-1, x, y)) for x, y in ("vv", "ii", "vi")},
    "above": ((1, "highest", "samples"), (-1, "i", "one")),
    "peak": ((1, "i", "one"), (-1, "lowest", "samples")),
    **{f"{channel}{order}": _squares(1, f"{channel}{order}") for channel, order in HARMONICS},
    "in_phase": ((1, "v1_cos", "i1_cos"), (1, "v1_sin", "i1_sin")),
    "lagging": ((1, "v1_cos", "i1_sin"), (-1, "v1_sin", "i1_cos")),
    "distortion": ((1, "mean_ii", "parseval"), *_squares(-1, "i1")),
    "remainder": ((1, "mean_ii", "parseval"), *_squares(-1, "i1", "i3", "i5", "i7")),
}
AT_LEAST_PREVIOUS = "peak"  # takes the larger of its own logarithm and that of the moment before it
SIGNED = "lagging"  # the one moment whose sign is kept
GAINS = ("log_volts", "log_amperes", "log_pace")  # registers, which are logarithms already

FORMULA_FRACTION = LOG_FRACTION + 1  # a square root halves a logarithm, and loses no bit


@dataclass(frozen=True)
class Formula:
    """A product of powers, held as its base-2 logarithm, with FORMULA_FRACTION fraction bits.

    `halves` pairs the name of each moment or gain with twice its exponent, so 1 is a square root. `constant`
    is the logarithm of a fixed factor.
    """

    halves: tuple[tuple[str, int], ...] = ()
    constant: int = 0

    def __mul__(self, other: "Formula | float") -> "Formula":
        if not isinstance(other, Formula):
            other = Formula(constant=round(math.log2(other) * 2**FORMULA_FRACTION))
        halves = Counter(dict(self.halves))
        halves.update(dict(other.halves))
        return Formula(tuple(term for term in halves.items() if term[1]), self.constant + other.constant)

    def __pow__(self, power: int) -> "Formula":
        return Formula(tuple((name, power * count) for name, count in self.halves), power * self.constant)

    def __truediv__(self, other: "Formula | float") -> "Formula":
        return self * other**-1

    @property
    def signed(self) -> bool:
        return SIGNED in dict(self.halves)


def _of(name: str) -> Formula:
    return Formula(((name, 2),))


def _root(name: str) -> Formula:
    return Formula(((name, 1),))


_VOLTS, _AMPERES = _of("log_volts"), _of("log_amperes")
_EACH_SAMPLE = _of("samples") * 2**SAMPLE_BITS
_RMS_PART = PART_GAIN * 2**LEVEL_BITS * math.sqrt(2)
_VOLTS_RMS, _AMPERES_RMS = _root("vv") * _VOLTS / _EACH_SAMPLE, _root("ii") * _AMPERES / _EACH_SAMPLE

READINGS = {
    "volts": _VOLTS_RMS,
    "amperes": _AMPERES_RMS,
    "watts": _of("vi") * _VOLTS * _AMPERES / _EACH_SAMPLE**2,
    "vars": _of("lagging") * _VOLTS * _AMPERES / _RMS_PART**2,
    "volt_amperes": _VOLTS_RMS * _AMPERES_RMS,
    "peak_amperes": _of("peak") * _AMPERES / _EACH_SAMPLE,
    **{f"h{order}_amperes": _root(f"i{order}") * _AMPERES / _RMS_PART for order in (1, 3, 5, 7)},
    "thd": _root("distortion") / _root("i1"),
    "hertz": _of("log_pace") * 2**TIME_BITS / _of("duration"),
}

# These come from the mean period, as those in PLAID's table do.
# None is the voltage, so one network serves 120 and 230 V.
QUANTITIES = {
    "volt_amperes": _root("mean_vv") * _root("mean_ii") * _VOLTS * _AMPERES / (POINTS << 2 * LEVEL_BITS),
    "sine": _of("lagging") / _root("v1") / _root("i1"),
    "cosine": _of("in_phase") / _root("v1") / _root("i1"),
    "crest": _of("mean_peak") / _root("mean_ii") * math.sqrt(POINTS),
    **{f"h{order}": _root(f"i{order}") / _root("i1") for order in (3, 5, 7)},
    "thd": READINGS["thd"],
    "remainder": _root("remainder") / _root("i1"),  # even and high harmonics, and noise
}


class Feature(NamedTuple):
    """One input of the meter's network: `quantity` / `unit`, or with `steps`, `steps` × log₂ of that."""

    quantity: str
    unit: float
    steps: int = 0


FEATURE = Format(8, signed=True)
# Logarithms tell a bulb's harmonics from a fan's; plain ratios tell a lamp's from a laptop's.
FEATURES = (
    Feature("volt_amperes", 128, steps=20),
    Feature("crest", 2.3, steps=96),
    *(
        Feature(name, unit, steps=28)
        for name, unit in (("h3", 0.07), ("h5", 0.05), ("h7", 0.04), ("thd", 0.15))
    ),
    *(Feature(name, 1 / 127) for name in ("sine", "cosine")),
    *(Feature(name, 1 / 110) for name in ("h3", "h5", "h7")),
    Feature("thd", 1 / 60),
    Feature("remainder", 0.06, steps=28),
)
