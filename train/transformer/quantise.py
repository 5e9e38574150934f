"""From a float BERT4NILM to the golden model's integers."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ...golden.arith.requantise import BIAS, MULTIPLIER, WEIGHT_LIMIT
from ...golden.integers import Integers
from ...golden.transformer.appliances import Appliance
from ...golden.transformer.formats import (
    INDEX,
    OPERAND,
    OPERAND_SHIFT,
    POSITION_SHIFT,
    SCORE_FRACTION,
    WIDE,
)
from ...golden.transformer.graph import ANSWERS
from ...golden.transformer.network import Transformer
from ..scaling import Floats, integer_layer, scaling
from .floating import FloatModel
from .network import Block, Norm
from .statistics import Seen, as_array, observe

_STEPS = 2**OPERAND_SHIFT  # of a wide value in one of an operand
_HEADROOM = 2  # for sums larger than any seen
_GELU_FLAT, _TANH_FLAT = -4.0, 3.5  # beyond these, an 8-bit result no longer changes
_DAMPING, _TINY = 0.01, 1e-9


class AffineScale(NamedTuple):
    """An operand's worth is `zero` + `step` × the integer. Either may differ by channel."""

    step: Floats | float
    zero: Floats | float = 0.0


def quantise(model: FloatModel, appliances: Sequence[Appliance], windows: Integers) -> Transformer:
    """`windows` set the ranges. No labels are needed."""
    network, quantiser = model.network, _Quantiser(model, windows)
    step = quantiser.embedding()
    for number, block in enumerate(network.stack, 1):
        step = quantiser.block(f"block{number}", block, step)
    quantiser.head(step, appliances)
    return Transformer(network.shape, model.encoding, len(appliances), quantiser.tensors)


class _Quantiser:
    """A `step` is the worth of 1 in a wide value."""

    def __init__(self, model: FloatModel, windows: Integers) -> None:
        self._model, self._levels = model, model.levels(windows)
        self._inputs, self._outputs = observe(model, windows)
        self.tensors: dict[str, Integers] = {}

    def embedding(self) -> float:
        network = self._model.network
        positions, reach = as_array(network.positions), self._inputs[network.norm].reach
        peaks = np.abs(positions).max(axis=0) / WEIGHT_LIMIT * 2**POSITION_SHIFT
        # Pooling adds the features' squares, so their sum with the positions bounds them only loosely.
        step = max(
            2 * _HEADROOM * (reach + np.abs(positions).max()) / WIDE.max, peaks.max() / MULTIPLIER.max, _TINY
        )
        multiplier = np.clip(np.ceil(peaks / step), 1, MULTIPLIER.max)
        self._store("placed", weight=positions / step * 2**POSITION_SHIFT / multiplier, multiplier=multiplier)

        weight, bias = as_array(network.embed.weight)[:, 0] / step, as_array(network.embed.bias) / step + 0.5
        self._store("features", **_few_taps(weight, bias, self._levels))
        return self._norm("embedded", network.norm, network.stack[0].norm1)

    def block(self, name: str, block: Block, step: float) -> float:
        source, heads = AffineScale(step * _STEPS), block.heads
        query, key, value = (self._outputs[layer] for layer in (block.query, block.key, block.value))
        # A head's products must share one scale. Softmax ignores what all keys have in common.
        query_step = np.maximum(-query.low, query.high) / WEIGHT_LIMIT + _TINY
        key_step, key_zero = _spanning(key)
        value_grid = _spanning(value)
        needed = (query_step * key_step).reshape(heads, -1)
        gain = needed.max(axis=1) * 2**SCORE_FRACTION / needed.shape[1] ** 0.5
        multiplier, shift = scaling(f"{name}_scores", gain)
        self._store(f"{name}_scores", multiplier=multiplier, shift=shift)
        exact = needed.max(axis=1) * multiplier / np.exp2(shift) / gain
        slack = np.sqrt(exact[:, None] / needed).ravel()

        self._linear(f"{name}_queries", block.query, source, AffineScale(query_step * slack / _STEPS))
        self._linear(f"{name}_keys", block.key, source, AffineScale(key_step * slack / _STEPS, key_zero))
        self._linear(
            f"{name}_values", block.value, source, AffineScale(value_grid.step / _STEPS, value_grid.zero)
        )
        self._linear(f"{name}_merged", block.merge, value_grid, AffineScale(step))
        step = self._norm(f"{name}_norm1", block.norm1, block.norm2)

        seen = self._outputs[block.expand]
        low, high = max(seen.low.min(), _GELU_FLAT), max(seen.high.max(), 0.0)
        index, hidden = self._table(
            f"{name}_gelu", lambda x: functional.gelu(x, approximate="tanh"), low, high
        )
        self._linear(f"{name}_expanded", block.expand, AffineScale(step * _STEPS), index)
        self._linear(f"{name}_reduced", block.reduce, hidden, AffineScale(step))
        blocks = self._model.network.stack
        later = blocks[blocks.index(block) + 1 :]
        return self._norm(f"{name}_norm2", block.norm2, later[0].norm1 if later else None)

    def head(self, step: float, appliances: Sequence[Appliance]) -> None:
        network = self._model.network
        reach = min(self._outputs[network.decode].reach, _TANH_FLAT)
        index, squashed = self._table("tanh", torch.tanh, -reach, reach)
        self._linear("decoded", network.decode, AffineScale(step * _STEPS), index)
        self._linear("outputs", network.output, squashed, AffineScale(1 / self._model.units(appliances)))
        self._store(ANSWERS, limit=np.array([appliance.limit for appliance in appliances]))

    def _norm(self, name: str, norm: Norm, following: nn.Module | None) -> float:
        """Its result is an operand, and also part of the sum that `following` takes."""
        gain = as_array(norm.gain) * len(norm.weight) ** 0.5
        total = self._inputs[following].reach if following else 0
        step = max(
            self._outputs[norm].reach / (WEIGHT_LIMIT * _STEPS),
            max(_HEADROOM * total, *np.abs(gain), _TINY) / WIDE.max,
        )
        self._store(name, gain=gain / step, offset=WIDE.saturate(np.rint(as_array(norm.bias) / step + 0.5)))
        return step

    def _table(
        self, name: str, function: Callable[[Tensor], Tensor], low: float, high: float
    ) -> tuple[AffineScale, AffineScale]:
        """The grids of its wide argument and of its result."""
        spacing, middle = max(high - low, _TINY) / 2**INDEX.bits, (high + low) / 2
        values = function(
            torch.tensor(middle + (np.arange(INDEX.min, INDEX.max + 1) + 0.5) * spacing)
        ).numpy()
        step = max(np.ptp(values), _TINY) / (OPERAND.max - OPERAND.min - 1)
        # An entry for 0 that is exact, because GELU gives it for most of its arguments.
        zero = np.rint((values.max() + values.min()) / 2 / step) * step
        self._store(name, table=OPERAND.saturate(np.rint((values - zero) / step)))
        return AffineScale(spacing / _STEPS, middle), AffineScale(step, zero)

    def _linear(self, name: str, layer: nn.Linear, source: AffineScale, result: AffineScale) -> None:
        network, seen = self._model.network, self._inputs[layer]
        weight, bias = map(
            as_array, network.folded() if layer is network.decode else (layer.weight, layer.bias)
        )
        bias = (bias + (weight * source.zero).sum(axis=1) - result.zero) / result.step + 0.5
        weight = weight * source.step / np.reshape(result.step, (-1, 1))
        parts = integer_layer(name, weight, bias)
        gain, steps = (
            parts["multiplier"] / np.exp2(parts["shift"]),
            np.broadcast_to(source.step, seen.mean.shape),
        )
        exact = weight / gain[:, None]
        rounded = _rounded(exact, seen.covariance / np.outer(steps, steps))
        drift = (rounded - exact) @ ((seen.mean - source.zero) / steps)
        self._store(
            name, **parts | {"weight": rounded, "bias": np.clip(bias / gain - drift, BIAS.min, BIAS.max)}
        )

    def _store(self, node: str, **parts: Floats | Integers) -> None:
        self.tensors |= {f"{node}.{part}": np.rint(values).astype(np.int64) for part, values in parts.items()}


