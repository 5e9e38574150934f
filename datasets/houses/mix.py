"""How much training windows are varied."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Mix:
    """Chances for each window, and the largest factors up or down."""

    real: float = 0.15  # of staying as it was measured
    swapped: float = 0.7  # for an appliance that is on much of the time, as a fridge
    added: float = 0.2  # for one with long runs
    brief: float = 0.25  # for one that runs for minutes, at each of three tries
    foreign: float = 0.25  # that a run may come from another data set
    crowded: float = 0.35  # of a second background
    coarse: float = 0.1  # of being averaged as a slower meter would
    scale: float = 1.4
    brief_scale: float = 1.2  # little but their size tells such appliances apart
    apparent: float = 1.15  # many mains meters read volt-amperes, and so more than a plug's watts
    stretch: float = 1.4
