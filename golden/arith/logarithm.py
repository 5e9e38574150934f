"""Base-2 logarithms and powers. In logarithms, a meter's roots, ratios and gains are all sums."""

import numpy as np

from ..integers import Format, Integers

LOG_FRACTION = 16
LOG = Format(24, signed=True)
SEGMENT_BITS = 8  # a curve on 0…1 is 2^SEGMENT_BITS straight lines

_KNOTS = np.arange(2**SEGMENT_BITS + 1) / 2**SEGMENT_BITS
LOG_CURVE = np.rint(np.log2(1 + _KNOTS) * 2**LOG_FRACTION).astype(np.int64)
POWER_CURVE = np.rint((np.exp2(_KNOTS) - 1) * 2**LOG_FRACTION).astype(np.int64)


def _interpolate(curve: Integers, fraction: Integers) -> Integers:
    rest_bits = LOG_FRACTION - SEGMENT_BITS
    segment, rest = np.divmod(fraction, 1 << rest_bits)
    return curve[segment] + ((curve[segment + 1] - curve[segment]) * rest >> rest_bits)


def log2(values: list[int]) -> Integers:
    """log₂ of each value's magnitude, with LOG_FRACTION fraction bits. Zero is treated as one."""
    magnitudes = [abs(value) or 1 for value in values]
    wholes = [magnitude.bit_length() - 1 for magnitude in magnitudes]
    mantissas = [
        magnitude << LOG_FRACTION >> whole for magnitude, whole in zip(magnitudes, wholes, strict=True)
    ]
    return (np.array(wholes) << LOG_FRACTION) + _interpolate(
        LOG_CURVE, np.array(mantissas) - (1 << LOG_FRACTION)
    )


def exp2(logarithm: Integers) -> tuple[Integers, Integers]:
    """2^logarithm, as a mantissa in [1, 2) with LOG_FRACTION fraction bits, and its power of two."""
    exponent, fraction = np.divmod(logarithm, 1 << LOG_FRACTION)
    return (1 << LOG_FRACTION) + _interpolate(POWER_CURVE, fraction), exponent