def _few_taps(weight: Floats, bias: Floats, levels: Integers) -> dict[str, Integers]:
    """Rounding ruins taps that nearly cancel, so each channel gets the scale at which they round best."""
    taps = np.lib.stride_tricks.sliding_window_view(levels, weight.shape[1], axis=1).reshape(
        -1, weight.shape[1]
    )
    moments = taps.T.astype(np.float64) @ taps
    trials = [integer_layer("features", weight, bias, peak=peak) for peak in range(WEIGHT_LIMIT, 63, -1)]
    errors = np.array(
        [t["weight"] * (t["multiplier"] / np.exp2(t["shift"]))[:, None] - weight for t in trials]
    )
    best = np.einsum("tci,ij,tcj->tc", errors, moments, errors).argmin(axis=0)
    return {part: np.array([trials[t][part][c] for c, t in enumerate(best)]) for part in trials[0]}


def _spanning(seen: Seen) -> AffineScale:
    return AffineScale((seen.high - seen.low) / (2 * WEIGHT_LIMIT) + _TINY, (seen.high + seen.low) / 2)


def _rounded(weight: Floats, covariance: Floats) -> Floats:
    """Term by term, with the later terms making up for each error as far as their operands go with its own.

    This is the rounding of GPTQ (Frantar et al., 2022).
    """
    damped = covariance + (_DAMPING * covariance.diagonal().mean() + _TINY) * np.eye(len(covariance))
    spread, weight = np.linalg.cholesky(np.linalg.inv(damped)).T, weight.copy()
    for term in range(weight.shape[1]):
        error = weight[:, term] - np.clip(np.rint(weight[:, term]), -WEIGHT_LIMIT, WEIGHT_LIMIT)
        weight[:, term:] -= np.outer(error / spread[term, term], spread[term, term:])
    return np.rint(weight)
