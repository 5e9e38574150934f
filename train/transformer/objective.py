"""The paper's masking and its loss (Eq. 6)."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

TEMPERATURE = 0.1
MASK_TOKEN = -1.0


class Terms(NamedTuple):
    squared: Tensor
    divergence: Tensor
    margin: Tensor
    absolute: Tensor  # before its weight, λ


def mask(readings: Tensor, share: float) -> tuple[Tensor, Tensor]:
    """Chooses positions. Of those, 80 % become the token, 10 % noise, and 10 % stay."""
    draw = torch.rand_like(readings) / share
    hidden = torch.where(draw < 0.8, MASK_TOKEN, torch.randn_like(readings))
    return torch.where(draw < 0.9, hidden, readings), draw < 1


def terms(power: Tensor, truth: Tensor, true_on: Tensor, scored: Tensor, threshold: float) -> Terms:
    """Each is a mean over the windows. Power and threshold are shares of the appliance's limit."""

    def mean(values: Tensor) -> Tensor:
        return ((values * scored).sum(-1) / scored.sum(-1).clamp(min=1)).mean()

    def log_softmax(values: Tensor) -> Tensor:
        return functional.log_softmax(torch.where(scored, values / TEMPERATURE, -1e4), -1)

    predicted = log_softmax(power)
    # A hard status would have no gradient.
    status = torch.tanh((power - threshold) / TEMPERATURE)
    return Terms(
        squared=mean((power - truth) ** 2),
        divergence=(predicted.exp() * (predicted - log_softmax(truth))).sum(-1).mean(),
        margin=mean(functional.softplus(torch.where(true_on, -status, status))),
        absolute=mean((power - truth).abs() * (true_on | (power >= threshold))),
    )
