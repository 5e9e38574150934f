"""A trained BERT4NILM in float, in the form that the golden model is derived from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from ...golden.branch import Tensors
from ...golden.errors import InputError
from ...golden.integers import Integers
from ...golden.transformer import operations
from ...golden.transformer.appliances import Appliance
from ...golden.transformer.formats import MARGIN_FRACTION
from ...golden.transformer.graph import CLIP
from ...golden.transformer.model import Disaggregator
from ...golden.transformer.shape import Shape
from ..scaling import Floats
from .network import Bert

_BATCH = 16


def levels(encoding: str, windows: Integers) -> Integers:
    """Training sees the golden model's own input, so that there is no second preprocessing to drift."""
    return np.stack([getattr(operations, encoding)(window) for window in windows])


@dataclass(frozen=True, eq=False)
class FloatModel:
    """Takes levels. Gives each appliance's share of its limit, and then the logit that it is on."""

    network: Bert
    encoding: str

    @staticmethod
    def standardising(network: Bert, encoding: str, mean: float, deviation: float) -> "FloatModel":
        """From a network that takes (levels − `mean`) / `deviation`. It is changed in place."""
        assert network.embed.bias is not None
        with torch.no_grad():
            network.embed.weight /= deviation
            network.embed.bias -= mean * network.embed.weight.sum(dim=(1, 2))
        return FloatModel(network.cpu().eval(), encoding)

    @staticmethod
    def untrained(shape: Shape, appliances: int, windows: Integers) -> "FloatModel":
        """With seeded weights, for inputs like `windows`, encoded as the paper's are."""
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            network = Bert(shape, 2 * appliances)
            nn.init.normal_(network.positions, std=0.1)
        inputs = levels(CLIP, windows)
        return FloatModel.standardising(network, CLIP, float(inputs.mean()), float(inputs.std()))

    @staticmethod
    def of(model: Disaggregator) -> "FloatModel":
        network = Bert(model.network.shape, 2 * len(model.appliances))
        try:
            network.load_state_dict({name: torch.tensor(values) for name, values in model.floats.items()})
        except RuntimeError as error:
            raise InputError("the model file's float tensors do not suit its shape") from error
        return FloatModel(network.eval(), model.network.encoding)

    def tensors(self) -> Tensors:
        return {name: values.numpy() for name, values in self.network.state_dict().items()}

    def levels(self, windows: Integers) -> Integers:
        return levels(self.encoding, windows)

    @staticmethod
    def units(appliances: Sequence[Appliance]) -> Floats:
        """The integer answer for each output of 1."""
        return np.array([(appliance.limit, 2.0**MARGIN_FRACTION) for appliance in appliances]).ravel()

    @torch.no_grad()
    def outputs(self, windows: Integers) -> Tensor:
        inputs = torch.tensor(self.levels(windows), dtype=torch.float32)
        return torch.cat([self.network(part) for part in inputs.split(_BATCH)])

    def answers(self, appliances: Sequence[Appliance], windows: Integers) -> Integers:
        """As the golden model's, but rounded only at the end."""
        outputs = np.rint(self.outputs(windows).mT.numpy() * self.units(appliances)).astype(np.int64)
        limits = np.array([appliance.limit for appliance in appliances])
        return np.stack([operations.answer(each, limits) for each in outputs])


@torch.no_grad()
def with_margins(network: Bert, appliances: Sequence[Appliance]) -> Bert:
    """The paper's status is its power against a threshold. This makes that an output, as ours is."""
    power = network.output
    limits, thresholds = (
        torch.tensor([(each.limit, each.threshold) for each in appliances]).T / 2**MARGIN_FRACTION
    )
    network.output = nn.Linear(power.in_features, 2 * len(appliances))
    network.output.weight.copy_(torch.stack([power.weight, power.weight * limits[:, None]], 1).flatten(0, 1))
    network.output.bias.copy_(torch.stack([power.bias, power.bias * limits - thresholds], 1).flatten())
    return network
