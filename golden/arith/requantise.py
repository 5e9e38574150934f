"""From a wide sum back to a narrow value."""

import numpy as np

from ..integers import Format, Integers

WEIGHT = Format(8, signed=True)
WEIGHT_LIMIT = 127  # without −128, two weights fit one DSP48E1 operand
BIAS = Format(24, signed=True)
MULTIPLIER = Format(16, signed=False)
SHIFTS = (8, 16, 24, 32)  # a four-way choice costs one LUT a bit; the multiplier covers what lies between

SCALING_BYTES = 7
_SCALE_BITS = MULTIPLIER.bits + (len(SHIFTS) - 1).bit_length()
CENTRED_BIAS_BITS = 8 * SCALING_BYTES - _SCALE_BITS  # enough for the longest sum that a network may have

_CENTRED_BITS = 8


def centre(source: Format) -> int:
    """What hardware takes off each operand, and gives back through the bias.

    Bytes about zero make products of half the size, so that twice as many fit a packed DSP's low lane.
    """
    return 0 if source.signed or source.bits < _CENTRED_BITS else 1 << source.bits - 1


def accumulator(operand: Format, terms: int) -> Format:
    """Holds a sum of `terms` products, whatever weights are loaded."""
    return Format((terms * operand.magnitude * WEIGHT_LIMIT).bit_length() + 1, signed=True)


def biased(operand: Format, terms: int) -> Format:
    return Format(max(accumulator(operand, terms).bits, BIAS.bits) + 1, signed=True)


def requantise(
    sums: Integers, bias: Integers, multiplier: Integers, shift: Integers, out: Format
) -> Integers:
    """Rounds down: the bias carries the half step that makes it round to nearest."""
    return out.saturate((sums + bias) * multiplier >> shift)


def scaling_records(bias: Integers, multiplier: Integers, shift: Integers) -> bytes:
    """For each output, as a core loads it: the multiplier, the shift's index in SHIFTS, and the bias."""
    records = multiplier | np.searchsorted(SHIFTS, shift) << MULTIPLIER.bits | bias << _SCALE_BITS
    return b"".join(record.to_bytes(SCALING_BYTES, "little", signed=True) for record in records.tolist())
