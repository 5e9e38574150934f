"""The shipped model's training: all appliances at once, on remixed windows, with status outputs."""

import logging
import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...datasets.houses.house import MeteredHouse
from ...datasets.houses.remix import RemixedWindow, Remixer
from ...golden.integers import Integers
from ...golden.progress import counted
from ...golden.transformer.appliances import Appliance
from ...golden.transformer.estimate import as_readings
from ...golden.transformer.formats import ROOT_FRACTION
from ...golden.transformer.graph import ROOT
from .floating import FloatModel, levels
from .muon import Muon
from .network import Bert
from .recipe import RemixRecipe
from .resuming import Checkpoint, device

_MEAN = _DEVIATION = 10 << ROOT_FRACTION  # of levels: √100 W
_WARM_STEPS, _COOLING = 40, 0.6  # the rate rises, holds, and falls to 0 over that share of the steps
_SAVE_STEPS = 500
_POWER_WEIGHT, _BRIEF_WEIGHT = 2, 3
_WAVES, _SHORTEST_WAVE, _GLANCE = 8, 8, 3  # of the first positions; the last two in tokens

log = logging.getLogger(__name__)


def train_on_remixes(
    houses: Sequence[MeteredHouse], appliances: Sequence[Appliance], recipe: RemixRecipe, samples: int
) -> tuple[FloatModel, Integers]:
    """The network, and `samples` windows like those that it learnt from."""
    remixer = Remixer(houses, appliances, recipe.shape.window, recipe.mix)
    torch.manual_seed(recipe.seed)
    network = _initialised(Bert(recipe.shape, 2 * len(appliances))).to(device())
    layers = (network.blocks, network.upsample, network.decode)
    matrices = [each for layer in layers for each in layer.parameters() if each.ndim > 1]
    others = [each for each in network.parameters() if not any(each is matrix for matrix in matrices)]
    optimisers = {
        "adam": torch.optim.Adam(others, betas=(0.9, 0.98), fused=True),
        "muon": Muon(matrices, recipe.learning_rate, recipe.weight_decay),
    }
    checkpoint = Checkpoint((houses, appliances, recipe), {"network": network, **optimisers})
    limits = torch.tensor([[each.limit] for each in appliances], device=device())
    weights = torch.tensor([[_BRIEF_WEIGHT if brief else 1] for brief in remixer.brief], device=device())

    losses = []
    for step in counted(range(checkpoint.restore().get("step", 0), recipe.steps), "steps"):
        batch = remixer.batch(np.random.default_rng([recipe.seed, step]), recipe.batch)
        loss = _loss(network, batch, limits, weights)
        network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        pace = min((step + 1) / _WARM_STEPS, 1, (1 - step / recipe.steps) / _COOLING)
        for optimiser in optimisers.values():
            optimiser.param_groups[0]["lr"] = recipe.learning_rate * pace
            optimiser.step()
        losses.append(loss.item())
        if (done := step + 1) % _SAVE_STEPS == 0 or done == recipe.steps:
            log.info("step %d of %d: loss %.3f", done, recipe.steps, np.mean(losses[-_SAVE_STEPS:]))
            checkpoint.save(step=done)

    shown = remixer.batch(np.random.default_rng([recipe.seed, recipe.steps]), samples)
    return FloatModel.standardising(network, ROOT, _MEAN, _DEVIATION), _readings(shown)


def _readings(batch: RemixedWindow) -> Integers:
    return as_readings(batch.mains).astype(np.int64)


def _loss(network: Bert, batch: RemixedWindow, limits: Tensor, weights: Tensor) -> Tensor:
    """Power is learnt only where the appliance is on, since the status decides whether it is used."""
    inputs, watts, on = (
        torch.tensor(each, dtype=torch.float32, device=limits.device)
        for each in (levels(ROOT, _readings(batch)), batch.watts, batch.on)
    )
    outputs = network((inputs - _MEAN) / _DEVIATION)
    status = functional.binary_cross_entropy_with_logits(outputs[:, 1::2], on, reduction="none")
    power = (outputs[:, ::2] - (watts.nan_to_num() / limits).clamp(max=1)).abs() * on
    return ((status + _POWER_WEIGHT * power) * weights * ~watts.isnan()).sum(dim=1).mean()


@torch.no_grad()
def _initialised(network: Bert) -> Bert:
    """Starts it off with what it would take long to find: steps in power, and attention to nearby tokens."""
    shape = network.shape
    steps = network.embed.weight[: shape.width // 2]
    steps.sub_(steps.mean(dim=-1, keepdim=True)).mul_(6)
    network.output.bias[1::2] = -2

    waves = min(_WAVES, shape.head_width // 2, shape.width // 8)
    if not waves:
        return network
    rates = 2 * math.pi / torch.logspace(math.log10(_SHORTEST_WAVE), math.log10(shape.window), waves)
    angles, clock = torch.arange(shape.tokens)[:, None] * rates, slice(-2 * waves, None)
    network.positions[:, clock] = torch.cat([angles.sin(), angles.cos()], dim=1)
    network.embed.weight[clock] *= 0.1
    for head in range(shape.heads):  # they look back and ahead in turn
        cos, sin = (
            torch.diag(turn(rates * (_GLANCE if head % 2 else -_GLANCE))) for turn in (torch.cos, torch.sin)
        )
        rows = slice(head * shape.head_width, head * shape.head_width + 2 * waves)
        for block in network.stack:
            block.query.weight[rows, clock] += torch.cat(
                [torch.cat([cos, sin], 1), torch.cat([-sin, cos], 1)]
            )
            block.key.weight[rows, clock] += torch.eye(2 * waves)
    return network
