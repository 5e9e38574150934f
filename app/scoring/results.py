"""The answers that a classifier gave, and their scores."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...datasets.scores import Scores
from ...datasets.waveforms.labelled import Label

# The fields of Scores that are one number, with their names in tables.
SCORES = {
    "paper_f_score": "Paper's F-score",
    "macro_f1": "Pooled macro-F1",
    "device_accuracy": "Accuracy by device",
    "accuracy": "Accuracy by recording",
}


class LabelledAnswer(NamedTuple):
    label: Label
    fixed: str
    floating: str | None  # None without torch
    guess: str  # the likeliest class in fixed point, even where the answer is `unknown`
    image: NDArray[np.integer] | None = None
    probability: float = 0.0  # of the `guess`


@dataclass(frozen=True)
class Evaluation:
    """The scores of one or both networks, on one group of a set (such as PLAID 1) at one window length."""

    group: str
    periods: int
    branches: tuple[str, ...]
    recordings: int
    scored: int  # all but those labelled `other`
    refused: int  # recordings that the front end refused; like `unknown`, they count as wrong
    fixed: Scores
    floating: Scores | None
    agreement: float | None  # share of all usable recordings where float and fixed point give the same answer
    others_caught: int  # recordings labelled `other` that were answered `unknown`
    other_devices: tuple[int, int]  # those answered `unknown` in most of their recordings, and all
    right_answers_lost: int  # recordings answered `unknown` whose likeliest class was right
    confident: int  # recordings given a class at a probability of CONFIDENT or more
    confident_right: int  # those of them whose class is right
    confident_others: int  # those of them that are labelled `other`, and so wrong
    split: str | None  # what `crossval` left out: a house, a device or a recording

    @property
    def title(self) -> str:
        return f"{self.group or 'All'}, {self.periods} periods, {' and '.join(self.branches)}"
