"""BERT4NILM's operations in integers, on one window. Tokens are the first axis, and channels the last."""

from typing import TypeVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ..arith.requantise import WEIGHT_LIMIT, requantise
from ..integers import Integers
from .appliances import NOISE_WATTS, PAPER_CEILING
from .formats import (
    ANSWER,
    INDEX,
    INVERSE_FRACTION,
    LEAST_LENGTH,
    MEAN_FRACTION,
    NORM_FRACTION,
    OPERAND_SHIFT,
    POSITION_SHIFT,
    RECIPROCAL_FRACTION,
    ROOT_FRACTION,
    TERM_FRACTION,
    WIDE,
)
from .shape import TAPS
from .tables import TERMS

_EXACT_TERMS = 1024  # a float32 adds this many products of bytes without rounding

_Number = TypeVar("_Number", bound=np.number)


def clip(readings: Integers) -> Integers:
    """The paper's input encoding. Its standardisation is folded into the convolution's weights."""
    return np.where(readings < NOISE_WATTS, 0, np.minimum(readings, PAPER_CEILING))


def root(readings: Integers) -> Integers:
    """√watts above the window's lowest reading, so that a house's standing load does not matter."""
    return _square_root(readings - readings.min() << 2 * ROOT_FRACTION)


def embed(
    levels: Integers, weight: Integers, bias: Integers, multiplier: Integers, shift: Integers
) -> Integers:
    taps = sliding_window_view(np.pad(levels, TAPS // 2, mode="edge"), TAPS)
    sums = (taps.astype(np.float64) @ weight.T).astype(np.int64)
    return requantise(sums, bias, multiplier, shift, WIDE)


def pool(features: Integers) -> Integers:
    return _square_root(features[::2] ** 2 + features[1::2] ** 2)


def place(pooled: Integers, weight: Integers, multiplier: Integers) -> Integers:
    return WIDE.saturate(pooled + (weight * multiplier >> POSITION_SHIFT))


def norm(values: Integers, gain: Integers, offset: Integers) -> Integers:
    """LayerNorm. It divides by the centred row's Euclidean length, so `gain` includes the factor √width."""
    inverse_width = round(2**MEAN_FRACTION / values.shape[-1])
    centred = WIDE.saturate(values - (values.sum(-1, keepdims=True) * inverse_width >> MEAN_FRACTION))
    length = _square_root(np.sum(centred**2, -1, keepdims=True))
    inverse = np.int64(1 << INVERSE_FRACTION) // np.maximum(length, LEAST_LENGTH)
    unit = centred * inverse >> INVERSE_FRACTION - NORM_FRACTION
    return WIDE.saturate((unit * gain >> NORM_FRACTION) + offset)


def narrow(values: Integers) -> Integers:
    """Rounds 18-bit values to 8-bit operands. Keys and values serve as weights, which may not be −128."""
    return np.clip(values + (1 << OPERAND_SHIFT - 1) >> OPERAND_SHIFT, -WEIGHT_LIMIT, WEIGHT_LIMIT)


def dense(
    operands: Integers, weight: Integers, bias: Integers, multiplier: Integers, shift: Integers
) -> Integers:
    return requantise(_products(operands, weight), bias, multiplier, shift, WIDE)


def score(
    queries: Integers, keys: Integers, multiplier: Integers, shift: Integers, *, heads: int
) -> Integers:
    """Each head's scaled Q × Kᵀ, shaped (query, head, key)."""
    sums = _products(by_head(queries, heads), by_head(keys, heads))
    return WIDE.saturate(sums * multiplier[:, None, None] >> shift[:, None, None]).swapaxes(0, 1)


def exponentiate(scores: Integers) -> Integers:
    """Softmax's numerators, or terms. `attend` divides by their sum, so the largest is always 127.

    Each term's rounding error is carried into the next. Otherwise a long tail of tiny terms would vanish.
    """
    running = _entries(TERMS, scores.max(-1, keepdims=True) - scores).cumsum(-1)
    return np.diff(running >> TERM_FRACTION, prepend=0)


def attend(terms: Integers, values: Integers) -> Integers:
    """The mean of each head's values, weighted by the terms, with `OPERAND_SHIFT` fraction bits."""
    sums = _products(terms.swapaxes(0, 1), by_head(values, terms.shape[1]).swapaxes(1, 2)).swapaxes(0, 1)
    reciprocal = np.int64(1 << RECIPROCAL_FRACTION) // terms.sum(-1, keepdims=True)
    return (sums * reciprocal >> RECIPROCAL_FRACTION - OPERAND_SHIFT).reshape(values.shape)


def add(residual: Integers, change: Integers) -> Integers:
    return WIDE.saturate(residual + change)


def look_up(values: Integers, table: Integers) -> Integers:
    """GELU or tanh, by table. The table also sets the result's scale and zero point."""
    return _entries(table, (values >> OPERAND_SHIFT) - INDEX.min)


def pair(tokens: NDArray[_Number]) -> NDArray[_Number]:
    """Tokens t − 1 and t side by side: what the transposed convolution needs for readings 2t − 1 and 2t."""
    padded = np.pad(tokens, ((1, 1), (0, 0)))
    return np.concatenate([padded[:-1], padded[1:]], axis=1)


def unpair(pairs: NDArray[_Number]) -> NDArray[_Number]:
    return pairs.reshape(2 * len(pairs), -1)[1:-1]


def answer(outputs: Integers, limit: Integers) -> Integers:
    """Shaped (reading, appliance, 2): its watts while on, and a margin that is ≥ 0 if it is on."""
    watts, margin = outputs[:, ::2], outputs[:, 1::2]
    return np.stack([np.clip(watts, 0, limit), ANSWER.saturate(margin)], axis=-1)


def _entries(table: Integers, indices: Integers) -> Integers:
    """Looks `indices` up, clamped to the table. On 32-bit processors `take` refuses int64 indices."""
    return table.take(indices.astype(np.intp, copy=False), mode="clip")


def by_head(values: NDArray[_Number], heads: int) -> NDArray[_Number]:
    return values.reshape(len(values), heads, -1).swapaxes(0, 1)


def exact_type(terms: int) -> type[np.floating]:
    """The narrowest that sums so many products of bytes without rounding."""
    return np.float32 if terms <= _EXACT_TERMS else np.float64


def _products(rows: Integers, weights: Integers) -> Integers:
    """`rows` × `weights`ᵀ. It is exact, but uses floats, which NumPy multiplies a hundred times faster."""
    kind = exact_type(rows.shape[-1])
    return (rows.astype(kind) @ weights.astype(kind).swapaxes(-1, -2)).astype(np.int64)


def _square_root(values: Integers) -> Integers:
    """The square root, rounded down. Taking it in float64 is exact below 2^52."""
    return np.sqrt(values).astype(np.int64)
