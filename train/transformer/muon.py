"""Muon (Jordan et al., 2024): momentum whose singular values are all brought near 1.

torch has it too, but only in bfloat16, which most processors run some seventy times slower.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

_MOMENTUM = 0.95
_QUINTIC, _ITERATIONS = (3.4445, -4.775, 2.0315), 5
_ADAM_RMS = 0.2  # steps as large as Adam's, so that one rate serves both


class Muon(torch.optim.Optimizer):
    """Matrices of one shape are worked on together, since a GPU takes as long for one as for all."""

    def __init__(self, matrices: Sequence[Tensor], lr: float, weight_decay: float) -> None:
        shapes = dict.fromkeys(matrix.shape for matrix in matrices)
        groups = [{"params": [each for each in matrices if each.shape == shape]} for shape in shapes]
        super().__init__(groups, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # pyright: ignore[reportIncompatibleMethodOverride]
        for group in self.param_groups:
            weights = group["params"]
            gradients = torch.stack([weight.grad for weight in weights])
            momentum = self.state[weights[0]].setdefault("momentum", torch.zeros_like(gradients))
            ahead = gradients.lerp(momentum.lerp_(gradients, 1 - _MOMENTUM), _MOMENTUM).flatten(2)
            size = group["lr"] * _ADAM_RMS * max(ahead.shape[1:]) ** 0.5
            for weight, change in zip(weights, _orthogonal(ahead).reshape_as(gradients), strict=True):
                weight.mul_(1 - group["lr"] * group["weight_decay"]).sub_(change, alpha=size)


def _orthogonal(matrices: Tensor) -> Tensor:
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonal(matrices.mT).mT
    linear, cubic, quintic = _QUINTIC
    matrices = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-12)
    for _ in range(_ITERATIONS):
        gram = matrices @ matrices.mT
        matrices = matrices.baddbmm(
            gram.baddbmm(gram, gram, beta=cubic, alpha=quintic), matrices, beta=linear
        )
    return matrices
