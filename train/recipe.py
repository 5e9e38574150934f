"""How a classifier is trained. This file imports no torch, so that the command line can show the defaults."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    """The defaults are those of the shipped model."""

    epochs: int = 40
    learning_rate: float = 1e-2
    one_cycle: bool = True  # the rate rises to `learning_rate` and then falls to nearly 0; else it is fixed
    weight_decay: float = 0.05
    tied: bool = True  # weights, so that the answer is the same for either way of the plug
    batch: int = 32
    draws: int = 1536  # images in an epoch, where copies or simulation make the set larger than the data
    copies: int = 20  # of each recording, through simulated sensors
    simulated: int = 1500  # appliances of each class, and twice as many of no class
    tuning_steps: int = 100  # of quantisation-aware fine-tuning
    meter_steps: int = 2000  # of the meter's network; 0 for a model without one
    seed: int = 0


# Adam, its rate and the 200 epochs are the paper's. It names no batch size.
PAPER = Recipe(
    epochs=200,
    learning_rate=1e-3,
    one_cycle=False,
    weight_decay=0,
    tied=False,
    copies=0,
    simulated=0,
    tuning_steps=1000,
    meter_steps=0,
)
PAPER_PERIODS = (5, 10, 20)
