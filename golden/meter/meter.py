"""From a window to readings in physical units, and to the features that the meter's network reads."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..arith.logarithm import LOG_FRACTION, exp2, log2
from ..frontend.settings import Registers
from ..frontend.windows import MainsWindow
from ..integers import Integers
from .formulas import (
    AT_LEAST_PREVIOUS,
    CONSTANTS,
    FEATURE,
    FEATURES,
    FORMULA_FRACTION,
    GAINS,
    MOMENTS,
    QUANTITIES,
    READINGS,
    SIGNED,
    Formula,
)
from .harmonics import period_sums


@dataclass(frozen=True, eq=False)
class Metered:
    sums: dict[str, int]  # over the mean period
    logarithms: Integers  # of MOMENTS
    readings: NDArray[np.float32]  # of READINGS
    features: Integers  # of FEATURES

    @property
    def named(self) -> dict[str, float]:
        return dict(zip(READINGS, self.readings.tolist(), strict=True))


def meter(window: MainsWindow, registers: Registers) -> Metered:
    sums = period_sums(window.voltage, window.current)
    operands = {**window.totals._asdict(), "duration": window.duration, **CONSTANTS, **sums}
    moments = {
        name: sum(sign * operands[wide] * operands[narrow] for sign, wide, narrow in terms)
        for name, terms in MOMENTS.items()
    }
    logarithms = log2(list(moments.values()))
    larger = list(MOMENTS).index(AT_LEAST_PREVIOUS)
    logarithms[larger] = logarithms[larger - 1 : larger + 1].max()
    readings, encoded = evaluate_formulas(logarithms, registers, -1 if moments[SIGNED] < 0 else 1)
    return Metered(sums, logarithms, readings, encoded)


def evaluate_formulas(
    logarithms: Integers, registers: Registers, sign: int
) -> tuple[NDArray[np.float32], Integers]:
    """The readings and the features, from the logarithms of MOMENTS and the `sign` of the SIGNED one."""
    logs = dict(zip(MOMENTS, logarithms.tolist(), strict=True)) | {
        name: getattr(registers, name) for name in GAINS
    }

    def evaluate(formula: Formula) -> Integers:
        return np.array(
            formula.constant + sum(count * logs[name] for name, count in formula.halves), np.int64
        )

    mantissa, exponent = _power(np.array([evaluate(formula) for formula in READINGS.values()]))
    signs = [sign if formula.signed else 1 for formula in READINGS.values()]
    powers = (exponent - LOG_FRACTION).astype(np.intc)  # on a 32-bit processor `ldexp` takes no wider
    readings = np.ldexp(signs * mantissa, powers).astype(np.float32)
    quantities = {name: evaluate(formula) for name, formula in QUANTITIES.items()}
    return readings, features(quantities, np.array(sign))


def features(quantities: Mapping[str, Integers], lag_sign: Integers) -> Integers:
    """From the logarithms of QUANTITIES, with FORMULA_FRACTION bits. The features are the last axis."""
    columns = []
    for quantity, unit, steps in FEATURES:
        ratio = quantities[quantity] + (Formula() / unit).constant
        if steps:
            columns.append(FEATURE.saturate(steps * ratio >> FORMULA_FRACTION))
        else:
            mantissa, exponent = _power(ratio)
            size = np.minimum(mantissa >> np.clip(LOG_FRACTION - exponent, 0, 63), FEATURE.max)
            columns.append(size * lag_sign if QUANTITIES[quantity].signed else size)
    return np.stack(columns, axis=-1)


def _power(formula: Integers) -> tuple[Integers, Integers]:
    return exp2(formula >> FORMULA_FRACTION - LOG_FRACTION)
