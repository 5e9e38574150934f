"""How good a set of answers is. Every score lies in 0…1."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .waveforms.labelled import Label

REFUSED = "(refused)"


@dataclass(frozen=True)
class Scores:
    # Eq. 8–11: each class's F1 in each house that has it, averaged over houses, then classes.
    paper_f_score: float
    macro_f1: float  # each class's F1 over all recordings, averaged over classes
    device_accuracy: float  # each device's share of right answers, averaged over devices
    accuracy: float
    f_score_by_class: dict[str, float]
    labels: list[str]
    confusion: list[list[int]]  # rows are the truth, columns the answer, both in the order of `labels`


def score(sources: Sequence[Label], answers: Sequence[str]) -> Scores:
    table = pd.DataFrame(
        [(s.house, s.device, s.appliance, answer) for s, answer in zip(sources, answers, strict=True)],
        columns=["house", "device", "truth", "answer"],
    )
    right = table["truth"] == table["answer"]
    by_class = pd.DataFrame([_f1_by_class(house) for _, house in table.groupby("house")]).mean().sort_index()
    labels = sorted({*table["truth"], *table["answer"]})
    pairs = Counter(zip(table["truth"], table["answer"], strict=True))
    return Scores(
        paper_f_score=float(by_class.mean()),
        macro_f1=float(np.mean(list(_f1_by_class(table).values()))),
        device_accuracy=float(right.groupby([table["house"], table["device"]]).mean().mean()),
        accuracy=float(right.mean()),
        f_score_by_class={str(name): float(value) for name, value in by_class.items()},
        labels=labels,
        confusion=[[pairs[truth, answer] for answer in labels] for truth in labels],
    )


def _f1_by_class(table: pd.DataFrame) -> dict[str, float]:
    """2·TP / (2·TP + FP + FN), for the classes that occur in the truth."""
    truths, answers = Counter(table["truth"]), Counter(table["answer"])
    right = Counter(table["truth"][table["truth"] == table["answer"]])
    return {name: 2 * right[name] / (truths[name] + answers[name]) for name in truths}
