"""Combines the logits of the image's and the meter's networks, and flags an unsure answer."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .arith.softmax import LOGIT, PROBABILITY, softmax
from .errors import InputError
from .integers import Format, Integers

UNKNOWN = "unknown"
CONFIDENT = 0.9  # the probability from which an answer counts as confident, and at which it is calibrated
SHARE = Format(8, signed=False)
SHARE_FRACTION = 7


class Classification(NamedTuple):
    logits: Integers
    probabilities: Integers
    winners: Integers
    unsure: NDArray[np.bool_]


@dataclass(frozen=True)
class Decision:
    """A weighted sum of both networks' logits, followed by a softmax.

    The shares are the weights, with SHARE_FRACTION fraction bits. A winner whose probability is below
    `threshold` is unsure. The meter's network may know more classes than the CNN, whose logit for each of
    those is 0.
    """

    image_share: int = 1 << SHARE_FRACTION
    meter_share: int = 0
    threshold: int = 0

    def __post_init__(self) -> None:
        for name, number_format in (
            ("image_share", SHARE),
            ("meter_share", SHARE),
            ("threshold", PROBABILITY),
        ):
            if type(getattr(self, name)) is not int or not 0 <= getattr(self, name) <= number_format.max:
                raise InputError(f"{name} must be a whole number from 0 to {number_format.max}")

    def __call__(self, image: Integers | int = 0, meter: Integers | int = 0) -> Classification:
        """Takes logits as (window, class)."""
        if np.ndim(image) and np.ndim(meter):
            image = padded(np.asarray(image), np.shape(meter)[1])
        logits = LOGIT.saturate(
            np.asarray(self.image_share * image + self.meter_share * meter) >> SHARE_FRACTION
        )
        probabilities = softmax(logits)
        return Classification(
            logits, probabilities, logits.argmax(axis=1), probabilities.max(axis=1) < self.threshold
        )

    def parameter_bytes(self) -> bytes:
        return bytes([self.image_share, self.meter_share]) + self.threshold.to_bytes(2, "little")


def padded(logits: Integers, classes: int) -> Integers:
    """The logits of a network that knows only the first of the `classes`, with a 0 for each of the rest."""
    return np.pad(logits, ((0, 0), (0, classes - logits.shape[1])))
