"""Finding the steps in a house's power, window by window."""

from enum import Enum, auto
from typing import NamedTuple

from .settings import CALMING_SHIFT, LEAST_WAITED, MOST_WAITED, RAMP_SHIFT, SETTLED_SHIFT, VOLTAGE_SHIFT


class Load(NamedTuple):
    power: int
    conductance: int


class Reference(Enum):
    """Which window the next are compared with."""

    SAME = auto()
    PREVIOUS = auto()  # never the latest, which may hold the beginning of a step
    THIS = auto()


class StepDecision(NamedTuple):
    reference: Reference
    step: int = 0
    onset: int = 0


class StepFinder:
    def __init__(self) -> None:
        self._reference = self._previous = Load(0, 0)
        self._seen = 0  # windows; the first may hold the beginning of a step, with nothing before it
        self._waited = 0  # windows since a step began
        self._unrest = 0  # by how much the load has lately moved on its own

    def __call__(self, load: Load, least_step: int) -> StepDecision:
        self._seen += 1
        verdict = (
            self._judge(load, self._reference, least_step) if self._seen > 2 else StepDecision(Reference.THIS)
        )
        choices = {Reference.SAME: self._reference, Reference.PREVIOUS: self._previous, Reference.THIS: load}
        self._reference, self._previous = choices[verdict.reference], load
        return verdict

    def _judge(self, load: Load, reference: Load, least_step: int) -> StepDecision:
        step, change, waited = (
            load.power - reference.power,
            abs(load.power - self._previous.power),
            self._waited,
        )
        # A resistor's power follows the mains voltage, but its conductance does not.
        switched = abs(load.conductance - reference.conductance) > reference.conductance >> VOLTAGE_SHIFT
        far = abs(step) > least_step + self._unrest and (
            switched or (load.power < 0) != (reference.power < 0)
        )
        raised = self._unrest + (least_step >> 1)
        restless = change > raised + (abs(step) >> SETTLED_SHIFT)
        growing = (load.power < self._previous.power) == (step < 0)
        ramp = growing and change > abs(step) >> RAMP_SHIFT and change > least_step >> 2

        if far and (waited < LEAST_WAITED or ((restless or ramp) and waited < MOST_WAITED)):
            self._waited += 1
            return StepDecision(Reference.SAME)
        self._waited = 0
        if far and not ramp:
            self._unrest = change if restless else self._unrest
            return StepDecision(Reference.THIS, step, waited)
        self._unrest = raised if restless else self._unrest - (self._unrest >> CALMING_SHIFT)
        return StepDecision(Reference.THIS if waited else Reference.PREVIOUS)
