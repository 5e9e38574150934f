"""How much training windows are varied."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Mix:
    # The chance for each window that…
    real: float = 0.1  # it stays as it was measured
    empty: float = 0.15  # it starts from nothing, and not from a measured house
    crowded: float = 0.25  # a second measured house is added
    swapped: float = 0.6  # an appliance that is on much of the time, as a fridge, is replaced
    added: float = 0.18  # an appliance with long runs is added
    brief: float = 0.15  # an appliance that runs for minutes is added, at each of three tries
    unknown: float = 0.18  # a load that the model is not to name is added, at each of four tries
    native: float = 0.4  # an added appliance comes from the data set of the house
    coarse: float = 0.5  # it is logged as a slower meter would
    short: float = 0.1  # it is cut short, as the readings between two gaps may be

    # The largest factor, up or down, on…
    scale: float = 1.5  # watts
    brief_scale: float = 1.2  # those of an appliance that runs for minutes, which its size tells apart
    stretch: float = 1.5  # time
    apparent: float = 1.15  # what the mains shows of an appliance, upwards only: many meters read VA

    unmetered: float = 0.25  # the weight of a label "off" in a house that does not meter the appliance
