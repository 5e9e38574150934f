"""A packet, with the model's names."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...golden.arith.softmax import PROBABILITY_FRACTION
from ...golden.decision import UNKNOWN
from ...golden.meter.formulas import READINGS
from ...golden.packets import Result


@dataclass(frozen=True)
class Answer:
    appliance: str  # `unknown` if the result has any flag
    probabilities: dict[str, float]
    meter: dict[str, float]  # empty from the `cnn` core
    result: Result

    @staticmethod
    def of(result: Result, classes: Sequence[str]) -> "Answer":
        shares = (share / 2**PROBABILITY_FRACTION for share in result.probabilities)
        return Answer(
            UNKNOWN if result.flags else classes[result.winner],
            dict(zip(classes, shares, strict=True)),
            dict(zip(READINGS, result.readings, strict=False)),
            result,
        )
