"""How a disaggregator is trained. This file imports no torch, so that the command line can show defaults."""

from dataclasses import dataclass, field

from ...datasets.houses.mix import Mix
from ...golden.transformer.shape import Shape


@dataclass(frozen=True)
class RemixRecipe:
    """The shipped model's, but for its length. docs/disaggregation.md says how each setting was chosen."""

    shape: Shape = field(default_factory=lambda: Shape(width=64, depth=3, hidden=128, decoder=32))
    mix: Mix = field(default_factory=Mix)
    steps: int = 15_000
    batch: int = 16
    learning_rate: float = 3e-3
    weight_decay: float = 0.05
    # The loss is the status's cross-entropy and these. Power is a share of the appliance's limit.
    absolute_weight: float = 3  # of the error in power, while it is on
    square_weight: float = 8  # of its square, without which a washer's short heating is ignored
    stake_weight: float = 2  # of the power, by which a wrong status costs more
    energy_weight: float = 2  # of the error in the window's energy
    seed: int = 0


@dataclass(frozen=True)
class PaperRecipe:
    """The paper's section 4.2, which names no batch size. None is the data set's own number."""

    shape: Shape = field(default_factory=Shape)
    epochs: int | None = None
    stride: int | None = None
    batch: int = 16
    learning_rate: float = 1e-4
    dropout: float = 0.1
    masked: float = 0.25
    seed: int = 0
