"""The table of softmax's terms, computed with the classifier's fixed-point exponential."""

import numpy as np

from ..arith.exponential import ARGUMENT_FRACTION, MANTISSA_FRACTION, exponential
from ..arith.requantise import WEIGHT_LIMIT
from ..integers import Integers
from .formats import SCORE_FRACTION, TERM_COUNT, TERM_FRACTION


def _terms() -> Integers:
    mantissa, exponent = exponential(
        -np.arange(TERM_COUNT, dtype=np.int64) << ARGUMENT_FRACTION - SCORE_FRACTION
    )
    return (mantissa * WEIGHT_LIMIT >> MANTISSA_FRACTION - TERM_FRACTION - 1 - exponent) + 1 >> 1


# 127 × e^−d, indexed by a score's distance d below its row's maximum. Hardware holds the same table in a ROM.
TERMS = _terms()
