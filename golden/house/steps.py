"""The event detector: finds steps in a house's power, one window at a time. docs/events.md has the rules."""

from enum import Enum, auto
from typing import NamedTuple

from .settings import (
    CONDUCTANCE_SHIFT,
    MARGIN_DECAY_SHIFT,
    MAX_SETTLING_WINDOWS,
    MIN_SETTLING_WINDOWS,
    RAMP_SHIFT,
    SETTLED_SHIFT,
)


class Load(NamedTuple):
    """One window's signed power, and its conductance: |power| over the voltage's mean square."""

    power: int
    conductance: int


class Reference(Enum):
    """Which window becomes the reference, with which the following windows are compared."""

    SAME = auto()  # the reference stays while a step settles
    PREVIOUS = auto()  # in a steady state, because this window may hold the beginning of a step
    THIS = auto()  # once a step is over


class StepDecision(NamedTuple):
    reference: Reference
    step: int = 0  # an event's change in power; else 0
    onset: int = 0  # how many windows ago an event began; else 0


class StepFinder:
    """An event is a settled change in power above `least_step` plus an adaptive noise margin.

    Call it with each window's load in turn.
    """

    def __init__(self) -> None:
        self._reference = self._previous = Load(0, 0)
        self._seen = 0  # windows; the first may hold the beginning of a step, with nothing before it
        self._waited = 0  # windows since a step began
        self._margin = 0  # the noise margin: by how much the load has lately fluctuated

    def __call__(self, load: Load, least_step: int) -> StepDecision:
        self._seen += 1
        decision = (
            self._decide(load, self._reference, least_step)
            if self._seen > 2
            else StepDecision(Reference.THIS)
        )
        choices = {Reference.SAME: self._reference, Reference.PREVIOUS: self._previous, Reference.THIS: load}
        self._reference, self._previous = choices[decision.reference], load
        return decision

    def _decide(self, load: Load, reference: Load, least_step: int) -> StepDecision:
        step, change, waited = (
            load.power - reference.power,
            abs(load.power - self._previous.power),
            self._waited,
        )
        # A resistor's power follows the mains voltage, but its conductance does not.
        switched = abs(load.conductance - reference.conductance) > reference.conductance >> CONDUCTANCE_SHIFT
        stepped = abs(step) > least_step + self._margin and (
            switched or (load.power < 0) != (reference.power < 0)
        )
        raised = self._margin + (least_step >> 1)
        unsettled = change > raised + (abs(step) >> SETTLED_SHIFT)
        growing = (load.power < self._previous.power) == (step < 0)
        ramp = growing and change > abs(step) >> RAMP_SHIFT and change > least_step >> 2

        if stepped and (
            waited < MIN_SETTLING_WINDOWS or ((unsettled or ramp) and waited < MAX_SETTLING_WINDOWS)
        ):
            self._waited += 1
            return StepDecision(Reference.SAME)
        self._waited = 0
        if stepped and not ramp:
            self._margin = change if unsettled else self._margin
            return StepDecision(Reference.THIS, step, waited)
        self._margin = raised if unsettled else self._margin - (self._margin >> MARGIN_DECAY_SHIFT)
        return StepDecision(Reference.THIS if waited else Reference.PREVIOUS)
