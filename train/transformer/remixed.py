"""The shipped model's training: all appliances at once, on remixed windows, with status outputs."""

import logging
import math
from collections.abc import Iterator, Sequence
from itertools import count, islice

import torch
from torch import Tensor
from torch.nn import functional

from ...datasets.houses.library import Habit, Library
from ...golden.integers import Integers
from ...golden.progress import counted
from ...golden.transformer.appliances import Appliance
from ...golden.transformer.formats import ROOT_FRACTION
from ...golden.transformer.graph import ROOT
from .device import compiled, device, has_bfloat16
from .floating import FloatModel
from .muon import Muon
from .network import Bert
from .recipe import RemixRecipe
from .remixer import Remix, Remixer
from .resuming import Checkpoint
from .thresholds import set_thresholds

_MEAN = _DEVIATION = 10 << ROOT_FRACTION  # of levels: √100 W
_WARM_STEPS, _COOLING = 40, 0.6  # the rate rises, holds, and falls to 0 over that share of the steps
_SAVE_STEPS = 500
_MIXED_STEPS = 8  # whose windows are mixed at once
_COMPILED_WINDOWS = 100_000  # fewer are learnt before a minute of compiling has paid
_BRIEF_WEIGHT = 3
_WAVES, _SHORTEST_WAVE, _GLANCE = 8, 8, 3  # of the first positions; the last two in tokens

log = logging.getLogger(__name__)


def train_on_remixes(
    library: Library, appliances: Sequence[Appliance], recipe: RemixRecipe, samples: int
) -> tuple[FloatModel, Integers]:
    """The network, and `samples` windows like those that it learnt from."""
    remixer = Remixer(library, appliances, recipe.shape.window, recipe.mix, device())
    torch.manual_seed(recipe.seed)
    network = _initialised(Bert(recipe.shape, 2 * len(appliances))).to(device())
    layers = (network.blocks, network.upsample, network.decode)
    matrices = [each for layer in layers for each in layer.parameters() if each.ndim > 1]
    others = [each for each in network.parameters() if not any(each is matrix for matrix in matrices)]
    optimisers = {
        "adam": torch.optim.Adam(others, betas=(0.9, 0.98), fused=True),
        "muon": Muon(matrices, recipe.learning_rate, recipe.weight_decay),
    }
    checkpoint = Checkpoint((library, appliances, recipe), {"network": network, **optimisers})
    limits = torch.tensor([[each.limit] for each in appliances], device=device())
    weights = torch.tensor(
        [[_BRIEF_WEIGHT if habit == Habit.BRIEF else 1] for habit in library.habits[:-1]], device=device()
    )
    loss_of = compiled(_loss) if recipe.steps * recipe.batch >= _COMPILED_WINDOWS else _loss
    halved = has_bfloat16()

    losses, first = [], checkpoint.restore().get("step", 0)
    batches = _batches(remixer, recipe, first)
    for step in counted(range(first, recipe.steps), "steps"):
        loss = loss_of(network, next(batches), limits, weights, recipe, halved)
        network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        pace = min((step + 1) / _WARM_STEPS, 1, (1 - step / recipe.steps) / _COOLING)
        for optimiser in optimisers.values():
            for group in optimiser.param_groups:
                group["lr"] = recipe.learning_rate * pace
            optimiser.step()
        losses.append(loss.detach())
        if (done := step + 1) % _SAVE_STEPS == 0 or done == recipe.steps:
            log.info("step %d of %d: loss %.3f", done, recipe.steps, torch.stack(losses).mean())
            checkpoint.save(step=done)
            losses.clear()

    shown = remixer.batch([recipe.seed, recipe.steps], samples).mains
    model = FloatModel.standardising(network, ROOT, _MEAN, _DEVIATION)
    log.info("on from the logits %s", set_thresholds(model, appliances, library, recipe.mix.unmetered))
    return model, shown.long().cpu().numpy()


def _batches(remixer: Remixer, recipe: RemixRecipe, first: int) -> Iterator[Remix]:
    """From step `first` on. Each depends on the seed and its step alone, so a run resumes exactly."""
    blocks = (
        remixer.batch([recipe.seed, number], _MIXED_STEPS * recipe.batch)
        for number in count(first // _MIXED_STEPS)
    )
    batches = (
        Remix(*parts)
        for block in blocks
        for parts in zip(*(each.contiguous().split(recipe.batch) for each in block), strict=True)
    )
    return islice(batches, first % _MIXED_STEPS, None)


def root_levels(readings: Tensor) -> Tensor:
    """The golden model's `root`, bit for bit, for a batch on any device."""
    above = readings - readings.amin(dim=-1, keepdim=True)
    return (above.double() * 4**ROOT_FRACTION).sqrt().floor().float()


def _loss(
    network: Bert, batch: Remix, limits: Tensor, weights: Tensor, recipe: RemixRecipe, halved: bool
) -> Tensor:
    """With `halved`, the network's products are in bfloat16."""
    with torch.autocast(limits.device.type, torch.bfloat16, enabled=halved):
        outputs = network((root_levels(batch.mains) - _MEAN) / _DEVIATION).float()
    power, logits, truth = outputs[:, ::2], outputs[:, 1::2], (batch.watts / limits).clamp(max=1)
    stake = 1 + recipe.stake_weight * torch.where(batch.on, truth, power.detach().clamp(0, 1))
    status = stake * functional.binary_cross_entropy_with_logits(logits, batch.on.float(), reduction="none")
    error = (power - truth).abs() * batch.on
    each_reading = (status + recipe.absolute_weight * error + recipe.square_weight * error**2) * batch.trust
    surplus = (logits.sigmoid() * power.clamp(min=0) - truth * batch.on) * batch.trust
    energy = surplus.mean(dim=-1, keepdim=True).abs()
    return ((each_reading + recipe.energy_weight * energy) * weights).sum(dim=1).mean()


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
