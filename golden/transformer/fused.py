"""The graph's answers by a quicker way. `operations` is the specification, and tests hold this to its bits.

Sums of products of bytes are exact in float32. Every other value here is a whole number of under 53 bits
times a power of two, which float64 holds exactly. So nothing needs converting to integers and back.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from ..arith.requantise import SHIFTS, WEIGHT_LIMIT
from ..integers import Integers
from . import operations
from .formats import (
    INDEX,
    INVERSE_FRACTION,
    LEAST_LENGTH,
    MEAN_FRACTION,
    NORM_FRACTION,
    OPERAND_SHIFT,
    RECIPROCAL_FRACTION,
    TERM_FRACTION,
    WIDE,
)
from .graph import ANSWERS
from .shape import Shape
from .tables import TERMS

Wide = NDArray[np.float64]
Operands = NDArray[np.float32]

_PER_OPERAND = 2.0**-OPERAND_SHIFT
_ALMOST_ONE = 1 - 2.0 ** -max(SHIFTS)  # added to a score, it makes truncation round up
_TERMS = TERMS.astype(np.int32)


class FusedTransformer:
    def __init__(self, shape: Shape, encoding: str, parts: Mapping[str, dict[str, Integers]]) -> None:
        """`parts` has each node's tensors."""
        self._shape, self._encode, self._parts = shape, getattr(operations, encoding), parts
        self._layers = {name: _ScaledLayer(**own) for name, own in parts.items() if "bias" in own}
        self._attend = _Attention(shape.tokens)

    def __call__(self, readings: Integers) -> Integers:
        features = operations.embed(self._encode(readings), **self._parts["features"])
        placed = operations.place(operations.pool(features), **self._parts["placed"])
        tokens = _norm(placed.astype(np.float64), **self._parts["embedded"])
        for number in range(1, self._shape.depth + 1):
            tokens = self._block(f"block{number}_", tokens)
        decoded = self._layers["decoded"](operations.pair(_narrow(tokens)))
        outputs = self._layers["outputs"](operations.unpair(_look_up(decoded, **self._parts["tanh"])))
        return operations.answer(_wide(outputs).astype(np.int64), **self._parts[ANSWERS])

    def _block(self, block: str, tokens: Wide) -> Wide:
        layers, parts, operands = self._layers, self._parts, _narrow(tokens)
        by_head = (
            operations.by_head(_narrow(layers[block + name](operands)), self._shape.heads)
            for name in ("queries", "keys", "values")
        )
        heads = zip(*by_head, _gain(**parts[block + "scores"]), strict=True)
        context = np.hstack([_narrow(self._attend(*head)) for head in heads])
        tokens = _norm(tokens + _wide(layers[block + "merged"](context)), **parts[block + "norm1"])
        hidden = _look_up(layers[block + "expanded"](_narrow(tokens)), **parts[block + "gelu"])
        return _norm(tokens + _wide(layers[block + "reduced"](hidden)), **parts[block + "norm2"])


class _ScaledLayer:
    def __init__(self, weight: Integers, bias: Integers, multiplier: Integers, shift: Integers) -> None:
        self._weight = weight.T.astype(operations.exact_type(weight.shape[1]), order="C")
        self._bias, self._gain = bias.astype(np.float64), _gain(multiplier, shift)

    def __call__(self, operands: Operands) -> Wide:
        """Not yet rounded or saturated."""
        sums = (operands @ self._weight).astype(np.float64)
        sums += self._bias
        sums *= self._gain
        return sums


class _Attention:
    """It keeps its large arrays, since fresh memory for each would cost more than the arithmetic."""

    def __init__(self, tokens: int) -> None:
        size = (tokens, tokens)
        self._terms, self._scores = np.empty(size, np.float32), np.empty(size, np.float64)
        self._distances, self._running = np.empty(size, np.intp), np.empty(size, np.int32)

    def __call__(self, queries: Operands, keys: Operands, values: Operands, gain: float) -> Wide:
        """One head's context, not yet rounded."""
        terms, scores, distances, running = self._terms, self._scores, self._distances, self._running
        scores[:] = np.matmul(queries, keys.T, out=terms)
        peaks = _wide(terms.max(1, keepdims=True).astype(np.float64) * gain)
        scores *= gain
        if gain * queries.shape[1] * WEIGHT_LIMIT**2 > WIDE.max:
            _wide(scores)
        distances[:] = np.subtract(peaks + _ALMOST_ONE, scores, out=scores)
        _TERMS.take(distances, mode="clip", out=running).cumsum(1, out=running)
        running >>= TERM_FRACTION
        np.subtract(running.ravel()[1:], running.ravel()[:-1], out=terms.ravel()[1:], casting="unsafe")
        terms[:, 0] = running[:, 0]
        reciprocal = (1 << RECIPROCAL_FRACTION) // running[:, -1:]
        return (terms @ values) * (reciprocal / 2 ** (RECIPROCAL_FRACTION - OPERAND_SHIFT))


def _gain(multiplier: Integers, shift: Integers) -> Wide:
    return multiplier / (1 << shift)


def _floored(values: Wide, low: int, high: int) -> Wide:
    """In place."""
    return np.floor(values.clip(float(low), float(high), out=values), out=values)


def _wide(values: Wide) -> Wide:
    return _floored(values, WIDE.min, WIDE.max)


def _narrow(values: Wide) -> Operands:
    steps = values * _PER_OPERAND
    steps += 0.5
    return _floored(steps, -WEIGHT_LIMIT, WEIGHT_LIMIT).astype(np.float32)


def _look_up(values: Wide, table: Integers) -> Operands:
    values *= _PER_OPERAND
    values -= INDEX.min
    return table.astype(np.float32).take(_floored(values, 0, len(table) - 1).astype(np.intp))


def _norm(values: Wide, gain: Integers, offset: Integers) -> Wide:
    """In place. The values are saturated first, as a sum must be."""
    share = round(2**MEAN_FRACTION / values.shape[1]) / 2**MEAN_FRACTION
    values -= np.floor(np.einsum("ij->i", _wide(values)) * share)[:, None]
    length = np.floor(np.sqrt(np.einsum("ij,ij->i", _wide(values), values)))
    inverse = np.floor(2.0**INVERSE_FRACTION / np.maximum(length, LEAST_LENGTH))
    values *= inverse[:, None] / 2 ** (INVERSE_FRACTION - NORM_FRACTION)
    np.floor(values, out=values)
    values *= gain / 2**NORM_FRACTION
    values += offset.astype(np.float64)
    return _wide(values)
