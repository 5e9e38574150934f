"""The paper's training: one appliance a model, on masked windows."""

import logging
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from ...datasets.houses.house import MeteredHouse
from ...datasets.houses.scores import PowerScores, power_scores
from ...golden.errors import InputError
from ...golden.progress import counted
from ...golden.transformer.appliances import NOISE_WATTS, PAPER_CEILING, Appliance
from ...golden.transformer.graph import CLIP
from .device import device
from .floating import FloatModel, with_margins
from .network import Bert, Norm
from .objective import mask, terms
from .recipe import PaperRecipe
from .resuming import Checkpoint

log = logging.getLogger(__name__)


class _Windows:
    def __init__(
        self, houses: Sequence[MeteredHouse], appliance: Appliance, window: int, stride: int
    ) -> None:
        offsets = np.cumsum([0, *(len(house.mains) for house in houses)])
        starts = [house.starts(window, stride) + at for house, at in zip(houses, offsets, strict=False)]
        self.starts, self._span = _joined(starts), torch.arange(window, device=device())
        if not len(self.starts):
            raise InputError(f"too few unbroken readings of the {appliance.name}: a window has {window}")
        mains = _joined([house.mains for house in houses])
        self.mains = torch.where(mains < NOISE_WATTS, 0, mains).clamp(max=PAPER_CEILING)
        self.watts = _joined([house.watts[0] for house in houses])
        self.watts.clamp_(max=appliance.limit)
        self.on = _joined([house.on[0] for house in houses])

    def at(self, starts: Tensor) -> list[Tensor]:
        return [each[starts[:, None] + self._span] for each in (self.mains, self.watts, self.on)]


def _joined(arrays: Sequence[np.ndarray]) -> Tensor:
    return torch.tensor(np.concatenate(arrays), device=device())


def train_as_paper(
    training: Sequence[MeteredHouse],
    validation: Sequence[MeteredHouse],
    appliance: Appliance,
    absolute_weight: float,
    recipe: PaperRecipe,
) -> tuple[FloatModel, int]:
    """The network of the epoch that did best on `validation`, and that epoch. `absolute_weight` is λ."""
    window, epochs = recipe.shape.window, recipe.epochs
    assert epochs and recipe.stride
    windows = _Windows(training, appliance, window, recipe.stride)
    held_out = _Windows(validation, appliance, window, window)
    known = windows.mains[~windows.watts.isnan()].double()
    mean, deviation = known.mean().item(), known.std().item()

    torch.manual_seed(recipe.seed)
    network = _initialised(Bert(recipe.shape, 1, recipe.dropout)).to(device())
    best = deepcopy(network)
    optimiser = torch.optim.Adam(network.parameters(), recipe.learning_rate, fused=True)
    # The rate is constant, so a longer run goes on from a shorter one.
    run = (
        windows.mains.cpu().numpy(),
        windows.watts.cpu().numpy(),
        appliance,
        absolute_weight,
        replace(recipe, epochs=0),
    )
    checkpoint = Checkpoint(run, {"network": network, "best": best, "optimiser": optimiser})
    merits: list[float] = checkpoint.restore(lambda saved: len(saved["merits"]) <= epochs).get("merits", [])
    if not (telling := bool(held_out.on.any())):  # the best would be the nearest to always off
        log.warning(
            "the %s is never on in the validation readings, so the last epoch is kept", appliance.name
        )
    for epoch in range(len(merits), epochs):
        torch.manual_seed(int(np.random.default_rng([recipe.seed, epoch]).integers(2**63)))
        network.train()
        batches = windows.starts[torch.randperm(len(windows.starts))].split(recipe.batch)
        for starts in counted(batches, f"epoch {epoch + 1} of {epochs}"):
            mains, watts, on = windows.at(starts)
            readings, scored = mask((mains - mean) / deviation, recipe.masked)
            loss = terms(
                network(readings)[:, 0],
                watts / appliance.limit,
                on,
                scored,
                appliance.threshold / appliance.limit,
            )
            optimiser.zero_grad()
            (loss.squared + loss.divergence + loss.margin + absolute_weight * loss.absolute).backward()
            optimiser.step()

        scores = _validate(network.eval(), held_out, appliance, mean, deviation)
        log.info("epoch %d: validation F1 %.3f, MAE %.1f W", epoch + 1, scores.f1, scores.mae)
        merits.append(scores.accuracy + scores.f1 - scores.mre if telling else epoch)
        if merits[-1] == max(merits):
            best.load_state_dict(network.state_dict())
        checkpoint.save(merits=merits)
    network = with_margins(best.cpu(), [appliance])
    return FloatModel.standardising(network, CLIP, mean, deviation), int(np.argmax(merits)) + 1


def _initialised(network: Bert) -> Bert:
    for module in network.modules():
        if not isinstance(module, Norm):
            for parameter in module.parameters(recurse=False):
                nn.init.trunc_normal_(parameter, std=0.02, a=-0.04, b=0.04)
    return network


@torch.no_grad()
def _validate(
    network: Bert, windows: _Windows, appliance: Appliance, mean: float, deviation: float
) -> PowerScores:
    mains, true_watts, true_on = windows.at(windows.starts)
    power = torch.cat([network((part - mean) / deviation)[:, 0] for part in mains.split(16)])
    watts = (power * appliance.limit).clamp(max=appliance.limit)
    on = watts >= appliance.threshold
    return power_scores(*(each.cpu().numpy() for each in (watts * on, on, true_watts, true_on)))
